//! Keeps a session's MCP servers running between its turns.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::session_server::SessionServer;

/// The servers that each session's last turn had, by session id.
#[derive(Default)]
pub struct SessionLeases(Mutex<HashMap<Arc<str>, Vec<SessionServer>>>);

impl SessionLeases {
    /// Replaces the servers that are kept for a session.
    pub fn keep(&self, session_id: Arc<str>, servers: Vec<SessionServer>) {
        self.0.lock().insert(session_id, servers);
    }

    pub fn release(&self, session_id: &str) {
        self.0.lock().remove(session_id);
    }

    /// Releases the servers of every session for which `is_loaded` is false.
    pub fn release_unloaded(&self, is_loaded: impl Fn(&str) -> bool) {
        self.0.lock().retain(|session_id, _| is_loaded(session_id));
    }
}
