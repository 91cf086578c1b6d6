//! The variable `event`. Whatever a model or a provider may have written is marked untrusted.

use cxagent_core::session::{Error, Result, SessionHandle};
use cxagent_protocol::{
    Ask, AskKind, Event, EventBody, Outcome, ReadEvents, TurnEnded, TurnError, WorkflowRun,
    WorkflowStatus,
};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::state::Cause;
use super::trigger::Trigger;
use super::untrusted::mark;
use crate::daemon::Daemon;

pub struct Happening {
    pub trigger: &'static str,
    fields: Value,
}

impl Happening {
    /// Gives nothing for an ask that has been answered meanwhile.
    pub async fn read(
        daemon: &Daemon,
        session: &SessionHandle,
        cause: &Cause,
    ) -> Result<Option<Self>> {
        let fields = match *cause {
            Cause::Armed { restarted } => Some(json!({ "restarted": restarted })),
            Cause::Schedule { .. } => Some(json!({})),
            Cause::NeedsInput { ref ask_id } => {
                session.state().asks.find(ask_id).map(|open| needs_input(&open.ask))
            }
            Cause::Idle { seq, mine } | Cause::WorkflowFinished { seq, mine } => {
                let event = events(daemon, session, seq - 1, seq).await?.pop();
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
                let error =
                    Some(TurnError { message: "A canned error.".into(), kind: Default::default() });
                let done = TurnEnded {
                    text: "A canned answer.".into(),
                    outcome: Default::default(),
                    reason: None,
                    output: None,
                    error: None,
                    usage: Default::default(),
                    denials: Vec::new(),
                    changed_files: Vec::new(),
                };
                let failed = TurnEnded {
                    outcome: Outcome::Failed,
                    error,
                    reason: None,
                    text: String::new(),
                    output: None,
                    usage: Default::default(),
                    denials: Vec::new(),
                    changed_files: Vec::new(),
                };
                [(&done, true), (&done, false), (&failed, true)]
                    .map(|(ended, mine)| idle(Some("canned"), ended, mine))
                    .into()
            }
            Trigger::NeedsInput { .. } => {
                let summary = "Run cargo test".into();
                let tool = Some("run_shell".into());
                let question = Ask {
                    kind: AskKind::Question,
                    summary: "Which one?".into(),
                    ask_id: String::new(),
                    call_id: None,
                    child_id: None,
                    tool: None,
                    arguments: None,
                    paths: None,
                    reason: None,
                    rule: None,
                    diff: None,
                    questions: None,
                    plugin: None,
                };
                vec![
                    needs_input(&Ask {
                        summary,
                        tool,
                        ask_id: String::new(),
                        kind: Default::default(),
                        call_id: None,
                        child_id: None,
                        arguments: None,
                        paths: None,
                        reason: None,
                        rule: None,
                        diff: None,
                        questions: None,
                        plugin: None,
                    }),
                    needs_input(&question),
                ]
            }
            Trigger::WorkflowFinished { workflow } => {
                let run = |status, result, error| {
                    let id = "canned".into();
                    let name = workflow.clone().unwrap_or("canned".into());
                    workflow_finished(
                        &WorkflowRun {
                            id,
                            name,
                            status,
                            result,
                            error,
                            phase: None,
                            agents_started: 0,
                            agents_ended: 0,
                            tokens: 0,
                            denial_count: 0,
                            turn_id: None,
                            started_at: Default::default(),
                            ended_at: None,
                        },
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
