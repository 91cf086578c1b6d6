//! One session's agenda in memory, and the commits that change it.

use std::sync::Arc;

use cxagent_protocol::{Event, Level, Notice, build};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::agenda::Agenda;
use crate::service::{Error, Result, Service};
use crate::session::{Edit, Handle};
use crate::store::AutomationRecord;

/// It doesn't hold the session, which is unloaded between firings like any other.
pub struct Post {
    pub session_id: Arc<str>,
    /// Locked before the session, never after.
    pub agenda: Mutex<Agenda>,
    /// The session or the agenda has changed.
    pub news: Notify,
}

impl Post {
    pub fn new(session_id: Arc<str>, agenda: Agenda) -> Self {
        Self { session_id, agenda: agenda.into(), news: Notify::new() }
    }

    /// Changes the agenda and the session in one commit. The change is made before the first await.
    pub async fn commit<T>(
        &self,
        service: &Service,
        session: &Handle,
        change: impl FnOnce(&mut Agenda, &mut Edit) -> Result<T>,
    ) -> Result<T> {
        let changed = {
            let mut agenda = self.agenda.lock();
            let mut edit = session.edit()?;
            // A close or a person disarms in the log alone.
            agenda.armed.retain(|arming| edit.automations.contains(&arming.name));
            let changed = change(&mut agenda, &mut edit)?;
            edit.set_automations(agenda.armed.iter().map(|it| it.name.clone()).collect())?;
            let json = (!agenda.armed.is_empty()).then(|| serde_json::to_string(&*agenda));
            edit.record(AutomationRecord::Agenda(json.transpose().map_err(Error::internal)?));
            changed
        };
        let committed = session.committed().await;
        if committed.is_err() {
            *self.agenda.lock() = stored(service, &self.session_id)?;
        }
        self.news.notify_one();
        committed.map(|()| changed)
    }
}

/// Gives the event, for the user's `notify` command.
pub fn tell(edit: &mut Edit, level: Level, name: &str, text: &str) -> Result<Event> {
    edit.emit(build!(Notice { level, text: format!("Automation {name}: {text}") }))
}

/// A damaged agenda counts as empty, which disarms that session's automations and no others.
pub fn stored(service: &Service, id: &str) -> Result<Agenda> {
    let Some(json) = service.sessions.store().agenda(id)? else { return Ok(Agenda::default()) };
    let report = |error: &_| tracing::error!("the agenda of the session {id} is damaged: {error}");
    Ok(serde_json::from_str(&json).inspect_err(report).unwrap_or_default())
}
