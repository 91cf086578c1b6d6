//! The life of a run, from its start in the background to the turn that gets its result.

use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{
    Error, PendingMessage, Result, SessionHandle, StartedTurn, State, Transaction, TurnKind,
    TurnRequest, WorkflowRequest, new_short_id,
};
use cxagent_os::Env;
use cxagent_protocol::{
    Level, ScriptKind, SessionUpdated, Status, WorkflowRun, WorkflowStatus, WorkflowUpdated, code,
};
use futures_util::future::join_all;
use serde_json::Value;

use super::format;
use super::header::{CompiledWorkflow, compile};
use super::journal::JournalBackend;
use super::script::run_script;
use crate::daemon::Daemon;
use crate::features::scripts::{Catalog, invalid_script, plain_text};
use crate::features::sessions;
use crate::params;

const MAX_RUNS_PER_SESSION: usize = 8;
const NOT_HANDED_OVER: &str = "the daemon was restarted during one of the script's calls, which may \
    have had an effect, or after a change to the config's rights";

/// A run that is about to start or to resume.
pub struct Launch {
    pub daemon: Arc<Daemon>,
    pub session: Arc<SessionHandle>,
    pub name: String,
    pub request: WorkflowRequest,
    pub env: Option<Env>,
    pub occasion: Occasion,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Request,
    Crash,
    Restart,
}

impl Launch {
    /// Starts the run in the background. Its record is not yet committed when this returns.
    pub async fn spawn(self) -> Result<WorkflowRun> {
        let Self { daemon, session, name, request, env, occasion } = self;
        params::check_provider(&daemon, &session, &request.overrides)?;
        let script =
            Catalog::new(&daemon.core, ScriptKind::Workflow, &session.cwd())?.find(&name)?;
        let workflow = compile(&name, script.approved_source()?).await.map_err(invalid_script)?;
        let run_id = request.run_id.clone();
        let args = request.args.clone();
        let turn_request = turn_request_of(&request);

        let mut transaction = session.transaction()?;
        check_may_start(&daemon, &transaction, &request, occasion)?;
        open_and_title(&mut transaction, &name)?;
        let env = env.or_else(|| session.requesters_env(&transaction));
        let run = transaction.begin_workflow(&name, request)?;
        transaction.set_run_env(&run_id, env.clone());
        let journal = transaction.workflows.find(Some(&run_id))?.agents.clone();
        let calls = transaction.workflows.find(Some(&run_id))?.calls.clone();
        let cancel = daemon.stopping.child_token();
        daemon.workflows.insert(run_id.clone(), cancel.clone());
        drop(transaction);

        let turn = StartedTurn { request: turn_request.into(), cancel, env: env.clone() };
        let mut agent = AgentContext::new(daemon.core.clone(), session, turn);
        agent.role.run_id = Some(run_id.clone());
        let backend = JournalBackend {
            daemon: daemon.clone(),
            agent: Arc::new(agent),
            run_id,
            journal,
            requested_agents: 0,
            calls,
            requested_calls: 0,
            is_in_call: false,
            retries_failures: occasion != Occasion::Restart,
        };
        daemon.background.spawn(execute(backend, workflow, args, env));
        Ok(run)
    }
}

/// A run is no turn, but its agents inherit their settings and budget as if it were one.
fn turn_request_of(request: &WorkflowRequest) -> TurnRequest {
    let mut turn = TurnRequest { overrides: request.overrides.clone(), ..TurnRequest::default() };
    if let Some(shared) = &request.budget {
        turn.budget.tokens = shared.tokens;
        turn.budget.cost = shared.cost;
        turn.budget_of = Some(shared.turn_id.clone());
    }
    turn
}

fn check_may_start(
    daemon: &Daemon,
    transaction: &Transaction,
    request: &WorkflowRequest,
    occasion: Occasion,
) -> Result<()> {
    let id = &request.run_id;
    let status = transaction.workflows.find(Some(id)).map(|workflow| workflow.run.status);
    if occasion != Occasion::Request && !matches!(status, Ok(WorkflowStatus::Running)) {
        return Err(Error::invalid(format!(
            "the run {id} was stopped before it could be taken up"
        )));
    }
    if matches!(status, Ok(WorkflowStatus::Completed)) {
        return Err(Error::invalid(format!("the run {id} has completed; start a new one")));
    }
    if daemon.workflows.contains(id) {
        return Err(Error::invalid(format!("the run {id} is running")));
    }
    let others = transaction.workflows.running().filter(|workflow| workflow.run.id != *id);
    if others.count() >= MAX_RUNS_PER_SESSION {
        let message =
            format!("{MAX_RUNS_PER_SESSION} workflows run in this session; wait, or stop one");
        return Err(Error::new(code::OVER_LIMIT, message));
    }
    Ok(())
}

/// Reopens a closed session, and gives a title to one that has none.
fn open_and_title(transaction: &mut Transaction, workflow_name: &str) -> Result<()> {
    let mut update = SessionUpdated::default();
    if transaction.title.is_empty() {
        update.title = Some(format!("Workflow {workflow_name}"));
    }
    if transaction.is_closed {
        update.status = Some(Status::Idle);
    }
    if update != SessionUpdated::default() {
        transaction.emit(update)?;
    }
    Ok(())
}

