//! The life of a run: from its start in the background to the hand-over of its result.

use std::collections::HashMap;
use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{
    Error, PendingMessage, Result, SessionHandle, StartedTurn, Transaction, TurnKind, TurnRequest,
    Workflow, WorkflowRequest, new_short_id,
};
use cxagent_os::Env;
use cxagent_protocol::{
    Level, ScriptKind, SessionUpdated, Status, WorkflowRun, WorkflowStatus, WorkflowUpdated, code,
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::director::direct;
use super::format;
use super::header::{Loaded, load};
use super::journal::Journalled;
use crate::daemon::Daemon;
use crate::features::scripts::Catalog;
use crate::features::sessions;
use crate::params;

const MAX_RUNNING: usize = 8;
/// A run that crashes the daemon every time must not be taken up for ever.
const MAX_CRASHES: u32 = 3;

/// What stops each run that is at work, by its id. It changes only under its session's lock.
#[derive(Default)]
pub struct Workflows(Mutex<HashMap<String, CancellationToken>>);

impl Workflows {
    fn of(daemon: &Daemon) -> parking_lot::MutexGuard<'_, HashMap<String, CancellationToken>> {
        daemon.workflows.0.lock()
    }
}

/// A run that is to start, or to be taken up.
pub struct Launch {
    pub daemon: Arc<Daemon>,
    pub session: Arc<SessionHandle>,
    pub name: String,
    pub request: WorkflowRequest,
    pub env: Option<Env>,
}

impl Launch {
    /// The change is not yet committed when this returns.
    pub async fn go(self) -> Result<WorkflowRun> {
        let Self { daemon, session, name, request: order, env } = self;
        params::check_provider(&daemon, &session, &order.overrides)?;
        let script =
            Catalog::of(&daemon.core, ScriptKind::Workflow, &session.cwd())?.find(&name)?;
        let script = load(&name, script.runnable()?).await.map_err(Error::invalid)?;

        let mut transaction = session.transaction()?;
        let WorkflowRequest { run_id, args, overrides, budget, .. } = order.clone();
        check_room(&daemon, &transaction, &order)?;
        if transaction.is_closed || transaction.title.is_empty() {
            let title = transaction.title.is_empty().then(|| format!("Workflow {name}"));
            let status = transaction.is_closed.then_some(Status::Idle);
            transaction.emit(SessionUpdated { title, status, ..Default::default() })?;
        }
        let env = env.or_else(|| session.requesters_env(&transaction));
        let run = transaction.begin_workflow(&name, order)?;
        let journal = transaction.workflows.find(Some(&run_id))?.agents.clone();
        let cancel = daemon.stopping.child_token();
        Workflows::of(&daemon).insert(run_id.clone(), cancel.clone());
        drop(transaction);

        let mut order = TurnRequest { overrides, ..TurnRequest::default() };
        if let Some(shared) = budget {
            order.budget.tokens = Some(shared.tokens);
            order.budget_of = Some(shared.turn_id);
        }
        let order = order.into();
        let agent = AgentContext::new(
            daemon.core.clone(),
            session,
            StartedTurn { request: order, cancel, env: env.clone() },
        );
        let stage =
            Journalled { daemon: daemon.clone(), agent: agent.into(), run_id, journal, asked: 0 };
        daemon.background.spawn(work(stage, script, args, env));
        Ok(run)
    }
}

fn check_room(daemon: &Daemon, transaction: &Transaction, order: &WorkflowRequest) -> Result<()> {
    let id = &order.run_id;
    let status = transaction.workflows.find(Some(id)).map(|workflow| workflow.run.status);
    if order.crashes > 0 && !matches!(status, Ok(WorkflowStatus::Running)) {
        Err(Error::invalid(format!("the run {id} was stopped before it could be taken up")))
    } else if matches!(status, Ok(WorkflowStatus::Completed)) {
        Err(Error::invalid(format!("the run {id} has completed; start a new one")))
    } else if Workflows::of(daemon).contains_key(id) {
        Err(Error::invalid(format!("the run {id} is running")))
    } else if transaction.workflows.running().filter(|it| it.run.id != *id).count() >= MAX_RUNNING {
        let message = format!("{MAX_RUNNING} workflows run in this session; wait, or stop one");
        Err(Error::new(code::OVER_LIMIT, message))
    } else {
        Ok(())
    }
}

async fn work(mut stage: Journalled, script: Loaded, args: Value, env: Option<Env>) {
    let agent = stage.agent.clone();
    let directed = tokio::select! {
        directed = direct(script, args, &mut stage, &agent.cancel) => directed,
        error = agent.session.failure() => Err(error.message),
    };
    if let Err(error) = conclude(&stage, directed, env) {
        // The registry fails the run when it loads the session again.
        agent.session.abandon(&error);
        Workflows::of(&stage.daemon).remove(&stage.run_id);
    }
}

