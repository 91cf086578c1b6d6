//! How the record of changes stores what became of one path.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A list for clients has at most this many paths, so that its message stays within the limit.
const MAX_LISTED_PATHS: usize = 50_000;

/// Changes that have one origin.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ChangeSet {
    pub changes: Vec<FileChange>,
    /// Whether someone other than this session may have made them.
    pub is_uncertain: bool,
    /// Whether a file tool made them.
    pub is_edit: bool,
    /// The run of a workflow whose agent made them.
    pub run_id: Option<String>,
}

/// A file tool stores its change before it writes, so a crash may have kept that from landing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    /// The path is absolute, and no folder on the way is a link.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub before: Version,
    pub after: Version,
}

/// What is at a path. A mode is missing if it wasn't known, as for a file that is yet to be made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Version {
    Absent,
    /// The digest is the key of the content among the top-level session's blobs. The first release
    /// stored only its first half.
    File {
        digest: String,
        mode: Option<u32>,
    },
    Link {
        #[serde(with = "any_path")]
        target: PathBuf,
    },
    Folder {
        mode: Option<u32>,
    },
    /// A file whose content was not kept. The stamp differs when the file does.
    Unkept {
        stamp: String,
    },
}

/// The key of a blob.
pub fn digest(content: &[u8]) -> String {
    format!("{:x}", Sha256::digest(content))
}

/// Makes a list of paths fit for JSON, which takes only UTF-8.
pub fn for_clients<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let listed = paths.into_iter().take(MAX_LISTED_PATHS);
    listed.map(|path| path.to_string_lossy().into_owned().into()).collect()
}

impl FileChange {
    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), before: self.after.clone(), after: self.before.clone() }
    }
}

impl Version {
    pub fn file(content: &[u8], mode: Option<u32>) -> Self {
        Self::File { digest: digest(content), mode }
    }

    /// Whether this is a file or a link, which is what lists of changed files show.
    pub fn is_file(&self) -> bool {
        !matches!(self, Self::Absent | Self::Folder { .. })
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::File { mode, .. } | Self::Folder { mode } => *mode,
            Self::Absent | Self::Link { .. } | Self::Unkept { .. } => None,
        }
    }

    /// The key of a file's content.
    pub fn blob(&self) -> Option<&str> {
        match self {
            Self::File { digest, .. } => Some(digest),
            _ => None,
        }
    }

    /// Whether the two are alike, apart from their modes.
    pub fn has_content_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { digest: one, .. }, Self::File { digest: other, .. }) => {
                one.starts_with(other) || other.starts_with(one)
            }
            (Self::Folder { .. }, Self::Folder { .. }) => true,
            _ => self == other,
        }
    }

    /// Whether the two are alike in all that is known of them.
    pub fn is_like(&self, other: &Self) -> bool {
        let modes = self.mode().zip(other.mode());
        self.has_content_of(other) && modes.is_none_or(|(one, other)| one == other)
    }
}

/// An edit as the first release stored it, without modes or the new content.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileEdit {
    path: PathBuf,
    /// The short digest of the old content, if there was a file.
    before: Option<String>,
    after: String,
    /// The key of the old content. Only a turn's first edit of a file has one.
    blob: Option<String>,
    new_folders: Vec<PathBuf>,
}

impl From<FileEdit> for ChangeSet {
    fn from(edit: FileEdit) -> Self {
        let file = |digest| Version::File { digest, mode: None };
        let mut changes = Vec::new();
        for path in edit.new_folders {
            let after = Version::Folder { mode: None };
            changes.push(FileChange { path, before: Version::Absent, after });
        }
        let before = edit.blob.or(edit.before).map_or(Version::Absent, file);
        changes.push(FileChange { path: edit.path, before, after: file(edit.after) });
        Self { changes, is_edit: true, ..Self::default() }
    }
}

/// Stores a path as a string, or as a list of bytes if it isn't UTF-8.
mod any_path {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Text(PathBuf),
        Bytes(Vec<u8>),
    }

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => text.serialize(serializer),
            None => path.as_os_str().as_bytes().serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        Ok(match Stored::deserialize(deserializer)? {
            Stored::Text(path) => path,
            Stored::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}
