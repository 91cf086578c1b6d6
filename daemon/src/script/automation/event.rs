//! The variable `event`. Whatever a model or a provider may have written is marked untrusted.

use cxagent_protocol::*;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::agenda::Cause;
use super::trigger::Trigger;
use super::untrusted::mark;
use crate::service::{Error, Result, Service};
use crate::session::Handle;

pub struct Happening {
    pub trigger: &'static str,
    fields: Value,
}

impl Happening {
    /// Gives nothing for an ask that has been answered meanwhile.
    pub async fn read(service: &Service, session: &Handle, cause: &Cause) -> Result<Option<Self>> {
        let fields = match *cause {
            Cause::Armed { restarted } => Some(json!({ "restarted": restarted })),
            Cause::Schedule { .. } => Some(json!({})),
            Cause::NeedsInput { ref ask_id } => {
                session.state().asks.find(ask_id).map(|open| needs_input(&open.ask))
            }
            Cause::Idle { seq, mine } | Cause::WorkflowFinished { seq, mine } => {
                let event = events(service, session, seq - 1, seq).await?.pop();
                event.and_then(|event| match &event.body {
                    EventBody::TurnEnded(ended) => {
                        Some(idle(event.turn_id.as_deref(), ended, mine))
                    }
                    EventBody::WorkflowUpdated(updated) => {
                        Some(workflow_finished(&updated.run, mine))
                    }
                    _ => None,
                })
            }
        };
        Ok(fields.map(|fields| Self { trigger: cause.trigger(), fields }))
    }

    /// For a validation: one that went well, and one that didn't.
    pub fn canned(trigger: &Trigger) -> Vec<Self> {
        let all = match trigger {
            Trigger::Armed {} => vec![json!({ "restarted": false }), json!({ "restarted": true })],
            Trigger::Schedule(_) => vec![json!({}), json!({})],
            Trigger::Idle { .. } => {
                let error = Some(build!(TurnError { message: "A canned error.".into() }));
                let done = build!(TurnEnded { text: "A canned answer.".into() });
                let failed = build!(TurnEnded { outcome: Outcome::Failed, error });
                [(&done, true), (&done, false), (&failed, true)]
                    .map(|(ended, mine)| idle(Some("canned"), ended, mine))
                    .into()
            }
            Trigger::NeedsInput { .. } => {
                let (summary, tool) = ("Run cargo test".into(), Some("run_shell".into()));
                let question =
                    build!(Ask { kind: AskKind::Question, summary: "Which one?".into() });
                vec![needs_input(&build!(Ask { summary, tool })), needs_input(&question)]
            }
            Trigger::WorkflowFinished { workflow } => {
                let run = |status, result, error| {
                    let (id, name) = ("canned".into(), workflow.clone().unwrap_or("canned".into()));
                    workflow_finished(
                        &build!(WorkflowRun { id, name, status, result, error }),
                        true,
                    )
                };
                vec![
                    run(WorkflowStatus::Completed, Some(json!({})), None),
                    run(WorkflowStatus::Failed, None, Some("A canned error.".into())),
                ]
            }
        };
        all.into_iter().map(|fields| Self { trigger: trigger.name(), fields }).collect()
    }

    pub fn into_value(mut self, session: &str, due: Timestamp) -> Value {
        self.fields["trigger"] = self.trigger.into();
        self.fields["session"] = session.into();
        self.fields["time"] = due.as_second().into();
        self.fields
    }
}

/// The first page of the events after `after`, up to `last`.
pub async fn events(
    service: &Service,
    session: &Handle,
    after: u64,
    last: u64,
) -> Result<Vec<Event>> {
    let request = build!(ReadEvents {
        session_id: session.id.to_string(),
        after: Some(after),
        before: Some(last + 1),
        skip_deltas: Some(true),
    });
    let page = service.sessions.events(&request).await?;
    page.events.iter().map(|it| serde_json::from_str(it.get()).map_err(Error::internal)).collect()
}

fn idle(turn_id: Option<&str>, ended: &TurnEnded, mine: bool) -> Value {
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

fn workflow_finished(run: &WorkflowRun, mine: bool) -> Value {
    json!({
        "workflow": run.name,
        "run_id": run.id,
        "mine": mine,
        "status": run.status,
        "result": run.result.as_ref().map(mark),
        "error": mark(run.error.as_deref().unwrap_or_default()),
    })
}

fn needs_input(ask: &Ask) -> Value {
    json!({
        "ask_id": ask.ask_id,
        "kind": ask.kind,
        "tool": mark(ask.tool.as_deref().unwrap_or_default()),
        "summary": mark(&ask.summary),
    })
}
