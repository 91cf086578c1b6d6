//! Starting, awaiting, cancelling and continuing turns.

use std::sync::Arc;

use cxagent_core::agent::{AgentContext, run_turn, schema};
use cxagent_core::session::{
    Error, PendingMessage, PrivateEntry, Result, SessionHandle, StartedTurn, Transaction, TurnKind,
    TurnRequest, new_short_id,
};
use cxagent_os::Env;
use cxagent_protocol::{
    Cancel, Cancelled, Continue, Continued, Delivery, Event, Prompt, Prompted, SessionKind,
    SessionUpdated, Settings, Wait,
};

use super::attachments;
use super::settings::report_delegation;
use crate::daemon::Daemon;
use crate::invocation::Invocation;
use crate::params::check_env;
use crate::{capacity, params};

pub async fn prompt(daemon: Arc<Daemon>, request: Prompt) -> Result<Prompted> {
    prompt_as(&daemon, "user", request).await
}

/// Starts the turn that a slash command asks for, and returns its id.
pub async fn start_command_turn(invocation: &Invocation, text: String) -> Result<String> {
    let request = Prompt { text, ..invocation.turn.clone() };
    Ok(prompt_as(&invocation.daemon, "command", request).await?.turn_id)
}

/// `origin` tells clients who wrote the text.
pub async fn prompt_as(daemon: &Arc<Daemon>, origin: &str, request: Prompt) -> Result<Prompted> {
    let session = daemon.open_top_level(&request.session_id)?;
    // A retry gets the first reply, even if an attached file is gone by now.
    let known = request.key.as_ref().and_then(|key| session.state().turns.keys.get(key).cloned());
    let reply = known.map_or_else(|| accept(daemon, &session, origin, request), Ok)?;
    session.committed().await.map(|()| reply)
}

fn accept(
    daemon: &Arc<Daemon>,
    session: &Arc<SessionHandle>,
    origin: &str,
    request: Prompt,
) -> Result<Prompted> {
    let Prompt {
        text,
        delivery,
        attachments,
        overrides,
        env,
        output_schema,
        budget,
        scripted,
        key,
        ..
    } = request;
    let attachments = attachments.unwrap_or_default();
    let budget = budget.unwrap_or_default();
    if text.trim().is_empty() && attachments.is_empty() {
        return Err(Error::invalid("the prompt is empty; give a text or an attachment"));
    }
    if budget.seconds.is_some_and(|seconds| seconds < 0.0) {
        return Err(Error::invalid("budget.seconds must not be negative"));
    }
    let overrides = params::check_settings(daemon, overrides.unwrap_or_default(), &session.cwd())?;
    params::check_provider(daemon, session, &overrides)?;
    let env = env.map(check_env).transpose()?;
    let demand = output_schema.as_ref().map(schema::instructions).transpose()?;
    let attached = attachments::read(attachments, &session.cwd())?;

    let mut transaction = session.transaction()?;
    if let Some(reply) = key.as_ref().and_then(|key| transaction.turns.keys.get(key)) {
        return Ok(reply.clone());
    }
    transaction.resume_automations()?;
    // What a person has written in a script's session is theirs to find again, and to keep.
    if origin == "user" && scripted != Some(true) && transaction.kind != SessionKind::Interactive {
        transaction
            .emit(SessionUpdated { kind: Some(SessionKind::Interactive), ..Default::default() })?;
    }
    let mut draft =
        PendingMessage { text, origin: origin.into(), ..attached.store(&mut transaction) };
    let reply = if delivery == Some(Delivery::Steer) && transaction.can_steer() {
        transaction.steer(draft)?
    } else {
        draft.appendix.extend(demand.map(|demand| format!("\n\n{demand}")));
        let order = TurnRequest {
            kind: TurnKind::Answer(draft),
            overrides,
            output_schema,
            budget,
            ..TurnRequest::default()
        };
        submit(daemon, session, &mut transaction, order, env)?
    };
    if let Some(key) = key {
        transaction.append_private(PrivateEntry::Key { key, reply: reply.clone() })?;
    }
    Ok(reply)
}

/// Queues a turn that summarises the context.
pub async fn compress(daemon: &Arc<Daemon>, session: &Arc<SessionHandle>) -> Result<Prompted> {
    params::check_provider(daemon, session, &Settings::default())?;
    let order = TurnRequest { kind: TurnKind::Compress, ..TurnRequest::default() };
    let reply = submit(daemon, session, &mut session.transaction()?, order, None)?;
    session.committed().await.map(|()| reply)
}

