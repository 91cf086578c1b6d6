//! Notices changes to the files that an agent has read. A file that is as it was costs one `stat`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use nix::fcntl::OFlag;
use sha2::{Digest, Sha256};

/// No larger file counts as read, so a file that has grown past this has changed.
const MAX_HASHED_BYTES: u64 = 10 * 1024 * 1024;
/// A file's times are coarse, so a second write this soon after the first may not move them.
const CLOCK_TICK: Duration = Duration::from_millis(50);
/// A glance reads no larger file, and takes no longer.
const GLANCE_BYTES: u64 = 64 * 1024;
const GLANCE_TIME: Duration = Duration::from_millis(2);

/// Identifies the content of a file, so that a later change to it is noticed.
pub fn content_hash(content: &[u8]) -> String {
    format!("{:.32x}", Sha256::digest(content))
}

/// The keys are not paths, which take several times as long to hash.
#[derive(Default)]
pub struct FileWatch(HashMap<OsString, Watched>);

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
    /// Takes in what the model has seen by now, apart from the files under `left_out`.
    pub fn follow(&mut self, seen_hashes: &HashMap<PathBuf, String>, left_out: &Path) {
        let mut followed = 0;
        for (path, seen_hash) in seen_hashes {
            let known = self.0.get(path.as_os_str());
            if known.is_none_or(|watched| watched.seen_hash != *seen_hash) {
                if path.starts_with(left_out) {
                    continue;
                }
                self.0.insert(path.into(), Watched::new(seen_hash));
            }
            followed += 1;
        }
        if self.0.len() > followed {
            self.0.retain(|path, _| seen_hashes.contains_key(Path::new(path)));
        }
    }

    /// Compares the files with what the model has seen of them. It blocks.
    pub fn look(&mut self, author: Author) {
        for (path, watched) in &mut self.0 {
            watched.look(Path::new(path), author, u64::MAX);
        }
    }

    /// Does as much of [`Self::look`] as is quick, and says whether that was all.
    pub fn glance(&mut self, author: Author) -> bool {
        let deadline = Instant::now() + GLANCE_TIME;
        self.0.iter_mut().all(|(path, watched)| {
            Instant::now() < deadline && watched.look(Path::new(path), author, GLANCE_BYTES)
        })
    }

    /// The files that others have changed, of which the model has yet to hear.
    pub fn take_news(&mut self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for (path, watched) in &mut self.0 {
            if watched.news == News::Untold {
                watched.news = News::Told;
                paths.push(PathBuf::from(path));
            }
        }
        paths.sort();
        paths
    }
}

impl Watched {
    fn new(seen_hash: &str) -> Self {
        let hash = Some(seen_hash.to_owned());
        Self { seen_hash: seen_hash.to_owned(), hash, stamp: None, news: News::None }
    }

    /// Gives up, and returns false, if it would have to read more than `max_bytes`.
    fn look(&mut self, path: &Path, author: Author, max_bytes: u64) -> bool {
        let metadata = fs::symlink_metadata(path).ok().filter(Metadata::is_file);
        if self.stamp.is_some() && metadata.as_ref().map(Stamp::of) == self.stamp {
            return true;
        }
        if metadata.as_ref().is_some_and(|file| file.len() > max_bytes) {
            return false;
        }
        let stamp = metadata.as_ref().and_then(Stamp::if_settled);
        let hash = metadata.and_then(|file| hash_of(path, file.len()));
        if hash.as_ref() == Some(&self.seen_hash) {
            self.news = News::None;
        } else if hash != self.hash && author == Author::Other && self.news == News::None {
            self.news = News::Untold;
        }
        self.hash = hash;
        self.stamp = stamp;
        true
    }
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self(file.ino(), file.size(), file.ctime(), file.ctime_nsec())
    }

    fn if_settled(file: &Metadata) -> Option<Self> {
        let age = SystemTime::now().duration_since(file.modified().ok()?);
        if age.is_ok_and(|age| age < CLOCK_TICK) {
            return None;
        }
        Some(Self::of(file))
    }
}

fn hash_of(path: &Path, size: u64) -> Option<String> {
    // The flags hold if something else has taken the file's place since the check.
    let flags = OFlag::O_NONBLOCK | OFlag::O_NOFOLLOW;
    let file = File::options().read(true).custom_flags(flags.bits()).open(path).ok()?;
    let mut content = Vec::with_capacity(size.min(MAX_HASHED_BYTES) as usize + 1);
    file.take(MAX_HASHED_BYTES + 1).read_to_end(&mut content).ok()?;
    Some(content_hash(&content))
}
