//! The methods on workflows. The tool and the slash command go through them too.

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

use super::director::MAX_VALUE_BYTES;
use super::header::load;
use super::run::Launch;
use super::{journal, run, trial};
use crate::daemon::Daemon;
use crate::features::scripts::Catalog;
use crate::order::hold_order;
use crate::params;
use crate::params::{check_env, real_folder};

pub async fn validate(daemon: Arc<Daemon>, request: ValidateWorkflow) -> Result<WorkflowTrial> {
    let ValidateWorkflow { cwd, name, args, .. } = request;
    let cwd = real_folder(&cwd)?;
    let args = check_args(args)?;
    let script = Catalog::of(&daemon.core, ScriptKind::Workflow, &cwd)?.find(&name)?;
    let tried = async {
        let script = load(&name, &script.source?).await?;
        trial::try_out(script, args, &daemon.core.config().config, &daemon.stopping).await
    };
    tried.await.map_err(Error::invalid)
}

pub async fn start(daemon: Arc<Daemon>, request: StartWorkflow) -> Result<WorkflowRun> {
    launch(starting(daemon, request)?).await
}

pub async fn resume(daemon: Arc<Daemon>, request: ResumeWorkflow) -> Result<WorkflowRun> {
    launch(resuming(daemon, request)?).await
}

pub fn starting(daemon: Arc<Daemon>, request: StartWorkflow) -> Result<Launch> {
    let StartWorkflow { session_id, name, args, overrides, env, hand_over, .. } = request;
    let session = open(&daemon, &session_id)?;
    let order = WorkflowRequest {
        run_id: new_short_id(),
        args: check_args(args)?,
        overrides: params::check_settings(&daemon, overrides.unwrap_or_default(), &session.cwd())?,
        reports_to_agent: hand_over.unwrap_or(true),
        ..WorkflowRequest::default()
    };
    Ok(Launch { daemon, session, name, request: order, env: env.map(check_env).transpose()? })
}

pub fn resuming(daemon: Arc<Daemon>, request: ResumeWorkflow) -> Result<Launch> {
    let ResumeWorkflow { session_id, run_id, overrides, env, .. } = request;
    let session = open(&daemon, &session_id)?;
    let added = params::check_settings(&daemon, overrides.unwrap_or_default(), &session.cwd())?;
    let (name, earlier) = (session.state().workflows.find(run_id.as_deref()))
        .map(|workflow| (workflow.run.name.clone(), workflow.request.clone()))?;
    let overrides = overridden(earlier.overrides, added);
    let order = WorkflowRequest { overrides, budget: None, generation: 0, crashes: 0, ..earlier };
    Ok(Launch { daemon, session, name, request: order, env: env.map(check_env).transpose()? })
}

pub async fn launch(launch: Launch) -> Result<WorkflowRun> {
    let session = launch.session.clone();
    // A turn that is cancelled must not leave half a launch behind.
    let launching = async { tokio::runtime::Handle::current().block_on(launch.go()) };
    let run = hold_order(launching).await?;
    session.committed().await.map(|()| run)
}

pub async fn list(daemon: Arc<Daemon>, request: ListWorkflowRuns) -> Result<WorkflowRuns> {
    let session = open(&daemon, &request.session_id)?;
    let mut runs: Vec<_> =
        session.state().workflows.all().iter().map(|it| it.run.clone()).collect();
    for run in runs.iter_mut() {
        run.result = None;
    }
    session.committed().await.map(|()| WorkflowRuns { runs })
}

pub async fn get(daemon: Arc<Daemon>, request: GetWorkflowRun) -> Result<WorkflowReport> {
    let session = open(&daemon, &request.session_id)?;
    let agent = AgentContext::outside_turn(daemon.core.clone(), session.clone());
    let report = session.state().workflows.find(request.run_id.as_deref()).map(|workflow| {
        WorkflowReport {
            run: workflow.run.clone(),
            args: workflow.request.args.clone(),
            agents: workflow.agents.clone(),
            log: workflow.log.clone().into(),
            folder: journal::folder(&agent, &workflow.run.id),
        }
    })?;
    session.committed().await.map(|()| report)
}

pub async fn wait(daemon: Arc<Daemon>, request: WaitForWorkflow) -> Result<WorkflowRun> {
    let session = open(&daemon, &request.session_id)?;
    let run_id = session.state().workflows.find(request.run_id.as_deref())?.run.id.clone();
    run::until_ended(&session, &run_id).await
}

/// It works with the switch off too, since that may have been turned during a run.
pub async fn stop(daemon: Arc<Daemon>, request: StopWorkflow) -> Result<WorkflowRun> {
    let session = daemon.open_top_level(&request.session_id)?;
    let run_id = session.state().workflows.find(request.run_id.as_deref())?.run.id.clone();
    run::stop(&daemon, &session, &run_id).await
}

fn open(daemon: &Daemon, session_id: &str) -> Result<Arc<SessionHandle>> {
    let session = daemon.open_top_level(session_id)?;
    Catalog::of(&daemon.core, ScriptKind::Workflow, &session.cwd())?;
    Ok(session)
}

fn check_args(args: Option<Value>) -> Result<Value> {
    let args = args.filter(|args| !args.is_null()).unwrap_or_else(|| json!({}));
    if args.to_string().len() > MAX_VALUE_BYTES {
        return Err(Error::new(code::OVER_LIMIT, "args is over 1 MiB; give the path of a file"));
    }
    Ok(args)
}
