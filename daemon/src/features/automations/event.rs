//! The script's variable `event`. Whatever a model or a provider may have written is marked as
//! untrusted.

use cxagent_core::session::{Error, Result, SessionHandle};
use cxagent_protocol::{Ask, Event, EventBody, ReadEvents, TurnEnded, WorkflowRun};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::state::Cause;
use super::untrusted::mark;
use crate::daemon::Daemon;

/// The event that makes an automation fire.
pub struct TriggerEvent {
    pub trigger: &'static str,
    /// An object with the fields that are particular to the trigger.
    pub fields: Value,
}

impl TriggerEvent {
    /// Looks up what a cause points to. Returns `None` for an ask that was answered meanwhile.
    pub async fn read(
        daemon: &Daemon,
        session: &SessionHandle,
        cause: &Cause,
    ) -> Result<Option<Self>> {
        let fields = match cause {
            Cause::Armed { restarted } => armed_fields(*restarted),
            Cause::Schedule { .. } => json!({}),
            Cause::NeedsInput { ask_id } => match session.state().asks.find(ask_id) {
                Some(open) => needs_input_fields(&open.ask),
                None => return Ok(None),
            },
            Cause::Idle { seq, mine } | Cause::WorkflowFinished { seq, mine } => {
                let mut events = read_events(daemon, session, seq - 1, *seq).await?;
                let Some(event) = events.pop() else { return Ok(None) };
                match &event.body {
                    EventBody::TurnEnded(ended) => {
                        idle_fields(event.turn_id.as_deref(), ended, *mine)
                    }
                    EventBody::WorkflowUpdated(updated) => {
                        workflow_finished_fields(&updated.run, *mine)
                    }
                    _ => return Ok(None),
                }
            }
        };
        Ok(Some(Self { trigger: cause.trigger_name(), fields }))
    }

    /// Adds the fields that every event has.
    pub fn into_value(mut self, session_name: &str, due: Timestamp) -> Value {
        self.fields["trigger"] = self.trigger.into();
        self.fields["session"] = session_name.into();
        self.fields["time"] = due.as_second().into();
        self.fields
    }
}

/// Reads the first page of the events after `after`, up to and including `last`.
pub async fn read_events(
    daemon: &Daemon,
    session: &SessionHandle,
    after: u64,
    last: u64,
) -> Result<Vec<Event>> {
    let request = ReadEvents {
        session_id: session.id.to_string(),
        after: Some(after),
        before: Some(last + 1),
        skip_deltas: Some(true),
        limit: None,
    };
    let page = daemon.sessions.events(&request).await?;
    page.events.iter().map(|raw| serde_json::from_str(raw.get()).map_err(Error::internal)).collect()
}

pub fn armed_fields(restarted: bool) -> Value {
    json!({ "restarted": restarted })
}

pub fn idle_fields(turn_id: Option<&str>, ended: &TurnEnded, mine: bool) -> Value {
    json!({
        "turn_id": turn_id,
        "mine": mine,
        "outcome": ended.outcome,
        "answer": mark(&ended.text),
        "error": mark(ended.error.as_ref().map_or("", |error| &error.message)),
        "changed_files": mark(&ended.changed_files),
        "denials": mark(&ended.denials),
    })
}

pub fn workflow_finished_fields(run: &WorkflowRun, mine: bool) -> Value {
    json!({
        "workflow": run.name,
        "run_id": run.id,
        "mine": mine,
        "status": run.status,
        "result": run.result.as_ref().map(mark),
        "error": mark(run.error.as_deref().unwrap_or_default()),
    })
}

pub fn needs_input_fields(ask: &Ask) -> Value {
    json!({
        "ask_id": ask.ask_id,
        "kind": ask.kind,
        "tool": mark(ask.tool.as_deref().unwrap_or_default()),
        "summary": mark(&ask.summary),
    })
}
