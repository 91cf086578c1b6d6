//! The methods that start, await, cancel and continue turns.

use std::sync::Arc;

use cxagent_core::agent::schema;
use cxagent_core::session::{
    Detached, Error, PrivateEntry, Result, SessionHandle, Transaction, TurnKind, TurnRequest,
    overridden,
};
use cxagent_os::Env;
use cxagent_protocol::{
    Cancel, Cancelled, Continue, Continued, Delivery, Event, Prompt, Prompted, SessionKind,
    SessionUpdated, Settings, Wait,
};

use super::attachments::Attachments;
use super::turns::{agent_for, submit};
use super::{steering, until};
use crate::daemon::Daemon;
use crate::features::instructions::note_for_turn;
use crate::invocation::Invocation;
use crate::params;

/// This origin marks a prompt that a client sent, as opposed to a command or a script of the daemon.
pub const USER_ORIGIN: &str = "user";

pub async fn prompt(daemon: Arc<Daemon>, request: Prompt) -> Result<Prompted> {
    prompt_as(&daemon, USER_ORIGIN, request).await
}

/// Starts the turn that a slash command asks for, and returns its id.
pub async fn start_command_turn(invocation: &Invocation, text: String) -> Result<String> {
    let request = Prompt { text, ..invocation.turn.clone() };
    let prompted = prompt_as(&invocation.daemon, "command", request).await?;
    Ok(prompted.turn_id)
}

/// Sends a prompt, and waits until it is stored. `origin` tells clients who wrote the text.
pub async fn prompt_as(daemon: &Arc<Daemon>, origin: &str, request: Prompt) -> Result<Prompted> {
    let session = daemon.open_top_level(&request.session_id)?;
    // A retry gets the first reply, even if an attached file is gone by now.
    let first_reply =
        request.key.as_ref().and_then(|key| session.state().turns.keys.get(key).cloned());
    let reply = match first_reply {
        Some(reply) => reply,
        None => accept(daemon, &session, origin, request)?,
    };
    session.committed().await?;
    Ok(reply)
}

/// Checks a prompt, and then either steers the running turn with it or submits a new turn.
fn accept(
    daemon: &Arc<Daemon>,
    session: &Arc<SessionHandle>,
    origin: &str,
    prompt: Prompt,
) -> Result<Prompted> {
    let attachments = prompt.attachments.unwrap_or_default();
    let budget = prompt.budget.unwrap_or_default();
    if prompt.text.trim().is_empty() && attachments.is_empty() {
        return Err(Error::invalid("the prompt is empty; give a text or an attachment"));
    }
    params::check_budget(&budget)?;
    if let Some(check) = &prompt.until {
        until::validate(check)?;
    }
    let cwd = session.cwd();
    let overrides = params::check_settings(daemon, prompt.overrides.unwrap_or_default(), &cwd)?;
    params::check_provider(daemon, session, &overrides)?;
    let env = prompt.env.map(params::check_env).transpose()?;
    let schema_instructions =
        prompt.output_schema.as_ref().map(schema::instructions).transpose()?;
    let attachments = Attachments::read(attachments, &cwd)?;
    let mut detached = None;
    if prompt.detached == Some(true) {
        let request = TurnRequest { overrides: overrides.clone(), ..TurnRequest::default() };
        let terms = agent_for(daemon, session, request, env.clone()).terms();
        detached = Some(Detached { terms, crashes: 0 });
    }

    let mut transaction = session.transaction()?;
    // Another connection may have sent the same key while the attachments were read.
    if let Some(key) = &prompt.key
        && let Some(reply) = transaction.turns.keys.get(key)
    {
        return Ok(reply.clone());
    }
    let is_steering = prompt.delivery == Some(Delivery::Steer) && transaction.can_steer();
    if is_steering {
        let config = &daemon.core.config().config;
        let until = prompt.until.as_ref();
        steering::require_as_strict(&transaction, config, overrides.clone(), &budget, until)?;
    } else if prompt.until.is_some() {
        let settings = overridden(transaction.settings.clone(), overrides.clone());
        until::require_approver(&settings, prompt.output_schema.is_some())?;
    }
    transaction.resume_automations()?;
    // What a person has written in a script's session is theirs to find again, and to keep.
    let is_from_person = origin == USER_ORIGIN && prompt.scripted != Some(true);
    if is_from_person && transaction.kind != SessionKind::Interactive {
        let kind = Some(SessionKind::Interactive);
        transaction.emit(SessionUpdated { kind, ..Default::default() })?;
    }
    let mut message = attachments.store(&mut transaction);
    message.text = prompt.text;
    message.origin = origin.into();
    if let Some(note) = note_for_turn(&transaction.settings, &overrides) {
        message.appendix += &format!("\n\n{note}");
    }
    let reply = if is_steering {
        transaction.steer(message)?
    } else {
        if let Some(instructions) = schema_instructions {
            message.appendix += &format!("\n\n{instructions}");
        }
        let request = TurnRequest {
            kind: TurnKind::Answer(message),
            overrides,
            output_schema: prompt.output_schema,
            budget,
            until: prompt.until,
            detached,
            ..TurnRequest::default()
        };
        submit(daemon, session, &mut transaction, request, env)?
    };
    if let Some(key) = prompt.key {
        transaction.append_private(PrivateEntry::Key { key, reply: reply.clone() })?;
    }
    Ok(reply)
}

