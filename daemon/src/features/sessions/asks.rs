//! Lists and answers asks.

use std::sync::Arc;

use cxagent_core::session::{Error, Result, Transaction};
use cxagent_permission::Rule;
use cxagent_protocol::{
    Answer, Ask, AskClosed, AskKind, Decision, Done, ListAsks, OpenAsk, OpenAsks, Resolution,
    SessionUpdated, Settings, Work, code,
};

use crate::daemon::Daemon;
use crate::params;
use crate::peer::Peer;

pub async fn list_asks(daemon: Arc<Daemon>, _: ListAsks) -> Result<OpenAsks> {
    let mut sessions = Vec::new();
    for session in daemon.sessions.loaded() {
        // A session that can't be stored has lost its asks.
        if !session.state().asks.open.is_empty()
            && let Ok(described) = session.describe().await
        {
            sessions.push(described);
        }
    }
    sessions.sort_by_key(|session| session.updated_at);
    let mut asks = Vec::new();
    for session in sessions {
        for ask in session.asks {
            asks.push(OpenAsk {
                session_id: session.id.clone(),
                session_name: session.name.clone(),
                ask,
            });
        }
    }
    Ok(OpenAsks { asks })
}

/// Closes an ask. The first answer wins.
pub async fn answer(daemon: Arc<Daemon>, request: Answer, peer: Arc<Peer>) -> Result<Done> {
    let client_name = peer.name.lock().clone().unwrap_or_else(|| "client".into());
    let session = daemon.sessions.open(&request.session_id)?;
    let chosen = Settings { edits: request.edits, ..Settings::default() };
    params::check_settings(&daemon, chosen, &session.cwd())?;
    close_ask(&mut session.transaction()?, request, client_name)?;
    session.committed().await?;
    Ok(Done::default())
}

fn close_ask(transaction: &mut Transaction, answer: Answer, by: String) -> Result<()> {
    let id = &answer.ask_id;
    if let Some(closed) = transaction.asks.closed.get(id) {
        let message =
            format!("the ask {id} is closed already: {}, by {}", closed.decision, closed.by);
        return Err(Error::new(code::ALREADY_ANSWERED, message));
    }
    let Some(open) = transaction.asks.find(id) else {
        let message = format!("this session has no ask {id:?}; `cxagent asks` lists them");
        return Err(Error::not_found(message));
    };
    let turn_id = open.turn_id.clone();
    let decision = resolution(&open.ask, &answer)?;
    if let Some(edited) = &answer.rule {
        check_edited_rule(&open.ask, decision, edited)?;
    }
    let approves_plan = open.ask.kind == AskKind::Plan && decision == Resolution::Allow;
    if answer.edits.is_some() && !approves_plan {
        return Err(Error::invalid("`edits` goes with the decision allow, on an ask for a plan"));
    }
    if approves_plan {
        let settings =
            Settings { work: Some(Work::Build), edits: answer.edits, ..Settings::default() };
        transaction.emit(SessionUpdated { settings, ..SessionUpdated::default() })?;
    }
    let edits = answer.edits.map(|mode| mode.to_string());
    let Answer { ask_id, reason, answers, rule, .. } = answer;
    let closed = AskClosed { ask_id, decision, by, reason, answers, rule, edits };
    transaction.emit_in(turn_id.as_deref(), closed)?;
    Ok(())
}

fn check_edited_rule(ask: &Ask, decision: Resolution, edited: &str) -> Result<()> {
    let (Some(proposed), Resolution::Always) = (&ask.rule, decision) else {
        return Err(Error::invalid(
            "`rule` goes with the decision always, on an ask that proposes a rule",
        ));
    };
    for rule in Rule::parse_list(edited).map_err(|error| Error::invalid(format!("{error:#}")))? {
        if let Some(flaw) = rule.flaw() {
            return Err(Error::invalid(flaw));
        }
        // A bare word is a rule too, so a slip such as `pytest` would be stored unnoticed.
        let is_for_this_call = ask.tool.as_deref() == Some(rule.tool())
            || proposed.contains(&format!("{}(", rule.tool()));
        if !is_for_this_call {
            return Err(Error::invalid(format!(
                "{rule} is about another tool than this call; write a rule like {proposed}"
            )));
        }
    }
    Ok(())
}

fn resolution(ask: &Ask, answer: &Answer) -> Result<Resolution> {
    let questions = ask.questions.as_ref().map_or(0, Vec::len);
    match (ask.kind, answer.decision, &answer.answers) {
        (_, Some(Decision::Deny), None) => Ok(Resolution::Deny),
        (AskKind::Permission | AskKind::Plan, Some(Decision::Allow), None) => Ok(Resolution::Allow),
        (AskKind::Plan, ..) => Err(Error::invalid(
            "this ask is for a plan; give the decision allow, or deny with a reason to send it back",
        )),
        (AskKind::Permission, Some(Decision::Always), None) => Ok(Resolution::Always),
        (AskKind::Permission, ..) => Err(Error::invalid(
            "this ask is for a permission; give a decision: allow, always or deny",
        )),
        (_, None, Some(answers)) if answers.len() == questions => Ok(Resolution::Answered),
        _ => Err(Error::invalid(format!(
            "this ask has {questions} question(s); give answers, with one list for each"
        ))),
    }
}