/// The end and the hand-over are one commit, so a crash neither loses the result nor repeats it.
fn conclude(stage: &Journalled, directed: Result<Value, String>, env: Option<Env>) -> Result<()> {
    use WorkflowStatus::{Completed, Failed, Interrupted, Stopped};
    let Journalled { daemon, agent, run_id, .. } = stage;
    let (status, result, error) = match directed {
        Ok(result) => (Completed, Some(result), None),
        Err(_) if daemon.stopping.is_cancelled() => {
            (Interrupted, None, Some("the daemon was stopped".into()))
        }
        Err(_) if agent.cancel.is_cancelled() => (Stopped, None, None),
        Err(error) => (Failed, None, Some(error)),
    };
    let appendix = format::attachment(agent, run_id, result.as_ref(), error.as_deref());

    let mut transaction = agent.session.transaction()?;
    let workflow = transaction.workflows.find(Some(run_id))?;
    let mut run = workflow.ended(status, error);
    run.result = result.filter(|result| !result.is_null());
    let is_handed_over = workflow.request.reports_to_agent
        && matches!(status, Completed | Failed)
        && !transaction.is_closed;
    let turn = is_handed_over.then(|| {
        let text = format!("The workflow {} (run {run_id}) has {status}.", run.name);
        let draft = PendingMessage {
            text,
            appendix,
            origin: "workflow".into(),
            ..PendingMessage::default()
        };
        let order =
            TurnRequest { kind: TurnKind::Answer(draft), ..TurnRequest::clone(&agent.request) };
        TurnRequest { turn_id: new_short_id(), ..order }
    });
    run.turn_id = turn.as_ref().map(|order| order.turn_id.clone());
    transaction.emit(WorkflowUpdated { run })?;
    if let Some(order) = turn
        && let Err(error) =
            sessions::submit_with_id(daemon, &agent.session, &mut transaction, order, env)
    {
        transaction.notice(
            Level::Warning,
            format!("The model was not told of the run {run_id}: {error}"),
        )?;
    }
    Workflows::of(daemon).remove(run_id);
    Ok(())
}

pub async fn stop(daemon: &Daemon, session: &SessionHandle, run_id: &str) -> Result<WorkflowRun> {
    let cancel = {
        let mut transaction = session.transaction()?;
        let cancel = Workflows::of(daemon).get(run_id).cloned();
        let workflow = transaction.workflows.find(Some(run_id))?;
        // After a crash, nothing is at work on it until it has been taken up.
        if cancel.is_none() && workflow.is_running() {
            let run = workflow.ended(WorkflowStatus::Stopped, None);
            transaction.emit(WorkflowUpdated { run })?;
        }
        cancel
    };
    cancel.iter().for_each(CancellationToken::cancel);
    until_ended(session, run_id).await
}

pub async fn until_ended(session: &SessionHandle, run_id: &str) -> Result<WorkflowRun> {
    let if_ended = |workflow: &Workflow| (!workflow.is_running()).then(|| workflow.run.clone());
    session.until(|state| state.workflows.find(Some(run_id)).map(if_ended).transpose()).await?
}

pub async fn stop_all(daemon: &Daemon, session_id: &str) {
    let Some(session) = daemon.sessions.in_memory(session_id) else { return };
    let ids: Vec<_> = session.state().workflows.running().map(|it| it.run.id.clone()).collect();
    for stopped in join_all(ids.iter().map(|id| stop(daemon, &session, id))).await {
        if let Err(error) = stopped {
            tracing::warn!("can't stop a workflow of the session {session_id}: {error}");
        }
    }
}

/// Takes up the runs that a crash cut short. Their sessions were busy, so they are loaded.
pub fn recover(daemon: &Arc<Daemon>) {
    for session in daemon.sessions.loaded() {
        let launch = |workflow: &Workflow| Launch {
            daemon: daemon.clone(),
            session: session.clone(),
            name: workflow.run.name.clone(),
            request: WorkflowRequest {
                crashes: workflow.request.crashes + 1,
                ..workflow.request.clone()
            },
            env: None,
        };
        let launches: Vec<_> = session.state().workflows.running().map(launch).collect();
        for launch in launches {
            daemon.background.spawn(async move {
                if let Err(error) = take_up(launch).await {
                    tracing::error!("can't take up a workflow: {error}");
                }
            });
        }
    }
}

async fn take_up(launch: Launch) -> Result<()> {
    let daemon = launch.daemon.clone();
    let session = launch.session.clone();
    let run_id = launch.request.run_id.clone();
    let obstacle = if launch.request.crashes > MAX_CRASHES {
        format!("this run was taken up {MAX_CRASHES} times already")
    } else {
        match launch.go().await {
            Ok(_) => return Ok(()),
            Err(error) => error.message,
        }
    };
    let mut transaction = session.transaction()?;
    let workflow = transaction.workflows.find(Some(&run_id))?;
    // A client may have stopped or resumed it meanwhile.
    if workflow.is_running() && !Workflows::of(&daemon).contains_key(&run_id) {
        let error = Some(format!("the daemon crashed, and {obstacle}"));
        let run = workflow.ended(WorkflowStatus::Interrupted, error);
        transaction.emit(WorkflowUpdated { run })?;
    }
    Ok(())
}
