//! Goes on with the turns of the last daemon: those that it handed over, and the detached ones that
//! its crash ended.

use std::sync::Arc;
use std::time::Duration;

use cxagent_core::session::{Result, SessionHandle, State, TurnOutcome, TurnRequest};
use cxagent_protocol::SessionUpdated;
use futures_util::future::join_all;
use tokio::time::timeout;

use super::turns::{agent_for, run_from, submit};
use crate::daemon::Daemon;

/// A turn that crashes the daemon every time must not go on for ever.
const MAX_CRASHES: u32 = 3;
/// A key's command or a local server can take longer, and no client waits for that.
const PATIENCE: Duration = Duration::from_secs(2);
const OTHER_TERMS: &str =
    "your word to go on, as it would get other rights, another sandbox or another model server";

/// The sessions were busy, so they are loaded already. This waits a moment for the detached turns,
/// so that the client which started the daemon finds them at work.
pub async fn go_on(daemon: &Arc<Daemon>) {
    let mut decisions = Vec::new();
    for session in daemon.sessions.loaded() {
        let is_top_level = session.parent_id.is_none();
        let work = {
            let daemon = daemon.clone();
            async move {
                if let Err(error) = go_on_in(&daemon, &session).await {
                    tracing::error!("can't go on in the session {}: {error}", session.id);
                }
            }
        };
        let task = daemon.background.spawn(daemon.stopping.clone().run_until_cancelled_owned(work));
        if is_top_level {
            decisions.push(task);
        }
    }
    _ = timeout(PATIENCE, join_all(decisions)).await;
}

/// A sub-agent's turn is run by the call or the workflow that started it.
async fn go_on_in(daemon: &Arc<Daemon>, session: &Arc<SessionHandle>) -> Result<()> {
    if let Some(parent_id) = &session.parent_id {
        return end_if_forsaken(&*daemon.sessions.load(parent_id)?, session).await;
    }
    let handed_over = session.transaction()?.claim_turn();
    if let Some(turn) = handed_over {
        run_from(daemon, session, turn);
    }
    continue_detached(daemon, session).await
}

/// Ends a sub-agent's turn if the call or the workflow that it works for ends without taking it up.
async fn end_if_forsaken(parent: &SessionHandle, child: &SessionHandle) -> Result<()> {
    let is_awaited = |state: &State| {
        let mut calls = state.conversation.open_calls.iter().filter(|call| call.result.is_none());
        calls.any(|call| call.child_id.as_deref() == Some(&*child.id))
            || state.workflows.run_of(&child.id).is_some_and(|run| run.is_running())
    };
    parent.until(|state| if is_awaited(state) { None } else { Some(()) }).await?;
    let turn = child.transaction()?.claim_turn();
    if turn.is_some() {
        drop(child.transaction()?.finish(TurnOutcome::Cancelled)?);
    }
    parent.transaction()?.settle_asks_of(&child.id)
}

/// Continues the crashed turns in their order, up to the first that needs a client or a person.
async fn continue_detached(daemon: &Arc<Daemon>, session: &Arc<SessionHandle>) -> Result<()> {
    let crashed = session.transaction()?.take_crashed_turns();
    let mut newest = session.state().turns.newest.clone();
    for id in crashed {
        let remainder = session.state().turns.past.get(&id).and_then(|it| it.remainder.clone());
        let Some(mut request) = remainder.filter(|request| request.detached.is_some()) else {
            break;
        };
        let needs = what_it_needs(daemon, session, &request).await;
        let mut transaction = session.transaction()?;
        // A client may have continued, prompted, undone or closed the session meanwhile.
        let is_left = transaction.turns.past.get(&id).is_some_and(|it| it.remainder.is_some());
        if !is_left || transaction.turns.newest != newest || transaction.is_closed {
            break;
        }
        if needs.is_some() {
            transaction.emit(SessionUpdated { needs, ..SessionUpdated::default() })?;
            break;
        }
        if let Some(detached) = &mut request.detached {
            detached.crashes += 1;
        }
        request.continues = Some(id);
        newest = Some(submit(daemon, session, &mut transaction, *request, None)?.turn_id);
    }
    Ok(())
}

/// Says why a detached turn can't go on by itself, if it can't.
async fn what_it_needs(
    daemon: &Daemon,
    session: &Arc<SessionHandle>,
    request: &TurnRequest,
) -> Option<String> {
    let detached = request.detached.as_ref()?;
    if detached.crashes >= MAX_CRASHES {
        return Some(format!(
            "your word to go on, as it went on after {MAX_CRASHES} crashes already"
        ));
    }
    let agent = agent_for(daemon, session, request.clone(), None);
    if let Err(abort) = agent.check_model().await {
        return Some(format!("its model: {}", abort.into_message()));
    }
    if agent.terms() == detached.terms { None } else { Some(OTHER_TERMS.into()) }
}
