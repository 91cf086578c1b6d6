//! The life of a run: from its start in the background to the hand-over of its result.

use std::collections::HashMap;
use std::sync::Arc;

use cxagent_protocol::{
    Level, ScriptKind, SessionUpdated, Status, WorkflowRun, WorkflowStatus, WorkflowUpdated, build,
    code,
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::director::direct;
use super::header::{Loaded, load};
use super::journal::Journalled;
use super::words;
use crate::agent::Scope;
use crate::process::Env;
use crate::script::{Catalog, Scripts};
use crate::service::{Error, Result, Service};
use crate::session::{
    Draft, Edit, Handle, Order, Run, Task, Workflow, WorkflowOrder, new_short_id,
};

const MAX_RUNNING: usize = 8;
/// A run that crashes the daemon every time must not be taken up for ever.
const MAX_CRASHES: u32 = 3;

/// What stops each run that is at work, by its id. It changes only under its session's lock.
#[derive(Default)]
pub struct Runs(Mutex<HashMap<String, CancellationToken>>);

impl Runs {
    fn of(service: &Service) -> parking_lot::MutexGuard<'_, HashMap<String, CancellationToken>> {
        Scripts::of(service).workflows.0.lock()
    }
}

/// A run that is to start, or to be taken up.
pub struct Launch {
    pub service: Arc<Service>,
    pub session: Arc<Handle>,
    pub name: String,
    pub order: WorkflowOrder,
    pub env: Option<Env>,
}

impl Launch {
    /// The change is not yet committed when this returns.
    pub async fn go(self) -> Result<WorkflowRun> {
        let Self { service, session, name, order, env } = self;
        service.check_provider(&session, &order.overrides)?;
        let script = Catalog::of(&service.host, ScriptKind::Workflow, &session.cwd)?.find(&name)?;
        let script = load(&name, script.runnable()?).await.map_err(Error::invalid)?;

        let mut edit = session.edit()?;
        let WorkflowOrder { run_id, args, overrides, budget, .. } = order.clone();
        check_room(&service, &edit, &order)?;
        if edit.is_closed || edit.title.is_empty() {
            let title = edit.title.is_empty().then(|| format!("Workflow {name}"));
            let status = edit.is_closed.then_some(Status::Idle);
            edit.emit(build!(SessionUpdated { title, status }))?;
        }
        let env = env.or_else(|| session.requesters_env(&edit));
        let run = edit.begin_workflow(&name, order)?;
        let journal = edit.workflows.find(Some(&run_id))?.agents.clone();
        let cancel = service.stopping.child_token();
        Runs::of(&service).insert(run_id.clone(), cancel.clone());
        drop(edit);

        let mut order = Order { overrides, ..Order::default() };
        if let Some(shared) = budget {
            order.budget.tokens = Some(shared.tokens);
            order.budget_of = Some(shared.turn_id);
        }
        let order = order.into();
        let scope =
            Scope::new(service.host.clone(), session, Run { order, cancel, env: env.clone() });
        let stage =
            Journalled { service: service.clone(), scope: scope.into(), run_id, journal, asked: 0 };
        service.background.spawn(work(stage, script, args, env));
        Ok(run)
    }
}

fn check_room(service: &Service, edit: &Edit, order: &WorkflowOrder) -> Result<()> {
    let id = &order.run_id;
    let status = edit.workflows.find(Some(id)).map(|workflow| workflow.run.status);
    if order.crashes > 0 && !matches!(status, Ok(WorkflowStatus::Running)) {
        Err(Error::invalid(format!("the run {id} was stopped before it could be taken up")))
    } else if matches!(status, Ok(WorkflowStatus::Completed)) {
        Err(Error::invalid(format!("the run {id} has completed; start a new one")))
    } else if Runs::of(service).contains_key(id) {
        Err(Error::invalid(format!("the run {id} is running")))
    } else if edit.workflows.running().filter(|it| it.run.id != *id).count() >= MAX_RUNNING {
        let message = format!("{MAX_RUNNING} workflows run in this session; wait, or stop one");
        Err(Error::new(code::OVER_LIMIT, message))
    } else {
        Ok(())
    }
}

async fn work(mut stage: Journalled, script: Loaded, args: Value, env: Option<Env>) {
    let scope = stage.scope.clone();
    let directed = tokio::select! {
        directed = direct(script, args, &mut stage, &scope.cancel) => directed,
        error = scope.session.failure() => Err(error.message),
    };
    if let Err(error) = conclude(&stage, directed, env) {
        // The registry fails the run when it loads the session again.
        scope.session.abandon(&error);
        Runs::of(&stage.service).remove(&stage.run_id);
    }
}

