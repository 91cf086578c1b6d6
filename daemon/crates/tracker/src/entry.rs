//! What the index knows of one path.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// No copy is kept of a file that is larger than this.
pub const MAX_COPIED_BYTES: u64 = 10 * 1024 * 1024;
/// Some file systems give two writes the same time if they are this close.
const TIME_RESOLUTION: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    File,
    Link,
    Folder,
    /// A folder that is ignored or can't be read. Only what git tracks in it is looked at.
    Ignored,
    /// Anything that is named `.git`. Its inside is not looked at.
    Repository,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    /// The permission bits.
    pub mode: u32,
    /// The key of the copy of a file, or of a link's target. A file that is large, hidden or
    /// unreadable has none.
    pub digest: Option<String>,
    pub size: u64,
    pub(crate) inode: u64,
    pub(crate) modified: i64,
    pub(crate) changed: i64,
    /// Whether the file has other names, through which it can change unwatched.
    pub(crate) is_linked: bool,
    /// Whether the file was read so soon after a write that its times may miss the next one.
    pub(crate) is_racy: bool,
    /// The session whose command made this folder, or this file that has no copy.
    pub(crate) maker: Option<Box<str>>,
    /// Whether this ignored folder was once looked into, before a rule came to ignore it.
    #[serde(default)]
    pub(crate) was_listed: bool,
    /// Whether git tracks a file in this ignored folder.
    #[serde(default)]
    pub holds_tracked: bool,
}

/// How one path has changed. A side that is `None` had nothing there.
#[derive(Clone, Debug)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
    /// Whether someone else may have made the change.
    pub is_uncertain: bool,
}

impl Entry {
    pub(crate) fn new(kind: Kind, metadata: &Metadata) -> Self {
        let mut entry = Self {
            kind,
            mode: metadata.mode() & 0o7777,
            digest: None,
            size: 0,
            inode: metadata.ino(),
            modified: 0,
            changed: 0,
            is_linked: false,
            is_racy: false,
            maker: None,
            was_listed: false,
            holds_tracked: false,
        };
        if entry.has_content() {
            entry.size = metadata.len();
            entry.modified = nanoseconds(metadata.mtime(), metadata.mtime_nsec());
            entry.changed = changed_at(metadata);
            entry.is_linked = metadata.nlink() > 1;
            entry.is_racy = entry.changed > since_epoch(SystemTime::now() - TIME_RESOLUTION);
        }
        entry
    }

    pub fn has_content(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Link)
    }

    pub fn is_large(&self) -> bool {
        self.size > MAX_COPIED_BYTES
    }

    /// A text that differs when the file does, and tells nothing of its content.
    pub fn stamp(&self) -> String {
        format!("{} {} {} {:o}", self.inode, self.size, self.modified, self.mode)
    }

    /// The room that its copy takes, before compression.
    pub(crate) fn copied_bytes(&self) -> u64 {
        if self.is_large() { 0 } else { self.size }
    }

    /// Whether the metadata alone shows no difference.
    pub(crate) fn looks_like(&self, other: &Self) -> bool {
        self.looks_unwritten_since(other)
            && (self.mode, self.changed, self.is_linked, self.holds_tracked)
                == (other.mode, other.changed, other.is_linked, other.holds_tracked)
    }

    pub(crate) fn looks_unwritten_since(&self, other: &Self) -> bool {
        (self.kind, self.inode, self.size, self.modified)
            == (other.kind, other.inode, other.size, other.modified)
    }

    /// Whether a user would see no change between the two. New times are no change.
    pub(crate) fn is_equivalent(&self, other: &Self) -> bool {
        if self.kind != other.kind {
            return false;
        }
        match (self.kind, &self.digest, &other.digest) {
            (Kind::Ignored | Kind::Repository, ..) => true,
            _ if self.mode != other.mode => false,
            (Kind::Folder, ..) => true,
            (_, Some(digest), Some(other)) => digest == other,
            _ => self.looks_unwritten_since(other),
        }
    }
}

/// When the inode last changed. Like all times here, it is in nanoseconds since 1970.
pub(crate) fn changed_at(metadata: &Metadata) -> i64 {
    nanoseconds(metadata.ctime(), metadata.ctime_nsec())
}

pub(crate) fn since_epoch(time: SystemTime) -> i64 {
    let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    elapsed.as_nanos().try_into().unwrap_or(i64::MAX)
}

fn nanoseconds(seconds: i64, fraction: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(fraction)
}
