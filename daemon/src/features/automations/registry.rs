//! The sessions that have an automation armed.

use std::collections::HashMap;
use std::sync::{Arc, Once};

use cxagent_os::Env;
use parking_lot::Mutex;

use super::handle::AutomationHandle;

/// Each handle here has a task that watches its session. Until one exists, no task runs.
pub struct Automations {
    handles: Mutex<HashMap<Arc<str>, Arc<AutomationHandle>>>,
    /// Starts the task that wakes the watchers when their sessions change.
    pub(super) forwarder: Once,
}

impl Default for Automations {
    fn default() -> Self {
        Self { handles: Mutex::default(), forwarder: Once::new() }
    }
}

/// The environments of the clients that armed automations, by session and then by name.
pub type ArmedEnvs = HashMap<String, HashMap<String, Env>>;

impl Automations {
    pub fn envs(&self) -> ArmedEnvs {
        let mut envs = ArmedEnvs::new();
        for handle in self.all() {
            for automation in &handle.state.lock().armed {
                if let Some(env) = automation.env.clone() {
                    let of_session = envs.entry(handle.session_id.to_string()).or_default();
                    of_session.insert(automation.name.clone(), env);
                }
            }
        }
        envs
    }

    pub(super) fn all(&self) -> Vec<Arc<AutomationHandle>> {
        self.handles.lock().values().cloned().collect()
    }

    /// Returns the session's handle. If it has none, `new` becomes it and is passed to `on_insert`.
    pub(super) fn get_or_insert(
        &self,
        new: AutomationHandle,
        on_insert: impl FnOnce(Arc<AutomationHandle>),
    ) -> Arc<AutomationHandle> {
        let mut handles = self.handles.lock();
        let handle = handles.entry(new.session_id.clone()).or_insert_with(|| {
            let handle = Arc::new(new);
            on_insert(handle.clone());
            handle
        });
        handle.clone()
    }

    /// Wakes the session's watcher, if it has one.
    pub(super) fn wake(&self, session_id: &str) {
        if let Some(handle) = self.handles.lock().get(session_id) {
            handle.changed.notify_one();
        }
    }

    /// Removes a handle that has nothing armed, and returns whether it did.
    pub(super) fn remove_if_unused(&self, handle: &Arc<AutomationHandle>) -> bool {
        let mut handles = self.handles.lock();
        // Any holder other than this table and the watcher may be about to arm something.
        if Arc::strong_count(handle) != 2 || !handle.state.lock().armed.is_empty() {
            return false;
        }
        handles.remove(&handle.session_id).is_some()
    }
}
