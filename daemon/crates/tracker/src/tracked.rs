//! The files that git tracks. No rule ignores these, so they are recorded in an ignored folder too.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::entry::{Entry, Kind};

/// After a failure, git is not asked about the same index again this soon.
const RETRY_DELAY: Duration = Duration::from_secs(60);

/// The way to ask git what it tracks in a project.
#[derive(Clone)]
pub struct GitFiles {
    /// Git is asked again only when this file has changed.
    pub index: PathBuf,
    /// Gives the output of `git ls-files -z`, or nothing if that fails.
    pub list: Arc<dyn Fn() -> Option<Vec<u8>> + Send + Sync>,
}

#[derive(Default)]
pub struct Tracked {
    files: BTreeSet<PathBuf>,
    /// What git's index looked like just before git was last asked.
    stamp: Option<String>,
    failed_at: Option<Instant>,
}

impl Tracked {
    /// Catches up with git's index, and gives the files that have entered or left it.
    pub fn refresh(&mut self, root: &Path, git: &GitFiles) -> Vec<PathBuf> {
        let index = git.index.metadata().ok().filter(|index| index.is_file());
        let stamp = index.map(|index| Entry::new(Kind::File, &index).stamp());
        let is_retry_due = self.failed_at.is_some_and(|at| at.elapsed() > RETRY_DELAY);
        if stamp.is_none() || (stamp == self.stamp && !is_retry_due) {
            return Vec::new();
        }
        self.stamp = stamp;
        let listed = (git.list)();
        self.failed_at = listed.is_none().then(Instant::now);
        let Some(listed) = listed else { return Vec::new() };
        let mut files = BTreeSet::new();
        for name in listed.split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
            let name = Path::new(OsStr::from_bytes(name));
            // A forged index could name a file outside the project.
            if name.components().all(|part| matches!(part, Component::Normal(_))) {
                files.insert(root.join(name));
            }
        }
        let changed = files.symmetric_difference(&self.files).cloned().collect();
        self.files = files;
        changed
    }

    /// Whether this is a tracked file, or a folder on the way to one.
    pub fn includes(&self, path: &Path) -> bool {
        self.under(path).next().is_some()
    }

    /// The names in a folder that are tracked files, or lead to some.
    pub fn names_in(&self, folder: &Path) -> BTreeSet<OsString> {
        let names = self.under(folder).filter_map(|rest| rest.iter().next());
        names.map(OsStr::to_owned).collect()
    }

    fn under<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        let later = self.files.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        later.map_while(move |file| file.strip_prefix(path).ok())
    }
}
