//! Runs a command of the user's as a check would run, in a turn that has no model at work.

use std::path::Path;
use std::sync::Arc;

use cxagent_protocol::{CheckFinished, CheckPurpose, CheckStarted, ErrorKind, ToolCall};
use serde_json::Map;

use super::abort::TurnAbort;
use super::check::MAX_OUTPUT_BYTES;
use super::context::AgentContext;
use super::runner::ToolRunner;
use crate::session::new_short_id;
use crate::tool::{Tool, ToolError};

pub struct UserCommand<'a> {
    pub line: &'a str,
    pub folder: &'a Path,
    /// The check itself has none.
    pub purpose: Option<CheckPurpose>,
    pub outside_sandbox: bool,
}

impl UserCommand<'_> {
    /// `tool` is the one that runs checks. A command that fails is no error.
    pub async fn run(
        self,
        agent: &Arc<AgentContext>,
        tool: Arc<dyn Tool>,
    ) -> Result<CheckFinished, TurnAbort> {
        let Self { line, folder, purpose, outside_sandbox } = self;
        let cannot_run = |reason: ToolError| {
            TurnAbort::failed(ErrorKind::Config, format!("`{line}` can't run. {reason}"))
        };
        let arguments = Map::from_iter([
            ("command".to_owned(), line.into()),
            ("working_dir".to_owned(), folder.to_string_lossy().into()),
            ("outside_sandbox".to_owned(), outside_sandbox.into()),
        ]);
        let call = ToolCall { call_id: new_short_id(), name: tool.name().into(), arguments };
        let mut runner = ToolRunner::new(agent.clone(), Arc::default(), agent.cancel.clone());
        runner.check = Some(CheckStarted {
            call_id: call.call_id.clone(),
            command: line.into(),
            attempt: 1,
            tries: 1,
            purpose,
        });
        runner.workspace.output_cap = MAX_OUTPUT_BYTES;
        let prepared = tool.prepare(&call.arguments, &runner.workspace).map_err(cannot_run)?;

        let result = Arc::new(runner).execute(&call, prepared).await?;
        let Some(result) = result.filter(|_| !agent.cancel.is_cancelled()) else {
            return Err(TurnAbort::Stopped);
        };
        let mut transaction = agent.transaction()?;
        if transaction.turns.running.as_ref().is_none_or(|turn| turn.running_check.is_none()) {
            return Err(cannot_run(result.text.into()));
        }
        transaction.record_jobs()?;
        let finished = CheckFinished {
            call_id: call.call_id,
            command: line.into(),
            exit_code: result.exit_code,
            output: result.text,
            stopped: None,
            purpose,
        };
        transaction.emit(finished.clone())?;
        Ok(finished)
    }
}
