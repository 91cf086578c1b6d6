//! Merges into one branch take turns, so that each is checked with the ones before it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

type BranchLock = tokio::sync::Mutex<()>;

#[derive(Default)]
pub struct MergeLocks(Mutex<HashMap<(PathBuf, String), Weak<BranchLock>>>);

impl MergeLocks {
    pub(super) fn of(&self, repository: &Path, branch: &str) -> Arc<BranchLock> {
        let mut locks = self.0.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let known = locks.entry((repository.into(), branch.into())).or_default();
        let lock = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&lock);
        lock
    }
}