/// The end and the hand-over are one commit, so a crash neither loses the result nor repeats it.
fn conclude(stage: &Journalled, directed: Result<Value, String>, env: Option<Env>) -> Result<()> {
    use WorkflowStatus::{Completed, Failed, Interrupted, Stopped};
    let Journalled { service, scope, run_id, .. } = stage;
    let (status, result, error) = match directed {
        Ok(result) => (Completed, Some(result), None),
        Err(_) if service.stopping.is_cancelled() => {
            (Interrupted, None, Some("the daemon was stopped".into()))
        }
        Err(_) if scope.cancel.is_cancelled() => (Stopped, None, None),
        Err(error) => (Failed, None, Some(error)),
    };
    let appendix = words::attachment(scope, run_id, result.as_ref(), error.as_deref());

    let mut edit = scope.session.edit()?;
    let workflow = edit.workflows.find(Some(run_id))?;
    let mut run = workflow.ended(status, error);
    run.result = result.filter(|result| !result.is_null());
    let is_handed_over =
        workflow.order.hands_over && matches!(status, Completed | Failed) && !edit.is_closed;
    let turn = is_handed_over.then(|| {
        let text = format!("The workflow {} (run {run_id}) has {status}.", run.name);
        let draft = Draft { text, appendix, origin: "workflow".into(), ..Draft::default() };
        let order = Order { task: Task::Answer(draft), ..Order::clone(&scope.order) };
        Order { turn_id: new_short_id(), ..order }
    });
    run.turn_id = turn.as_ref().map(|order| order.turn_id.clone());
    edit.emit(build!(WorkflowUpdated { run }))?;
    if let Some(order) = turn
        && let Err(error) = service.submit_with_id(&scope.session, &mut edit, order, env)
    {
        edit.notice(
            Level::Warning,
            format!("The model was not told of the run {run_id}: {error}"),
        )?;
    }
    Runs::of(service).remove(run_id);
    Ok(())
}

pub async fn stop(service: &Service, session: &Handle, run_id: &str) -> Result<WorkflowRun> {
    let cancel = {
        let mut edit = session.edit()?;
        let cancel = Runs::of(service).get(run_id).cloned();
        let workflow = edit.workflows.find(Some(run_id))?;
        // After a crash, nothing is at work on it until it has been taken up.
        if cancel.is_none() && workflow.is_running() {
            let run = workflow.ended(WorkflowStatus::Stopped, None);
            edit.emit(build!(WorkflowUpdated { run }))?;
        }
        cancel
    };
    cancel.iter().for_each(CancellationToken::cancel);
    until_ended(session, run_id).await
}

pub async fn until_ended(session: &Handle, run_id: &str) -> Result<WorkflowRun> {
    let if_ended = |workflow: &Workflow| (!workflow.is_running()).then(|| workflow.run.clone());
    session.until(|state| state.workflows.find(Some(run_id)).map(if_ended).transpose()).await?
}

pub async fn stop_all(service: &Service, session_id: &str) {
    let Some(session) = service.sessions.in_memory(session_id) else { return };
    let ids: Vec<_> = session.state().workflows.running().map(|it| it.run.id.clone()).collect();
    for stopped in join_all(ids.iter().map(|id| stop(service, &session, id))).await {
        if let Err(error) = stopped {
            tracing::warn!("can't stop a workflow of the session {session_id}: {error}");
        }
    }
}

/// Takes up the runs that a crash cut short. Their sessions were busy, so they are loaded.
pub fn recover(service: &Arc<Service>) {
    for session in service.sessions.loaded() {
        let launch = |workflow: &Workflow| Launch {
            service: service.clone(),
            session: session.clone(),
            name: workflow.run.name.clone(),
            order: WorkflowOrder { crashes: workflow.order.crashes + 1, ..workflow.order.clone() },
            env: None,
        };
        let launches: Vec<_> = session.state().workflows.running().map(launch).collect();
        for launch in launches {
            service.background.spawn(async move {
                if let Err(error) = take_up(launch).await {
                    tracing::error!("can't take up a workflow: {error}");
                }
            });
        }
    }
}

async fn take_up(launch: Launch) -> Result<()> {
    let (service, session) = (launch.service.clone(), launch.session.clone());
    let run_id = launch.order.run_id.clone();
    let obstacle = match launch.order.crashes > MAX_CRASHES {
        true => format!("this run was taken up {MAX_CRASHES} times already"),
        false => match launch.go().await {
            Ok(_) => return Ok(()),
            Err(error) => error.message,
        },
    };
    let mut edit = session.edit()?;
    let workflow = edit.workflows.find(Some(&run_id))?;
    // A client may have stopped or resumed it meanwhile.
    if workflow.is_running() && !Runs::of(&service).contains_key(&run_id) {
        let error = Some(format!("the daemon crashed, and {obstacle}"));
        let run = workflow.ended(WorkflowStatus::Interrupted, error);
        edit.emit(build!(WorkflowUpdated { run }))?;
    }
    Ok(())
}
