//! Notices changes to the files that an agent has read. A file that is as it was costs one `stat`.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::fcntl::OFlag;
use sha2::{Digest, Sha256};

/// No larger file counts as read, so a file that has grown past this has changed.
const MAX_HASHED_BYTES: u64 = 10 * 1024 * 1024;
/// A file's times are coarse, so a second write this soon after the first may not move them.
const CLOCK_TICK: Duration = Duration::from_millis(50);

/// Identifies the content of a file, so that a later change to it is noticed.
pub fn content_hash(content: &[u8]) -> String {
    format!("{:.32x}", Sha256::digest(content))
}

#[derive(Default)]
pub struct FileWatch(HashMap<PathBuf, Watched>);

/// Who made the changes since the last look.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Agent,
    Other,
}

struct Watched {
    /// The hash of what the model has read.
    seen_hash: String,
    /// The hash at the last look, or `None` if there was no file to read.
    hash: Option<String>,
    stamp: Option<Stamp>,
    news: News,
}

#[derive(PartialEq)]
enum News {
    None,
    Untold,
    /// The model hears of no more changes until it reads the file again.
    Told,
}

/// A file's inode, size and change time, one of which moves with every write.
#[derive(PartialEq)]
struct Stamp(u64, u64, i64, i64);

impl FileWatch {
    /// Compares the files with what the model has seen of them. It blocks.
    pub fn look(&mut self, seen_hashes: HashMap<PathBuf, String>, author: Author) {
        self.0.retain(|path, watched| seen_hashes.get(path) == Some(&watched.seen_hash));
        for (path, seen_hash) in seen_hashes {
            let watched = self.0.entry(path.clone()).or_insert_with(|| Watched {
                hash: Some(seen_hash.clone()),
                seen_hash,
                stamp: None,
                news: News::None,
            });
            watched.look(&path, author);
        }
    }

    /// The files that others have changed, of which the model has yet to hear.
    pub fn take_news(&mut self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for (path, watched) in &mut self.0 {
            if watched.news == News::Untold {
                watched.news = News::Told;
                paths.push(path.clone());
            }
        }
        paths.sort();
        paths
    }
}

impl Watched {
    fn look(&mut self, path: &Path, author: Author) {
        let metadata = fs::symlink_metadata(path).ok().filter(Metadata::is_file);
        let stamp = metadata.as_ref().and_then(Stamp::if_settled);
        if stamp.is_some() && stamp == self.stamp {
            return;
        }
        let hash = metadata.and_then(|_| hash_of(path));
        if hash.as_ref() == Some(&self.seen_hash) {
            self.news = News::None;
        } else if hash != self.hash && author == Author::Other && self.news == News::None {
            self.news = News::Untold;
        }
        self.hash = hash;
        self.stamp = stamp;
    }
}

impl Stamp {
    fn if_settled(file: &Metadata) -> Option<Self> {
        let age = SystemTime::now().duration_since(file.modified().ok()?);
        if age.is_ok_and(|age| age < CLOCK_TICK) {
            return None;
        }
        Some(Self(file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
    }
}

fn hash_of(path: &Path) -> Option<String> {
    // The flags hold if something else has taken the file's place since the check.
    let flags = OFlag::O_NONBLOCK | OFlag::O_NOFOLLOW;
    let file = File::options().read(true).custom_flags(flags.bits()).open(path).ok()?;
    let mut content = Vec::new();
    file.take(MAX_HASHED_BYTES + 1).read_to_end(&mut content).ok()?;
    Some(content_hash(&content))
}