pub async fn resume(daemon: Arc<Daemon>, request: Continue) -> Result<Continued> {
    let session = daemon.open_top_level(&request.session_id)?;
    let env = request.env.map(check_env).transpose()?;
    let mut turns = Vec::new();
    {
        let mut transaction = session.transaction()?;
        let interrupted = match request.turn_id {
            Some(id) => vec![id],
            None => transaction.turns.interrupted.clone(),
        };
        for id in interrupted {
            turns.push(take_up(&daemon, &session, &mut transaction, id, env.clone())?);
        }
    }
    if turns.is_empty() {
        return Err(Error::not_found("no turn of this session was interrupted"));
    }
    let turn_id = turns.remove(0);
    session.committed().await.map(|()| Continued { turn_id, queued: turns })
}

/// Gives the turn that continues an interrupted one, and submits it if there is none yet.
fn take_up(
    daemon: &Arc<Daemon>,
    session: &Arc<SessionHandle>,
    transaction: &mut Transaction,
    id: String,
    env: Option<Env>,
) -> Result<String> {
    let past = transaction.turns.past.get(&id);
    if let Some(turn_id) = past.and_then(|past| past.continued_as.clone()) {
        return Ok(turn_id);
    }
    let Some(rest) = past.and_then(|past| past.remainder.clone()) else {
        if !transaction.turns.knows(&id) {
            return Err(no_such_turn(&id));
        }
        let message = format!("the turn {id} was not interrupted; send a prompt instead");
        return Err(Error::invalid(message));
    };
    transaction.resume_automations()?;
    let order = TurnRequest { continues: Some(id), ..*rest };
    Ok(submit(daemon, session, transaction, order, env)?.turn_id)
}

pub async fn wait(daemon: Arc<Daemon>, request: Wait) -> Result<Event> {
    let session = daemon.sessions.open(&request.session_id)?;
    let turn_id = request.turn_id.or_else(|| session.state().turns.newest.clone());
    let turn_id = turn_id.ok_or_else(|| Error::not_found("this session has had no turn yet"))?;
    if !session.state().turns.knows(&turn_id) {
        return Err(no_such_turn(&turn_id));
    }
    session.ended(&turn_id).await
}

pub async fn cancel(daemon: Arc<Daemon>, request: Cancel) -> Result<Cancelled> {
    let session = daemon.sessions.open(&request.session_id)?;
    let only = request.turn_id.as_deref();
    if let Some(unknown) = only.filter(|id| !session.state().turns.knows(id)) {
        return Err(no_such_turn(unknown));
    }
    let (unsent, ending) = {
        let mut transaction = session.transaction()?;
        transaction.pause_automations()?;
        transaction.cancel(only)?
    };
    if let Some(turn_id) = ending {
        session.ended(&turn_id).await?;
    }
    session.committed().await.map(|()| Cancelled { unsent })
}

pub fn submit(
    daemon: &Arc<Daemon>,
    session: &Arc<SessionHandle>,
    transaction: &mut Transaction,
    order: TurnRequest,
    env: Option<Env>,
) -> Result<Prompted> {
    submit_with_id(
        daemon,
        session,
        transaction,
        TurnRequest { turn_id: new_short_id(), ..order },
        env,
    )
}

/// For a turn whose id must be announced before it starts.
pub fn submit_with_id(
    daemon: &Arc<Daemon>,
    session: &Arc<SessionHandle>,
    transaction: &mut Transaction,
    order: TurnRequest,
    env: Option<Env>,
) -> Result<Prompted> {
    if transaction.turns.running.is_none() {
        capacity::admit_turn(daemon)?;
    }
    report_delegation(transaction, &daemon.core.config().config)?;
    let (reply, run) = transaction.submit(order, env)?;
    if let Some(run) = run {
        daemon.running.send_modify(|running| *running += 1);
        tokio::spawn(supervise(daemon.clone(), session.clone(), run));
    }
    Ok(reply)
}

/// Runs a session's turns until its queue is empty.
async fn supervise(daemon: Arc<Daemon>, session: Arc<SessionHandle>, first: StartedTurn) {
    let mut next = Some(first);
    while let Some(run) = next {
        let agent = Arc::new(AgentContext::new(daemon.core.clone(), session.clone(), run));
        let ending = run_turn(agent.clone(), daemon.build_toolset(&agent)).await;
        let is_unwatched = session.clients() == 0 && agent.config().notify.is_some();
        next = agent.finish(ending);
        let has_ended = session.state().turns.past.contains_key(&agent.request.turn_id);
        if is_unwatched
            && has_ended
            && let Ok(ended) = session.ended(&agent.request.turn_id).await
        {
            daemon.core.notify(&session, &agent.env, &ended);
        }
    }
    daemon.running.send_modify(|running| *running -= 1);
}

fn no_such_turn(id: &str) -> Error {
    Error::not_found(format!("this session has no turn {id:?}"))
}
