//! Follows one run of a workflow to its end.

use anyhow::Result;
use cxagent_protocol::client::Error;
use cxagent_protocol::{Event, EventBody, Session, StopWorkflow, WorkflowRun, WorkflowStatus};

use super::dialog::Dialog;
use super::view::{View, ViewFlags, ignore_closed_pipe, with_session_id};
use super::watchdog::Watchdog;
use super::{answer, denials};
use crate::daemon::DaemonClient;
use crate::exit::Exit;
use crate::output::{self, DIM, Line};
use crate::render::{self, short_id};

pub struct Workflow {
    /// The session as it was before the run was followed.
    pub session: Session,
    pub run: WorkflowRun,
    /// Whether this client started it, and so stops it on a signal or at the deadline.
    pub is_ours: bool,
}

impl Workflow {
    /// Shows its progress and puts its asks to the user. It goes on across crashes.
    pub async fn follow(
        &mut self,
        client: &mut DaemonClient,
        flags: ViewFlags,
        mut dialog: Dialog,
        watchdog: &Watchdog,
    ) -> Result<()> {
        let mut view = View::new(&self.session, flags, dialog.is_attended());
        self.guard(client, watchdog);
        let mut events = client.events(&self.session.id, self.session.head).await?;
        // Subscribing may have led to the next daemon.
        self.guard(client, watchdog);
        for ask in &self.session.asks {
            dialog.observe(&ask.clone().into());
        }
        while self.run.status == WorkflowStatus::Running {
            let received = tokio::select! {
                biased;
                received = events.next_with_json() => received.map(Some),
                answer = dialog.answer() => answer::send(client, &self.session, &mut dialog, answer?).await.map(|()| None),
            };
            match received {
                Ok(Some((event, json))) if self.is_concerned(&event) => {
                    if flags.json {
                        ignore_closed_pipe(output::json_line(&with_session_id(
                            &json,
                            &self.session.id,
                        )))?;
                    }
                    dialog.observe(&event.body);
                    view.show(&event, &json)?;
                    if let EventBody::WorkflowUpdated(updated) = event.body {
                        self.run = updated.run;
                    }
                }
                Ok(Some((Event { body: closed @ EventBody::AskClosed(_), .. }, _))) => {
                    dialog.observe(&closed);
                }
                Ok(_) => {}
                Err(Error::Disconnected) => {
                    events = client.events(&self.session.id, events.position()).await?;
                    self.guard(client, watchdog);
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Prints the result and the outcome. `was_followed` says whether its last event was shown.
    pub fn report(
        &self,
        flags: ViewFlags,
        was_followed: bool,
        watchdog: &Watchdog,
    ) -> Result<Exit> {
        let run = &self.run;
        let exit = match run.status {
            WorkflowStatus::Completed if run.denial_count == 0 => Exit::Success,
            WorkflowStatus::Completed => Exit::Denied,
            WorkflowStatus::Stopped => watchdog.fired().unwrap_or(Exit::Cancelled),
            _ => Exit::Failed,
        };
        if exit != Exit::Success && (flags.json || flags.quiet || !was_followed) {
            output::notes(render::workflow_run(run));
        }
        let advice = match exit {
            Exit::Success => None,
            Exit::Denied => {
                Some(denials::advice(self.session.trusted, self.session.settings.on_ask).into())
            }
            _ => Some(format!("Take it up with `{}`.", self.command("resume"))),
        };
        if let Some(advice) = advice {
            output::note(Line::new(DIM, advice));
        }
        ignore_closed_pipe(match &run.result {
            _ if flags.json && was_followed => Ok(()),
            _ if flags.json => output::json(&serde_json::json!({
                "type": "workflow.updated", "run": run, "sessionId": self.session.id,
            })),
            Some(serde_json::Value::String(text)) => output::text(text),
            Some(value) => output::json(value),
            None => Ok(()),
        })?;
        Ok(exit)
    }

    pub fn command(&self, verb: &str) -> String {
        format!("cxagent workflows {verb} {} --session {}", self.run.id, short_id(&self.session.id))
    }

    fn guard(&self, client: &DaemonClient, watchdog: &Watchdog) {
        if self.is_ours {
            let stop = StopWorkflow {
                session_id: self.session.id.clone(),
                run_id: Some(self.run.id.clone()),
            };
            watchdog.guard_workflow(stop, client.newest_connection());
        } else {
            watchdog.leave_running(format!("The run goes on; see `{}`.", self.command("wait")));
        }
    }

    fn is_concerned(&self, event: &Event) -> bool {
        match &event.body {
            EventBody::WorkflowUpdated(updated) => updated.run.id == self.run.id,
            EventBody::WorkflowProgress(progress) => progress.run_id == self.run.id,
            EventBody::WorkflowAgent(agent) => agent.run_id == self.run.id,
            _ => event.turn_id.is_none(),
        }
    }
}
