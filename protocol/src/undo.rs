//! The methods that go back in a session.

use std::path::PathBuf;

use macro_rules_attribute::apply;

/// Takes files, the conversation or both back to before a turn. What commands did stays.
#[apply(params)]
pub struct Rewind {
    pub session_id: String,
    /// The first turn to undo. By default the newest that is not undone yet.
    pub turn_id: Option<String>,
    /// True by default.
    pub files: Option<bool>,
    /// True by default.
    pub conversation: Option<bool>,
    /// Gives the result, and changes nothing.
    pub dry_run: Option<bool>,
}

#[apply(shape)]
pub struct Rewound {
    /// The first turn that was undone.
    pub turn_id: String,
    /// The files that have their old content again, or are gone again.
    pub restored: Vec<PathBuf>,
    /// The files that were left as they are, because someone else has changed them.
    pub conflicts: Vec<PathBuf>,
}

/// Makes a session with a copy of another's conversation and settings, in the same folder.
#[apply(params)]
pub struct Fork {
    pub session_id: String,
    /// The last turn to keep. By default all that have ended are kept.
    pub turn_id: Option<String>,
    pub name: Option<String>,
}
