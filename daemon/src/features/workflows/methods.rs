//! The methods `workflow/…`. The tool and the slash command go through them too.

use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{
    Error, Result, SessionHandle, WorkflowRequest, new_short_id, overridden,
};
use cxagent_protocol::{
    GetWorkflowRun, ListWorkflowRuns, ResumeWorkflow, ScriptKind, StartWorkflow, StopWorkflow,
    ValidateWorkflow, WaitForWorkflow, WorkflowReport, WorkflowRun, WorkflowRuns, WorkflowTrial,
    code,
};
use serde_json::{Value, json};

use super::dry_run::dry_run;
use super::header::compile;
use super::journal::scratch_dir;
use super::run::{self, Launch, Occasion};
use super::script::MAX_VALUE_BYTES;
use crate::daemon::Daemon;
use crate::features::scripts::{Catalog, invalid_script, require_switch};
use crate::order::hold_order;
use crate::params::{check_env, check_settings, real_folder};

pub async fn validate(daemon: Arc<Daemon>, request: ValidateWorkflow) -> Result<WorkflowTrial> {
    let ValidateWorkflow { cwd, name, args } = request;
    let cwd = real_folder(&cwd)?;
    let args = check_args(args)?;
    let script = Catalog::new(&daemon.core, ScriptKind::Workflow, &cwd)?.find(&name)?;
    let workflow = compile(&name, script.source()?).await.map_err(invalid_script)?;
    let snapshot = daemon.core.config();
    dry_run(workflow, args, &snapshot.config, &daemon.stopping).await.map_err(invalid_script)
}

pub async fn start(daemon: Arc<Daemon>, request: StartWorkflow) -> Result<WorkflowRun> {
    launch(prepare_start(daemon, request)?).await
}

pub async fn resume(daemon: Arc<Daemon>, request: ResumeWorkflow) -> Result<WorkflowRun> {
    launch(prepare_resume(daemon, request)?).await
}

pub fn prepare_start(daemon: Arc<Daemon>, request: StartWorkflow) -> Result<Launch> {
    let StartWorkflow { session_id, name, args, overrides, env, hand_over } = request;
    let session = open_session(&daemon, &session_id)?;
    let request = WorkflowRequest {
        run_id: new_short_id(),
        args: check_args(args)?,
        overrides: check_settings(&daemon, overrides.unwrap_or_default(), &session.cwd())?,
        reports_to_agent: hand_over.unwrap_or(true),
        ..WorkflowRequest::default()
    };
    let env = env.map(check_env).transpose()?;
    Ok(Launch { daemon, session, name, request, env, occasion: Occasion::Request })
}

pub fn prepare_resume(daemon: Arc<Daemon>, request: ResumeWorkflow) -> Result<Launch> {
    let ResumeWorkflow { session_id, run_id, overrides, env } = request;
    let session = open_session(&daemon, &session_id)?;
    let added = check_settings(&daemon, overrides.unwrap_or_default(), &session.cwd())?;
    let (name, earlier) = {
        let state = session.state();
        let workflow = state.workflows.find(run_id.as_deref())?;
        (workflow.run.name.clone(), workflow.request.clone())
    };
    let overrides = overridden(earlier.overrides, added);
    let request = WorkflowRequest { overrides, budget: None, generation: 0, crashes: 0, ..earlier };
    let env = env.map(check_env).transpose()?;
    Ok(Launch { daemon, session, name, request, env, occasion: Occasion::Request })
}

/// Starts a prepared run, and waits until its start is committed.
pub async fn launch(launch: Launch) -> Result<WorkflowRun> {
    let session = launch.session.clone();
    // Blocking leaves no point at which a cancelled turn could drop half a launch.
    let spawn = async { tokio::runtime::Handle::current().block_on(launch.spawn()) };
    let run = hold_order(spawn).await?;
    session.committed().await?;
    Ok(run)
}

pub async fn list(daemon: Arc<Daemon>, request: ListWorkflowRuns) -> Result<WorkflowRuns> {
    let session = open_session(&daemon, &request.session_id)?;
    let mut runs = Vec::new();
    for workflow in session.state().workflows.all() {
        runs.push(WorkflowRun { result: None, ..workflow.run.clone() });
    }
    session.committed().await?;
    Ok(WorkflowRuns { runs })
}

pub async fn get(daemon: Arc<Daemon>, request: GetWorkflowRun) -> Result<WorkflowReport> {
    let session = open_session(&daemon, &request.session_id)?;
    let agent = AgentContext::outside_turn(daemon.core.clone(), session.clone());
    let report = {
        let state = session.state();
        let workflow = state.workflows.find(request.run_id.as_deref())?;
        WorkflowReport {
            run: workflow.run.clone(),
            args: workflow.request.args.clone(),
            agents: workflow.agents.clone(),
            log: workflow.log.clone().into(),
            folder: scratch_dir(&agent, &workflow.run.id),
        }
    };
    session.committed().await?;
    Ok(report)
}

pub async fn wait(daemon: Arc<Daemon>, request: WaitForWorkflow) -> Result<WorkflowRun> {
    let session = open_session(&daemon, &request.session_id)?;
    let run_id = session.state().workflows.find(request.run_id.as_deref())?.run.id.clone();
    run::until_ended(&session, &run_id).await
}

/// This works while workflows are switched off too, since that may have happened during a run.
pub async fn stop(daemon: Arc<Daemon>, request: StopWorkflow) -> Result<WorkflowRun> {
    let session = daemon.open_top_level(&request.session_id)?;
    let run_id = session.state().workflows.find(request.run_id.as_deref())?.run.id.clone();
    run::stop(&daemon, &session, &run_id).await
}

/// Fails if workflows are switched off.
fn open_session(daemon: &Daemon, session_id: &str) -> Result<Arc<SessionHandle>> {
    let session = daemon.open_top_level(session_id)?;
    require_switch(&daemon.core, ScriptKind::Workflow)?;
    Ok(session)
}

fn check_args(args: Option<Value>) -> Result<Value> {
    match args {
        None | Some(Value::Null) => Ok(json!({})),
        Some(args) if args.to_string().len() > MAX_VALUE_BYTES => {
            Err(Error::new(code::OVER_LIMIT, "args is over 1 MiB; give the path of a file"))
        }
        Some(args) => Ok(args),
    }
}
