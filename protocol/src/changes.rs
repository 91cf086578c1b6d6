//! The method that shows what a session changed.

use std::path::PathBuf;

use macro_rules_attribute::apply;

/// Gives the net change of a session, without what has been undone.
#[apply(params)]
pub struct GetChanges {
    pub session_id: String,
    /// Only what this turn changed.
    pub turn_id: Option<String>,
    /// Only what this run of a workflow changed.
    pub run_id: Option<String>,
    /// Only this file, or all under this folder. A relative path starts at the session's folder.
    pub path: Option<PathBuf>,
    /// The `nextOffset` of the page before.
    pub offset: Option<u64>,
}

#[apply(shape)]
pub struct Changes {
    /// The files and links, in the order of their paths.
    pub files: Vec<ChangedFile>,
    /// The names in the diffs start here: at the root of the repository, or else the session's folder.
    pub root: PathBuf,
    /// Sentences about what the record lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    /// Present if more files follow than fit into one reply.
    pub next_offset: Option<u64>,
}

#[apply(shape)]
#[derive(Copy)]
pub struct ChangeCount {
    pub files: u64,
    pub lines_added: u64,
    pub lines_removed: u64,
}

#[apply(shape)]
pub struct ChangedFile {
    pub path: PathBuf,
    pub status: FileStatus,
    /// A patch in git's format. It is empty if the content can't be shown.
    pub diff: String,
    /// Whether someone else has changed the file too, so that a rewind would leave it.
    pub conflict: bool,
    /// Whether someone else may have made the change.
    pub uncertain: bool,
    pub lines_added: u64,
    pub lines_removed: u64,
    /// Why the diff is missing or can't be applied.
    pub caveat: Option<String>,
    /// The old text, if `path` names this file, and it was a text file.
    pub before: Option<String>,
    /// The new text, likewise.
    pub after: Option<String>,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum FileStatus {
    Added,
    #[default]
    Modified,
    Removed,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}
