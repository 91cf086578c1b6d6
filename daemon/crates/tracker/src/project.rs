//! One project: its index, and the journal of each session.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::activity::Activity;
use crate::entry::since_epoch;
use crate::error::Result;
use crate::index::{Index, Limits, Pass};
use crate::store::{Journaled, Tree};
use crate::survey::{Survey, Viewer};

pub struct Project {
    pub(crate) tree: Tree,
    activity: Arc<Activity>,
    limits: Limits,
    /// The index is loaded on first use, under this lock and no other.
    index: Mutex<Option<Index>>,
    /// The sessions that have used the project since it was loaded.
    pub(crate) users: Mutex<HashSet<String>>,
}

impl Project {
    pub(crate) fn new(tree: Tree, activity: Arc<Activity>, limits: Limits) -> Self {
        Self { tree, activity, limits, index: Mutex::default(), users: Mutex::default() }
    }

    pub fn root(&self) -> &Path {
        &self.tree.root
    }

    /// Brings the index up to date, and says what stands out in it.
    pub fn survey(&self, viewer: &Viewer) -> Result<Survey> {
        self.with_index(|index| {
            index.prepare_for(viewer)?;
            index.survey(viewer)
        })
    }

    /// Journals what has changed for the marks that are open. A failure is kept in those marks.
    pub fn update(&self) {
        let updated = self.with_index(|index| {
            if self.activity.has_marks_in(self.root()) && !self.tree.store.is_damaged() {
                index.update(&Pass::default())
            } else {
                Ok(())
            }
        });
        if let Err(error) = updated {
            tracing::warn!("changes can't be recorded, because {error}");
        }
    }

    /// The oldest changes that a session has yet to store.
    pub fn journal(&self, session: &str, limit: u32) -> Result<Vec<Journaled>> {
        self.tree.journal(session, limit)
    }

    /// Drops changes that their session has stored, and the copies that only they needed.
    pub fn acknowledge(&self, stored: &[Journaled]) -> Result<()> {
        self.tree.remove_from_journal(stored)
    }

    /// The copy for a digest of a change that is still in the journal.
    pub fn content(&self, digest: &str) -> Result<Vec<u8>> {
        self.tree.store.content(digest)
    }

    /// Call this every two seconds while a mark is open. After a crash, it tells the command's
    /// changes from those that were made while no daemon ran.
    pub fn beat(&self) {
        let file =
            File::options().create(true).append(true).mode(0o600).open(self.heartbeat_file());
        // Without it, more changes are uncertain after a crash, which is safe.
        _ = file.and_then(|file| file.set_modified(SystemTime::now()));
    }

    pub(crate) fn last_beat(&self) -> i64 {
        fs::metadata(self.heartbeat_file()).and_then(|file| file.modified()).map_or(0, since_epoch)
    }

    fn heartbeat_file(&self) -> PathBuf {
        self.tree.store.folder.join("alive")
    }

    pub(crate) fn with_index<T>(&self, work: impl FnOnce(&mut Index) -> Result<T>) -> Result<T> {
        let mut slot = self.index.lock();
        let index = match slot.take() {
            Some(index) => index,
            None => Index::load(self.tree.clone(), self.activity.clone(), self.limits)?,
        };
        work(slot.insert(index))
    }
}
