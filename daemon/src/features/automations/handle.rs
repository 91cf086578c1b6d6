//! The state of one session's automations in memory, and the commits that change it.

use std::sync::Arc;

use cxagent_core::session::{Error, Result, SessionHandle, Transaction};
use cxagent_core::store::{AutomationRecord, Store};
use cxagent_protocol::{Event, Level, Notice};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::state::AutomationState;

/// A handle doesn't hold its session, which is unloaded between firings like any other.
pub struct AutomationHandle {
    pub session_id: Arc<str>,
    /// This is locked before the session, never after it.
    pub state: Mutex<AutomationState>,
    /// Wakes the watcher when the session or the state has changed.
    pub changed: Notify,
}

impl AutomationHandle {
    pub fn load(store: &Store, session_id: Arc<str>) -> Result<Self> {
        let state = load_state(store, &session_id)?;
        Ok(Self { session_id, state: Mutex::new(state), changed: Notify::new() })
    }

    /// Changes the state and the session in one commit. The change is made before the first await.
    pub async fn commit<T>(
        &self,
        store: &Store,
        session: &SessionHandle,
        change: impl FnOnce(&mut AutomationState, &mut Transaction) -> Result<T>,
    ) -> Result<T> {
        let output = {
            let mut state = self.state.lock();
            let mut transaction = session.transaction()?;
            // Disarming and closing a session change only the log, so the state follows it here.
            state.armed.retain(|automation| transaction.automations.contains(&automation.name));
            let output = change(&mut state, &mut transaction)?;
            record_state(&state, &mut transaction)?;
            output
        };
        let committed = session.committed().await;
        if committed.is_err() {
            *self.state.lock() = load_state(store, &self.session_id)?;
        }
        self.changed.notify_one();
        committed?;
        Ok(output)
    }
}

/// Tells the user something about an automation. Returns the event, for their `notify` command.
pub fn emit_notice(
    transaction: &mut Transaction,
    level: Level,
    name: &str,
    text: &str,
) -> Result<Event> {
    transaction.emit(Notice { level, text: format!("Automation {name}: {text}") })
}

fn record_state(state: &AutomationState, transaction: &mut Transaction) -> Result<()> {
    let names = state.armed.iter().map(|automation| automation.name.clone()).collect();
    transaction.set_automations(names)?;
    let json = if state.armed.is_empty() {
        None
    } else {
        Some(serde_json::to_string(state).map_err(Error::internal)?)
    };
    transaction.record(AutomationRecord::State(json));
    Ok(())
}

/// A damaged state counts as empty, which disarms that session's automations and no others.
fn load_state(store: &Store, session_id: &str) -> Result<AutomationState> {
    let Some(json) = store.automation_state(session_id)? else {
        return Ok(AutomationState::default());
    };
    Ok(serde_json::from_str(&json).unwrap_or_else(|error| {
        tracing::error!("the automation state of the session {session_id} is damaged: {error}");
        AutomationState::default()
    }))
}
