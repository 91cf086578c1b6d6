//! Caches the summaries of skill files, so that a scan need not read a file that has not changed.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use cxagent_core::config::{Document, Header};
use jiff::Timestamp;
use parking_lot::Mutex;

const MAX_ENTRIES: usize = 10_000;
/// Timestamps are coarse, so a file this young may change again and look the same.
const SETTLING_SECONDS: i64 = 2;

/// The daemon's cache of summaries. Its clones share their entries.
#[derive(Clone, Default)]
pub struct SummaryCache(Arc<Mutex<HashMap<PathBuf, Entry>>>);

/// What a list of skills needs to know of a file.
pub struct Summary {
    pub header: Header,
    /// The first line of the body.
    pub opening: String,
    pub is_malformed: bool,
}

struct Entry {
    version: Version,
    summary: Arc<Summary>,
}

/// This has the time of the last status change, since a program can set the modification time.
#[derive(PartialEq)]
struct Version {
    inode: u64,
    bytes: u64,
    changed_at: (i64, i64),
}

impl Version {
    fn of(file: &Metadata) -> Self {
        Self { inode: file.ino(), bytes: file.len(), changed_at: (file.ctime(), file.ctime_nsec()) }
    }
}

impl SummaryCache {
    pub fn summary(&self, path: &Path, file: &Metadata, now: Timestamp) -> Result<Arc<Summary>> {
        let version = Version::of(file);
        if let Some(entry) = self.0.lock().get(path)
            && entry.version == version
        {
            return Ok(entry.summary.clone());
        }
        let document = Document::read(path)?;
        let opening = document.opening();
        let Document { header, is_malformed, .. } = document;
        let summary = Arc::new(Summary { header, opening, is_malformed });
        if now.as_second() - file.ctime() > SETTLING_SECONDS {
            let mut entries = self.0.lock();
            if entries.len() >= MAX_ENTRIES {
                entries.clear();
            }
            entries.insert(path.into(), Entry { version, summary: summary.clone() });
        }
        Ok(summary)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_a_settled_file_is_cached_and_only_until_it_changes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("SKILL.md");
        fs::write(&path, "Old.").unwrap();
        let old = path.metadata().unwrap();
        let cache = SummaryCache::default();
        let summary = |age_seconds: i64| {
            let now = Timestamp::from_second(old.ctime() + age_seconds).unwrap();
            cache.summary(&path, &path.metadata().unwrap(), now).unwrap()
        };

        assert!(!Arc::ptr_eq(&summary(0), &summary(0)));
        assert!(Arc::ptr_eq(&summary(60), &summary(60)));

        // The edit keeps the size and the modification time. It is repeated until the file
        // system's clock has ticked.
        loop {
            fs::write(&path, "New.").unwrap();
            fs::File::open(&path).unwrap().set_modified(old.modified().unwrap()).unwrap();
            let new = path.metadata().unwrap();
            if (new.ctime(), new.ctime_nsec()) != (old.ctime(), old.ctime_nsec()) {
                break;
            }
        }
        assert_eq!(summary(60).opening, "New.");
    }
}