async fn execute(
    mut backend: JournalBackend,
    workflow: CompiledWorkflow,
    args: Value,
    env: Option<Env>,
) {
    let agent = backend.agent.clone();
    let work = async {
        tokio::select! {
            outcome = run_script(workflow, args, &mut backend, &agent.cancel) => outcome,
            error = agent.session.failure() => Err(error.into()),
        }
    };
    let outcome = match agent.session.pause().unless_frozen(Box::pin(work)).await {
        Some(outcome) => outcome,
        // The next daemon replays the journal, which would repeat a call that was cut short.
        None if !backend.is_in_call && agent.has_current_rights() => return,
        None => Err(anyhow::anyhow!("it can't go on after a restart")),
    };
    if let Err(error) = finish(&backend, outcome, env) {
        // The session registry fails the run when it loads the session again.
        agent.session.abandon(&error);
        backend.daemon.workflows.remove(&backend.run_id);
    }
}

/// Records the run's end, and starts the turn that gets its result. The two are one commit, so a
/// crash neither loses the result nor repeats it.
fn finish(
    backend: &JournalBackend,
    outcome: anyhow::Result<Value>,
    env: Option<Env>,
) -> Result<()> {
    use WorkflowStatus::{Completed, Failed, Interrupted, Stopped};
    let JournalBackend { daemon, agent, run_id, .. } = backend;
    let (status, result, error) = match outcome {
        Ok(result) => (Completed, Some(result), None),
        Err(_) if agent.session.pause().is_frozen() => {
            (Interrupted, None, Some(NOT_HANDED_OVER.to_owned()))
        }
        Err(_) if daemon.stopping.is_cancelled() => {
            (Interrupted, None, Some("the daemon was stopped".to_owned()))
        }
        Err(_) if agent.cancel.is_cancelled() => (Stopped, None, None),
        Err(error) => (Failed, None, Some(format!("{error:#}"))),
    };
    let attached = match &result {
        Some(result) => plain_text(result),
        None => error.clone().unwrap_or_default(),
    };
    let appendix = format::attachment(agent, run_id, &attached);

    let mut transaction = agent.session.transaction()?;
    transaction.set_run_env(run_id, None);
    let workflow = transaction.workflows.find(Some(run_id))?;
    let mut run = workflow.ended(status, error);
    run.result = result.filter(|result| !result.is_null());
    let starts_turn = workflow.request.reports_to_agent
        && matches!(status, Completed | Failed)
        && !transaction.is_closed;
    if starts_turn {
        let turn = result_turn(agent, &run, appendix);
        run.turn_id = Some(turn.turn_id.clone());
        transaction.emit(WorkflowUpdated { run })?;
        let submitted =
            sessions::submit_with_id(daemon, &agent.session, &mut transaction, turn, env);
        if let Err(error) = submitted {
            let warning = format!("The model was not told of the run {run_id}: {error}");
            transaction.notice(Level::Warning, warning)?;
        }
    } else {
        transaction.emit(WorkflowUpdated { run })?;
    }
    daemon.workflows.remove(run_id);
    Ok(())
}

/// Returns the turn that tells the model how a run ended.
fn result_turn(agent: &AgentContext, run: &WorkflowRun, appendix: String) -> TurnRequest {
    let message = PendingMessage {
        text: format!("The workflow {} (run {}) has {}.", run.name, run.id, run.status),
        appendix,
        origin: "workflow".into(),
        ..PendingMessage::default()
    };
    TurnRequest {
        turn_id: new_short_id(),
        kind: TurnKind::Answer(message),
        ..TurnRequest::clone(&agent.request)
    }
}

/// Stops a run, and waits for its end.
pub async fn stop(daemon: &Daemon, session: &SessionHandle, run_id: &str) -> Result<WorkflowRun> {
    let cancel = {
        let mut transaction = session.transaction()?;
        let cancel = daemon.workflows.cancel_token(run_id);
        let workflow = transaction.workflows.find(Some(run_id))?;
        // After a crash, no task executes the run until it has been recovered.
        if cancel.is_none() && workflow.is_running() {
            let run = workflow.ended(WorkflowStatus::Stopped, None);
            transaction.emit(WorkflowUpdated { run })?;
        }
        cancel
    };
    if let Some(cancel) = cancel {
        cancel.cancel();
    }
    until_ended(session, run_id).await
}

pub async fn stop_all(daemon: &Daemon, session_id: &str) {
    let Some(session) = daemon.sessions.in_memory(session_id) else { return };
    let run_ids: Vec<String> =
        session.state().workflows.running().map(|workflow| workflow.run.id.clone()).collect();
    for stopped in join_all(run_ids.iter().map(|id| stop(daemon, &session, id))).await {
        if let Err(error) = stopped {
            tracing::warn!("can't stop a workflow of the session {session_id}: {error}");
        }
    }
}

pub async fn until_ended(session: &SessionHandle, run_id: &str) -> Result<WorkflowRun> {
    let ended_run = |state: &State| match state.workflows.find(Some(run_id)) {
        Ok(workflow) if workflow.is_running() => None,
        Ok(workflow) => Some(Ok(workflow.run.clone())),
        Err(error) => Some(Err(error)),
    };
    session.until(ended_run).await?
}
