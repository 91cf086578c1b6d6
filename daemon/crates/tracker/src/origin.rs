//! Finds the changes that the running command can't simply be taken to have made.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::entry::{Entry, Kind, changed_at};
use crate::scan::Difference;
use crate::store::Update;

/// The clock that stamps files lags by a tick of the kernel.
const CLOCK_LAG: Duration = Duration::from_millis(10);

pub struct Origins {
    /// The inodes that have left their paths, and whether the index had a copy of each.
    moved: HashMap<u64, bool>,
    /// After a crash, the time by which the commands had ended.
    cut_off: Option<i64>,
}

impl Origins {
    pub fn new(differences: &[Difference], cut_off: Option<i64>) -> Self {
        let mut moved = HashMap::new();
        for Difference { old, new, .. } in differences {
            if let Some(old) = old
                && old.has_content()
                && new.as_ref().is_none_or(|new| new.inode != old.inode)
            {
                moved.insert(old.inode, old.digest.is_some());
            }
        }
        Self { moved, cut_off }
    }

    /// Makes the blames uncertain if the change came too late, or if undoing it would remove the
    /// only copy of something older than the session. It returns whether the latter is so.
    pub fn judge(&self, update: &mut Update) -> bool {
        let Update { path, old, new, blamed, .. } = update;
        if blamed.is_empty() {
            return false;
        }
        let is_late = self.cut_off.is_some_and(|cut_off| last_change(path) > cut_off);
        let born = self.birth_if_moved_in(path, old.as_ref(), new.as_ref());
        let is_older = born
            .is_some_and(|born| blamed.iter().any(|blame| born + CLOCK_LAG < blame.author.since));
        for blame in blamed {
            blame.is_uncertain |= is_late || is_older;
        }
        is_older
    }

    /// When a file was made that has come to this path, unless its old place is on record too.
    fn birth_if_moved_in(
        &self,
        path: &Path,
        old: Option<&Entry>,
        new: Option<&Entry>,
    ) -> Option<SystemTime> {
        let new = new.filter(|new| new.kind != Kind::Folder && !new.is_linked)?;
        if old.is_some_and(|old| old.inode == new.inode)
            || self.moved.get(&new.inode) == Some(&true)
        {
            return None;
        }
        fs::symlink_metadata(path).ok()?.created().ok()
    }
}

/// A removal shows in the time of the nearest folder that is left.
fn last_change(path: &Path) -> i64 {
    let nearest = path.ancestors().find_map(|path| fs::symlink_metadata(path).ok());
    nearest.map_or(i64::MAX, |metadata| changed_at(&metadata))
}
