//! Follows the config file as it is edited.

use std::sync::Arc;

use cxagent_protocol::paths::Paths;
use parking_lot::Mutex;

use super::contents::FileContents;
use super::snapshot::Snapshot;

/// The config file. It is checked on use, so no watcher has to wake an idle daemon.
pub struct ConfigFile(Mutex<Loaded>);

struct Loaded {
    contents: FileContents,
    snapshot: Arc<Snapshot>,
}

impl ConfigFile {
    pub fn new(paths: &Paths) -> Self {
        let snapshot = Arc::new(Snapshot::without_file(paths.config_file()));
        Self(Mutex::new(Loaded { contents: FileContents::Missing, snapshot }))
    }

    /// Returns the same `Arc` as long as the file is the same.
    pub fn current(&self) -> Arc<Snapshot> {
        self.load(false)
    }

    /// Returns a new `Arc`, whether or not the file changed.
    pub fn reload(&self) -> Arc<Snapshot> {
        self.load(true)
    }

    fn load(&self, force: bool) -> Arc<Snapshot> {
        let mut loaded = self.0.lock();
        // The text is compared, since timestamps are too coarse to tell two quick edits apart.
        let contents = FileContents::read(&loaded.snapshot.path);
        if force || contents != loaded.contents {
            let snapshot = Arc::new(loaded.snapshot.followed_by(&contents));
            *loaded = Loaded { contents, snapshot };
        }
        loaded.snapshot.clone()
    }
}
