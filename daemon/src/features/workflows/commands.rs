//! `/workflows`.

use cxagent_core::session::Result;
use cxagent_protocol::{
    CommandOutput, GetWorkflowRun, ListWorkflowRuns, ResumeWorkflow, ScriptKind, StartWorkflow,
    StopWorkflow, ValidateWorkflow,
};

use super::{format, methods};
use crate::features::scripts::commands::first_word;
use crate::features::scripts::{commands, parse_args};
use crate::invocation::{Invocation, report};

pub async fn workflows(invocation: Invocation) -> Result<CommandOutput> {
    let daemon = invocation.daemon.clone();
    let session_id = invocation.session_id();
    let (action, rest) = first_word(&invocation.argument);
    let (name, args) = first_word(rest);
    let name = name.to_owned();
    let run_id = Some(rest.to_owned()).filter(|id| !id.is_empty());
    let overrides = invocation.turn.overrides.clone();
    let run = match action {
        "validate" if !name.is_empty() => {
            let cwd = invocation.session.cwd();
            let args = parse_args(args)?;
            let request = ValidateWorkflow { cwd, name, args };
            let trial = methods::validate(daemon, request).await?;
            return report(format::trial(&trial), &trial);
        }
        "runs" => {
            let listed = methods::list(daemon, ListWorkflowRuns { session_id }).await?;
            let lines: Vec<_> = listed.runs.iter().map(format::line).collect();
            let none = "No workflow has run in this session.";
            return report(if lines.is_empty() { none.into() } else { lines.join("\n") }, &listed);
        }
        "status" => {
            let found = methods::get(daemon, GetWorkflowRun { session_id, run_id }).await?;
            return report(format::report(&found), &found);
        }
        "run" if !name.is_empty() => {
            let request = StartWorkflow {
                session_id,
                name,
                args: parse_args(args)?,
                overrides,
                env: None,
                hand_over: None,
            };
            methods::start(daemon, request).await?
        }
        "stop" => methods::stop(daemon, StopWorkflow { session_id, run_id }).await?,
        "resume" => {
            methods::resume(daemon, ResumeWorkflow { session_id, run_id, overrides, env: None })
                .await?
        }
        _ => return commands::shared(invocation, ScriptKind::Workflow).await,
    };
    report(format::line(&run), &run)
}
