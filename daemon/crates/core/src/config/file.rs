//! Follows the file as it is edited.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use cxagent_protocol::paths::Paths;
use parking_lot::Mutex;

use super::snapshot::Snapshot;
use super::text::read_text;

/// The config file. It is checked on use, so no watcher has to wake an idle daemon.
pub struct ConfigFile(Mutex<Loaded>);

struct Loaded {
    contents: Contents,
    snapshot: Arc<Snapshot>,
}

/// The text, `None` if there is no file, or why it can't be read.
pub(super) type Contents = Result<Option<String>, String>;

impl ConfigFile {
    pub fn new(paths: &Paths) -> Self {
        let snapshot = Arc::new(Snapshot::without_file(paths.config_file()));
        Self(Mutex::new(Loaded { contents: Ok(None), snapshot }))
    }

    /// The same `Arc` as long as the file is the same.
    pub fn current(&self) -> Arc<Snapshot> {
        self.load(false)
    }

    /// A new `Arc`, whether or not the file changed.
    pub fn reload(&self) -> Arc<Snapshot> {
        self.load(true)
    }

    fn load(&self, force: bool) -> Arc<Snapshot> {
        let mut loaded = self.0.lock();
        // The text is compared, since timestamps are too coarse to tell two quick edits apart.
        let contents = read(&loaded.snapshot.path);
        if force || contents != loaded.contents {
            let snapshot = Arc::new(loaded.snapshot.followed_by(&contents));
            *loaded = Loaded { contents, snapshot };
        }
        loaded.snapshot.clone()
    }
}

pub(super) fn read(path: &Path) -> Contents {
    read_text(path).map(Some).or_else(|error| match error.kind() {
        ErrorKind::NotFound if path.is_symlink() => Err("it is a link that leads nowhere".into()),
        ErrorKind::NotFound => Ok(None),
        ErrorKind::InvalidData => Err(error.to_string()),
        _ => Err(format!("the file can't be read: {error}")),
    })
}
