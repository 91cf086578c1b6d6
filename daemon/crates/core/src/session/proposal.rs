//! The whole texts of an edit that waits for a person, who may amend it.

use std::sync::{Arc, OnceLock};

/// An edit of one text file. It is kept in memory only, since no ask outlasts the daemon.
#[derive(Clone)]
pub struct Proposal {
    /// This is `None` if the file is new.
    pub before: Option<String>,
    pub after: String,
    /// All clones share this, which is how the answer reaches the tool.
    pub amendment: Arc<OnceLock<Amendment>>,
}

/// What a person wants written in the place of the proposed text.
pub struct Amendment {
    pub content: String,
    pub reason: Option<String>,
}
