//! The methods that go back in a session.

use std::path::PathBuf;

use macro_rules_attribute::apply;

/// Takes files, the conversation or both back to before a turn.
#[apply(params)]
pub struct Rewind {
    pub session_id: String,
    /// The first turn to undo. By default the newest that is not undone yet.
    pub turn_id: Option<String>,
    /// True by default.
    pub files: Option<bool>,
    /// Undoes only what this run of a workflow changed.
    pub run_id: Option<String>,
    /// Undoes only these files, and all under these folders, even if the origin of their change is
    /// uncertain. A relative path starts at the session's folder. The turn is by default the newest
    /// that changed one of them.
    pub paths: Option<Vec<PathBuf>>,
    /// True by default. With `paths` or `runId` the conversation stays.
    pub conversation: Option<bool>,
    /// Gives the result, and changes nothing.
    pub dry_run: Option<bool>,
}

#[apply(shape)]
pub struct Rewound {
    /// The first turn that was undone. It is empty for a run that came before every turn.
    pub turn_id: String,
    /// The files that have their old content again, or are gone again.
    pub restored: Vec<PathBuf>,
    /// The files that were left as they are, because someone else has changed them.
    pub conflicts: Vec<PathBuf>,
    /// Those of `restored` that are gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<PathBuf>,
    /// The files that were left as they are, because the change may be someone else's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncertain: Vec<PathBuf>,
    /// Sentences about whatever else stays, such as a commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
}

/// Takes back a part of a file's change, such as one hunk. The client does the diffing.
#[apply(params)]
pub struct Revert {
    pub session_id: String,
    /// A relative path starts at the session's folder.
    pub path: PathBuf,
    /// The file's whole text as the session left it, which is `after` of `session/changes`.
    pub expected: String,
    /// The whole text to write.
    pub content: String,
}

/// Takes the last rewind back. After a newer turn, only its files come back.
#[apply(params)]
pub struct Redo {
    pub session_id: String,
}

/// Makes a session with a copy of another's conversation and settings, in the same folder.
#[apply(params)]
pub struct Fork {
    pub session_id: String,
    /// The last turn to keep. By default all that have ended are kept.
    pub turn_id: Option<String>,
    pub name: Option<String>,
}
