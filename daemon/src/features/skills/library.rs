//! Remembers what the files of skills say of themselves, so that a scan need only look at each.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::document::{Document, Header};

const MAX_REMEMBERED: usize = 10_000;
/// Timestamps are coarse, so a file this young may change again and look the same.
const SETTLING_SECONDS: i64 = 2;

/// Its clones share one memory.
#[derive(Clone, Default)]
pub struct Library(Arc<Mutex<HashMap<PathBuf, Remembered>>>);

pub struct Cover {
    pub header: Header,
    pub opening: String,
}

struct Remembered {
    version: (u64, u64, i64, i64),
    cover: Arc<Cover>,
}

impl Library {
    pub fn cover(&self, path: &Path, file: &Metadata) -> Result<Arc<Cover>, String> {
        let version = (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
        if let Some(known) = self.0.lock().get(path).filter(|known| known.version == version) {
            return Ok(known.cover.clone());
        }
        let has_settled = Timestamp::now().as_second() - file.ctime() > SETTLING_SECONDS;
        let document = Document::read(path)?;
        let cover = Arc::new(Cover { opening: document.opening(), header: document.header });
        if has_settled {
            let mut remembered = self.0.lock();
            if remembered.len() >= MAX_REMEMBERED {
                remembered.clear();
            }
            remembered.insert(path.into(), Remembered { version, cover: cover.clone() });
        }
        Ok(cover)
    }
}
