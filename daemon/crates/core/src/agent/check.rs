//! Runs the user's check when the model has given its answer.

use std::sync::Arc;

use cxagent_protocol::{CheckFinished, CheckStarted, ErrorKind, Limit, ToolCall, Until};
use serde_json::Map;

use super::abort::TurnAbort;
use super::gate::Gate;
use super::runner::ToolRunner;
use super::turn::TurnLoop;
use crate::session::{Error, PrivateEntry, TurnKind, TurnOutcome, new_short_id};
use crate::tool::{PreparedCall, ToolError};

const DEFAULT_TRIES: u32 = 5;
/// The model and `turn.ended` get at most this much of the end of a check's output.
pub(super) const MAX_OUTPUT_BYTES: usize = 8000;

/// One run of the check, before the gate.
struct PreparedCheck {
    runner: Arc<ToolRunner>,
    call: ToolCall,
    prepared: Box<dyn PreparedCall>,
}

impl TurnLoop {
    /// Tells the model of the check. One that could never run fails the turn before any work is done.
    pub(super) async fn announce_check(&self) -> Result<(), TurnAbort> {
        let Some(until) = self.until() else { return Ok(()) };
        let PreparedCheck { runner, call, prepared } = self.prepare_check(&until, 1)?;
        let gate = Gate { runner: &runner, call: &call };
        gate.admit_for_user(&prepared.access())
            .await?
            .map_err(|refusal| cannot_run(refusal.into()))?;
        if let TurnKind::Answer(_) = self.agent.request.kind {
            self.add_note(&describe_check(&until))?;
        }
        Ok(())
    }

    /// Gives the outcome of a turn whose model has answered, or `None` if it must go on.
    pub(super) async fn run_check(
        &self,
        if_passed: TurnOutcome,
    ) -> Result<Option<TurnOutcome>, TurnAbort> {
        let Some(until) = self.until() else {
            // Whoever named a check with the prompt takes `completed` to mean that it passed.
            if self.agent.request.until.is_some() {
                return Err(cannot_run("Plan mode is on, and no plan was approved.".into()));
            }
            return Ok(Some(if_passed));
        };
        let attempt = self.read_turn(|turn| turn.failed_checks)? + 1;
        let PreparedCheck { runner, call, prepared } = self.prepare_check(&until, attempt)?;
        let result = runner.execute(&call, prepared).await?;
        let Some(result) = result else { return Err(TurnAbort::Stopped) };
        if result.exit_code.is_none() && self.cancel.is_cancelled() {
            return Err(TurnAbort::Stopped);
        }
        if self.read_turn(|turn| turn.running_check.is_none())? {
            return Err(cannot_run(result.text.into()));
        }
        // A check can leave a server running.
        self.agent.session.transaction()?.record_jobs()?;

        let is_last_try = attempt >= until.tries.unwrap_or(DEFAULT_TRIES);
        let finished = CheckFinished {
            call_id: call.call_id,
            command: until.command,
            exit_code: result.exit_code,
            output: result.text,
            stopped: None,
            purpose: None,
        };
        let mut transaction = self.agent.transaction()?;
        transaction.emit(finished.clone())?;
        if finished.has_passed() {
            return Ok(Some(if_passed));
        }
        transaction.append_private(PrivateEntry::note(&describe_failure(&finished)))?;
        if is_last_try {
            return Ok(Some(TurnOutcome::Capped(Limit::Until)));
        }
        transaction.append_private(PrivateEntry::note(include_str!("prompts/check-again.md")))?;
        Ok(None)
    }

    /// The check of this turn. An agent that plans could mend nothing, so it has none yet.
    pub(super) fn until(&self) -> Option<Until> {
        let of_session = self.agent.session.state().until.clone();
        let of_session = of_session.map(|command| Until { command, tries: None });
        let until = self.agent.request.until.clone().or(of_session);
        if self.agent.is_planning() { None } else { until }
    }

    fn prepare_check(&self, until: &Until, attempt: u32) -> Result<PreparedCheck, TurnAbort> {
        let Some(tool) = &self.toolset.check_tool else {
            return Err(Error::internal("no tool can run a check").into());
        };
        let command = until.command.clone();
        let arguments = Map::from_iter([("command".to_owned(), command.as_str().into())]);
        let call = ToolCall { call_id: new_short_id(), name: tool.name().into(), arguments };
        let tries = until.tries.unwrap_or(DEFAULT_TRIES);
        let mut runner = self.runner();
        runner.check = Some(CheckStarted {
            call_id: call.call_id.clone(),
            command,
            attempt,
            tries,
            purpose: None,
        });
        runner.workspace.output_cap = runner.workspace.output_cap.min(MAX_OUTPUT_BYTES);
        let prepared = tool.prepare(&call.arguments, &runner.workspace).map_err(cannot_run)?;
        Ok(PreparedCheck { runner: Arc::new(runner), call, prepared })
    }
}

pub(super) fn describe_check(until: &Until) -> String {
    format!(include_str!("prompts/check.md"), command = until.command)
}

fn describe_failure(check: &CheckFinished) -> String {
    let how = match check.exit_code {
        Some(code) => format!("failed with exit code {code}"),
        None => "did not come to an end".to_owned(),
    };
    let output = PrivateEntry::untrusted(&check.output);
    format!("The check `{}` {how}. The end of its output:\n{output}", check.command)
}

fn cannot_run(reason: ToolError) -> TurnAbort {
    TurnAbort::failed(ErrorKind::Config, format!("The check can't run. {reason}"))
}
