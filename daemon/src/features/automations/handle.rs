//! One session's agenda in memory, and the commits that change it.

use std::sync::Arc;

use cxagent_core::session::{Error, Result, SessionHandle, Transaction};
use cxagent_core::store::AutomationRecord;
use cxagent_protocol::{Event, Level, Notice};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::state::AutomationState;
use crate::daemon::Daemon;

/// It doesn't hold the session, which is unloaded between firings like any other.
pub struct AutomationHandle {
    pub session_id: Arc<str>,
    /// Locked before the session, never after.
    pub agenda: Mutex<AutomationState>,
    /// The session or the agenda has changed.
    pub news: Notify,
}

impl AutomationHandle {
    pub fn new(session_id: Arc<str>, agenda: AutomationState) -> Self {
        Self { session_id, agenda: agenda.into(), news: Notify::new() }
    }

    /// Changes the agenda and the session in one commit. The change is made before the first await.
    pub async fn commit<T>(
        &self,
        daemon: &Daemon,
        session: &SessionHandle,
        change: impl FnOnce(&mut AutomationState, &mut Transaction) -> Result<T>,
    ) -> Result<T> {
        let changed = {
            let mut agenda = self.agenda.lock();
            let mut transaction = session.transaction()?;
            // A close or a person disarms in the log alone.
            agenda.armed.retain(|arming| transaction.automations.contains(&arming.name));
            let changed = change(&mut agenda, &mut transaction)?;
            transaction.set_automations(agenda.armed.iter().map(|it| it.name.clone()).collect())?;
            let json = (!agenda.armed.is_empty()).then(|| serde_json::to_string(&*agenda));
            transaction.record(AutomationRecord::State(json.transpose().map_err(Error::internal)?));
            changed
        };
        let committed = session.committed().await;
        if committed.is_err() {
            *self.agenda.lock() = stored(daemon, &self.session_id)?;
        }
        self.news.notify_one();
        committed.map(|()| changed)
    }
}

/// Gives the event, for the user's `notify` command.
pub fn tell(transaction: &mut Transaction, level: Level, name: &str, text: &str) -> Result<Event> {
    transaction.emit(Notice { level, text: format!("Automation {name}: {text}") })
}

/// A damaged agenda counts as empty, which disarms that session's automations and no others.
pub fn stored(daemon: &Daemon, id: &str) -> Result<AutomationState> {
    let Some(json) = daemon.sessions.store().automation_state(id)? else {
        return Ok(AutomationState::default());
    };
    let report = |error: &_| tracing::error!("the agenda of the session {id} is damaged: {error}");
    Ok(serde_json::from_str(&json).inspect_err(report).unwrap_or_default())
}
