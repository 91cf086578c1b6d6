//! Goes on with the turns of the last daemon: those that it handed over, and the detached ones that
//! its crash ended.

use std::sync::Arc;

use cxagent_core::session::{Result, SessionHandle, State, TurnOutcome, TurnRequest};
use cxagent_protocol::SessionUpdated;

use super::turns::{agent_for, run_from, submit};
use crate::daemon::Daemon;

/// A turn that crashes the daemon every time must not go on for ever.
const MAX_CRASHES: u32 = 3;
const OTHER_TERMS: &str =
    "your word to go on, as it would get other rights, another sandbox or another model server";

/// The sessions were busy, so they are loaded already.
pub fn go_on(daemon: &Arc<Daemon>) {
    for session in daemon.sessions.loaded() {
        let work = go_on_in(daemon.clone(), session.clone());
        let work = daemon.stopping.clone().run_until_cancelled_owned(work);
        if let Err(error) = run_handed_over(daemon, &session) {
            tracing::error!("can't go on in the session {}: {error}", session.id);
            continue;
        }
        daemon.background.spawn(async move {
            if let Some(Err(error)) = work.await {
                tracing::error!("can't go on in the session {}: {error}", session.id);
            }
        });
    }
}

/// A sub-agent's turn is run by the call or the workflow that started it.
fn run_handed_over(daemon: &Arc<Daemon>, session: &Arc<SessionHandle>) -> Result<()> {
    if session.parent_id.is_none()
        && let Some(turn) = session.transaction()?.claim_turn()
    {
        run_from(daemon, session, turn);
    }
    Ok(())
}

async fn go_on_in(daemon: Arc<Daemon>, session: Arc<SessionHandle>) -> Result<()> {
    match &session.parent_id {
        Some(parent_id) => end_if_forsaken(&*daemon.sessions.load(parent_id)?, &session).await,
        None => continue_detached(&daemon, &session).await,
    }
}

/// Ends a sub-agent's turn if the call or the workflow that it works for ends without taking it up.
async fn end_if_forsaken(parent: &SessionHandle, child: &SessionHandle) -> Result<()> {
    let is_awaited = |state: &State| {
        let mut calls = state.conversation.open_calls.iter().filter(|call| call.result.is_none());
        calls.any(|call| call.child_id.as_deref() == Some(&child.id))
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
