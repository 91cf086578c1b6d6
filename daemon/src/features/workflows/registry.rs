//! The workflow runs that this daemon is executing.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// Holds the token that stops each run, by the run's id. An entry changes only under the lock of
/// the run's session.
#[derive(Default)]
pub struct Workflows(Mutex<HashMap<String, CancellationToken>>);

impl Workflows {
    pub(super) fn insert(&self, run_id: String, cancel: CancellationToken) {
        self.0.lock().insert(run_id, cancel);
    }

    pub(super) fn remove(&self, run_id: &str) {
        self.0.lock().remove(run_id);
    }

    pub(super) fn contains(&self, run_id: &str) -> bool {
        self.0.lock().contains_key(run_id)
    }

    pub(super) fn cancel_token(&self, run_id: &str) -> Option<CancellationToken> {
        self.0.lock().get(run_id).cloned()
    }
}