/// Submits a turn that summarises the context.
pub async fn compress(
    daemon: &Arc<Daemon>,
    session: &Arc<SessionHandle>,
    focus: Option<String>,
) -> Result<Prompted> {
    params::check_provider(daemon, session, &Settings::default())?;
    let request = TurnRequest { kind: TurnKind::Compress, focus, ..TurnRequest::default() };
    let reply = submit(daemon, session, &mut session.transaction()?, request, None)?;
    session.committed().await?;
    Ok(reply)
}

/// Continues one interrupted or failed turn, or all that are left unfinished.
pub async fn resume(daemon: Arc<Daemon>, request: Continue) -> Result<Continued> {
    let session = daemon.open_top_level(&request.session_id)?;
    let env = request.env.map(params::check_env).transpose()?;
    let mut turn_ids = Vec::new();
    {
        let mut transaction = session.transaction()?;
        let unfinished = match request.turn_id {
            Some(id) => vec![id],
            None => transaction.turns.unfinished.clone(),
        };
        for id in unfinished {
            turn_ids.push(continue_turn(&daemon, &session, &mut transaction, id, env.clone())?);
        }
    }
    if turn_ids.is_empty() {
        return Err(Error::not_found(
            "no turn of this session was interrupted, or has just failed; send a prompt instead",
        ));
    }
    let turn_id = turn_ids.remove(0);
    session.committed().await?;
    Ok(Continued { turn_id, queued: turn_ids })
}

/// Returns the id of the turn that continues another, and submits it if there is none.
fn continue_turn(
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
    let Some(remainder) = past.and_then(|past| past.remainder.clone()) else {
        if !transaction.turns.knows(&id) {
            return Err(no_such_turn(&id));
        }
        let message = format!(
            "the turn {id} was not interrupted, and left nothing to take up; send a prompt instead"
        );
        return Err(Error::invalid(message));
    };
    transaction.resume_automations()?;
    let request = TurnRequest { continues: Some(id), ..*remainder };
    let prompted = submit(daemon, session, transaction, request, env)?;
    Ok(prompted.turn_id)
}

/// Waits for a turn to end. The default is the newest turn.
pub async fn wait(daemon: Arc<Daemon>, request: Wait) -> Result<Event> {
    let session = daemon.sessions.open(&request.session_id)?;
    let newest = session.state().turns.newest.clone();
    let Some(turn_id) = request.turn_id.or(newest) else {
        return Err(Error::not_found("this session has had no turn yet"));
    };
    if !session.state().turns.knows(&turn_id) {
        return Err(no_such_turn(&turn_id));
    }
    session.ended(&turn_id).await
}

pub async fn cancel(daemon: Arc<Daemon>, request: Cancel) -> Result<Cancelled> {
    let session = daemon.sessions.open(&request.session_id)?;
    if let Some(turn_id) = &request.turn_id
        && !session.state().turns.knows(turn_id)
    {
        return Err(no_such_turn(turn_id));
    }
    let (unsent, cancelled_turn) = {
        let mut transaction = session.transaction()?;
        transaction.pause_automations()?;
        transaction.cancel(request.turn_id.as_deref())?
    };
    if let Some(turn_id) = cancelled_turn {
        session.ended(&turn_id).await?;
    }
    session.committed().await?;
    Ok(Cancelled { unsent })
}

fn no_such_turn(id: &str) -> Error {
    Error::not_found(format!("this session has no turn {id:?}"))
}
