//! `/workflows`.

use cxagent_protocol::*;

use super::scripts::{self, first_word};
use super::{Invocation, report};
use crate::script::parse_args;
use crate::script::workflow::{self, words};
use crate::service::Result;

pub async fn workflows(invocation: Invocation) -> Result<CommandOutput> {
    let (service, session_id) = (invocation.service.clone(), invocation.session_id());
    let (action, rest) = first_word(&invocation.argument);
    let (name, args) = first_word(rest);
    let (name, run_id) = (name.to_owned(), Some(rest.to_owned()).filter(|id| !id.is_empty()));
    let overrides = invocation.turn.overrides.clone();
    let run = match action {
        "validate" if !name.is_empty() => {
            let (cwd, args) = (invocation.session.cwd.clone(), parse_args(args)?);
            let request = build!(ValidateWorkflow { cwd, name, args });
            let trial = workflow::validate(service, request).await?;
            return report(words::trial(&trial), &trial);
        }
        "runs" => {
            let listed = workflow::list(service, build!(ListWorkflowRuns { session_id })).await?;
            let lines: Vec<_> = listed.runs.iter().map(words::line).collect();
            let none = "No workflow has run in this session.";
            return report(if lines.is_empty() { none.into() } else { lines.join("\n") }, &listed);
        }
        "status" => {
            let found =
                workflow::get(service, build!(GetWorkflowRun { session_id, run_id })).await?;
            return report(words::report(&found), &found);
        }
        "run" if !name.is_empty() => {
            let request =
                build!(StartWorkflow { session_id, name, args: parse_args(args)?, overrides });
            workflow::start(service, request).await?
        }
        "stop" => workflow::stop(service, build!(StopWorkflow { session_id, run_id })).await?,
        "resume" => {
            workflow::resume(service, build!(ResumeWorkflow { session_id, run_id, overrides }))
                .await?
        }
        _ => return scripts::shared(invocation, ScriptKind::Workflow).await,
    };
    report(words::line(&run), &run)
}
