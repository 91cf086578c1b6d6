//! The slash command `/workflows`.

use cxagent_core::session::{Result, SharedBudget, new_short_id};
use cxagent_protocol::{
    CommandOutput, GetWorkflowRun, ListWorkflowRuns, ResumeWorkflow, StartWorkflow, StopWorkflow,
    ValidateWorkflow, WorkflowRun,
};

use super::header::WorkflowChecker;
use super::run::Launch;
use super::{format, methods};
use crate::features::scripts::commands::{run_shared, split_first_word};
use crate::features::scripts::{non_empty, parse_args};
use crate::invocation::{Invocation, report};
use crate::params::check_budget;

pub async fn workflows(invocation: Invocation) -> Result<CommandOutput> {
    let daemon = invocation.daemon.clone();
    let session_id = invocation.session_id();
    let overrides = invocation.turn.overrides.clone();
    // What follows the action is either a run's id, or a workflow's name and its arguments.
    let (action, rest) = split_first_word(&invocation.argument);
    let run_id = non_empty(rest);
    let (name, args) = split_first_word(rest);
    match (action, non_empty(name)) {
        ("validate", Some(name)) => {
            let cwd = invocation.session.cwd();
            let request = ValidateWorkflow { cwd, name, args: parse_args(args)? };
            let trial = methods::validate(daemon, request).await?;
            report(format::trial(&trial), &trial)
        }
        ("run", Some(name)) => {
            let args = parse_args(args)?;
            let request =
                StartWorkflow { session_id, name, args, overrides, env: None, hand_over: None };
            let run = launch(methods::prepare_start(daemon, request)?, &invocation).await?;
            report(format::summary(&run), &run)
        }
        ("runs", _) => {
            let list = methods::list(daemon, ListWorkflowRuns { session_id }).await?;
            if list.runs.is_empty() {
                return report("No workflow has run in this session.", &list);
            }
            let lines: Vec<String> = list.runs.iter().map(format::summary).collect();
            report(lines.join("\n"), &list)
        }
        ("status", _) => {
            let status = methods::get(daemon, GetWorkflowRun { session_id, run_id }).await?;
            report(format::report(&status), &status)
        }
        ("stop", _) => {
            let run = methods::stop(daemon, StopWorkflow { session_id, run_id }).await?;
            report(format::summary(&run), &run)
        }
        ("resume", _) => {
            let request = ResumeWorkflow { session_id, run_id, overrides, env: None };
            let run = launch(methods::prepare_resume(daemon, request)?, &invocation).await?;
            report(format::summary(&run), &run)
        }
        _ => run_shared(invocation, &WorkflowChecker).await,
    }
}

/// Starts a run that draws on the tokens and the cost that came with the command.
async fn launch(mut launch: Launch, invocation: &Invocation) -> Result<WorkflowRun> {
    let budget = invocation.turn.budget.unwrap_or_default();
    check_budget(&budget)?;
    launch.request.budget = SharedBudget::of(budget, &new_short_id());
    methods::launch(launch).await
}
