//! Submits turns to a session, and runs them one after another.

use std::sync::Arc;

use cxagent_core::agent::{AgentContext, run_turn};
use cxagent_core::session::{
    Result, SessionHandle, StartedTurn, Transaction, TurnRequest, new_short_id,
};
use cxagent_os::Env;
use cxagent_protocol::Prompted;

use super::delegation::report_delegation;
use crate::capacity;
use crate::daemon::Daemon;
use crate::features::git;

const RIGHTS_CHANGED: &str = "your word to go on, as the config's rights or sandbox have changed";

/// Starts a turn, or queues it behind the one that is running.
pub fn submit(
    daemon: &Arc<Daemon>,
    session: &Arc<SessionHandle>,
    transaction: &mut Transaction,
    mut request: TurnRequest,
    env: Option<Env>,
) -> Result<Prompted> {
    request.turn_id = new_short_id();
    submit_with_id(daemon, session, transaction, request, env)
}

/// Submits a turn whose id the caller has chosen, because it must be announced beforehand.
pub fn submit_with_id(
    daemon: &Arc<Daemon>,
    session: &Arc<SessionHandle>,
    transaction: &mut Transaction,
    request: TurnRequest,
    env: Option<Env>,
) -> Result<Prompted> {
    if transaction.turns.running.is_none() {
        capacity::admit_turn(daemon)?;
    }
    report_delegation(transaction, &daemon.core.config().config)?;
    let (reply, started) = transaction.submit(request, env)?;
    if let Some(turn) = started {
        run_from(daemon, session, turn);
    }
    Ok(reply)
}

/// The agent that a turn would be if it started now.
pub fn agent_for(
    daemon: &Daemon,
    session: &Arc<SessionHandle>,
    request: TurnRequest,
    env: Option<Env>,
) -> AgentContext {
    let request = TurnRequest { turn_id: String::new(), ..request }.into();
    let turn = StartedTurn { request, cancel: daemon.stopping.child_token(), env };
    AgentContext::new(daemon.core.clone(), session.clone(), turn)
}

/// Has a task run a turn that has started, and those that wait behind it.
pub fn run_from(daemon: &Arc<Daemon>, session: &Arc<SessionHandle>, first: StartedTurn) {
    daemon.running.send_modify(|running| *running += 1);
    tokio::spawn(run_turns(daemon.clone(), session.clone(), first));
}

/// Runs a session's turns until its queue is empty.
async fn run_turns(daemon: Arc<Daemon>, session: Arc<SessionHandle>, first: StartedTurn) {
    let mut next = Some(first);
    while let Some(turn) = next {
        let agent = Arc::new(AgentContext::new(daemon.core.clone(), session.clone(), turn));
        let work = async {
            match Box::pin(git::set_up_worktree(&daemon, &agent)).await {
                Ok(()) => run_turn(agent.clone(), daemon.build_toolset(&agent)).await,
                Err(abort) => abort.into(),
            }
        };
        let Some(outcome) = session.pause().unless_frozen(Box::pin(work)).await else {
            leave_to_next_daemon(&agent);
            break;
        };
        if session.has_uncounted_changes() {
            session.report_change_count().await;
        }
        // A client may leave as soon as it sees the turn end, so the clients are counted first.
        let should_notify = session.clients() == 0 && agent.config().notify.is_some();
        next = agent.finish(outcome);
        if should_notify && let Ok(ended) = session.ended(&agent.request.turn_id).await {
            daemon.core.notify(&session, &agent.env, &ended);
        }
    }
    daemon.core.git_statuses.renew_for(&session);
    daemon.running.send_modify(|running| *running -= 1);
}

/// The next daemon reads the config anew, so a turn whose rights have changed there ends instead.
fn leave_to_next_daemon(agent: &AgentContext) {
    if !agent.has_current_rights()
        && let Err(error) = agent.transaction().and_then(|mut it| it.interrupt(RIGHTS_CHANGED))
    {
        agent.session.abandon(&error);
    }
}
