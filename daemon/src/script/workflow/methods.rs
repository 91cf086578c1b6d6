//! The methods on workflows. The tool and the slash command go through them too.

use std::sync::Arc;

use cxagent_protocol::*;
use serde_json::{Value, json};

use super::director::MAX_VALUE_BYTES;
use super::header::load;
use super::run::{self, Launch};
use super::{journal, trial};
use crate::agent::Scope;
use crate::script::Catalog;
use crate::service::{Error, Result, Service, check_env, hold_order, real_folder};
use crate::session::{Handle, WorkflowOrder, new_short_id, overridden};

pub async fn validate(service: Arc<Service>, request: ValidateWorkflow) -> Result<WorkflowTrial> {
    let ValidateWorkflow { cwd, name, args, .. } = request;
    let (cwd, args) = (real_folder(&cwd)?, check_args(args)?);
    let script = Catalog::of(&service.host, ScriptKind::Workflow, &cwd)?.find(&name)?;
    let tried = async {
        let script = load(&name, &script.source?).await?;
        trial::try_out(script, args, &service.host.config().config, &service.stopping).await
    };
    tried.await.map_err(Error::invalid)
}

pub async fn start(service: Arc<Service>, request: StartWorkflow) -> Result<WorkflowRun> {
    launch(starting(service, request)?).await
}

pub async fn resume(service: Arc<Service>, request: ResumeWorkflow) -> Result<WorkflowRun> {
    launch(resuming(service, request)?).await
}

pub(super) fn starting(service: Arc<Service>, request: StartWorkflow) -> Result<Launch> {
    let StartWorkflow { session_id, name, args, overrides, env, hand_over, .. } = request;
    let session = open(&service, &session_id)?;
    let order = WorkflowOrder {
        run_id: new_short_id(),
        args: check_args(args)?,
        overrides: service.check_settings(overrides.unwrap_or_default(), &session.cwd)?,
        hands_over: hand_over.unwrap_or(true),
        ..WorkflowOrder::default()
    };
    Ok(Launch { service, session, name, order, env: env.map(check_env).transpose()? })
}

pub(super) fn resuming(service: Arc<Service>, request: ResumeWorkflow) -> Result<Launch> {
    let ResumeWorkflow { session_id, run_id, overrides, env, .. } = request;
    let session = open(&service, &session_id)?;
    let added = service.check_settings(overrides.unwrap_or_default(), &session.cwd)?;
    let (name, earlier) = (session.state().workflows.find(run_id.as_deref()))
        .map(|workflow| (workflow.run.name.clone(), workflow.order.clone()))?;
    let overrides = overridden(earlier.overrides, added);
    let order = WorkflowOrder { overrides, budget: None, generation: 0, crashes: 0, ..earlier };
    Ok(Launch { service, session, name, order, env: env.map(check_env).transpose()? })
}

pub(super) async fn launch(launch: Launch) -> Result<WorkflowRun> {
    let session = launch.session.clone();
    // A turn that is cancelled must not leave half a launch behind.
    let launching = async { tokio::runtime::Handle::current().block_on(launch.go()) };
    let run = hold_order(launching).await?;
    session.committed().await.map(|()| run)
}

pub async fn list(service: Arc<Service>, request: ListWorkflowRuns) -> Result<WorkflowRuns> {
    let session = open(&service, &request.session_id)?;
    let mut runs: Vec<_> =
        session.state().workflows.all().iter().map(|it| it.run.clone()).collect();
    runs.iter_mut().for_each(|run| run.result = None);
    session.committed().await.map(|()| build!(WorkflowRuns { runs }))
}

pub async fn get(service: Arc<Service>, request: GetWorkflowRun) -> Result<WorkflowReport> {
    let session = open(&service, &request.session_id)?;
    let scope = Scope::outside_turn(service.host.clone(), session.clone());
    let report = session.state().workflows.find(request.run_id.as_deref()).map(|workflow| {
        build!(WorkflowReport {
            run: workflow.run.clone(),
            args: workflow.order.args.clone(),
            agents: workflow.agents.clone(),
            log: workflow.log.clone().into(),
            folder: journal::folder(&scope, &workflow.run.id),
        })
    })?;
    session.committed().await.map(|()| report)
}

pub async fn wait(service: Arc<Service>, request: WaitForWorkflow) -> Result<WorkflowRun> {
    let session = open(&service, &request.session_id)?;
    let run_id = session.state().workflows.find(request.run_id.as_deref())?.run.id.clone();
    run::until_ended(&session, &run_id).await
}

/// It works with the switch off too, since that may have been turned during a run.
pub async fn stop(service: Arc<Service>, request: StopWorkflow) -> Result<WorkflowRun> {
    let session = service.open_top_level(&request.session_id)?;
    let run_id = session.state().workflows.find(request.run_id.as_deref())?.run.id.clone();
    run::stop(&service, &session, &run_id).await
}

fn open(service: &Service, session_id: &str) -> Result<Arc<Handle>> {
    let session = service.open_top_level(session_id)?;
    Catalog::of(&service.host, ScriptKind::Workflow, &session.cwd)?;
    Ok(session)
}

fn check_args(args: Option<Value>) -> Result<Value> {
    let args = args.filter(|args| !args.is_null()).unwrap_or_else(|| json!({}));
    if args.to_string().len() > MAX_VALUE_BYTES {
        return Err(Error::new(code::OVER_LIMIT, "args is over 1 MiB; give the path of a file"));
    }
    Ok(args)
}
