//! Lists and answers asks.

use std::sync::Arc;

use cxagent_core::session::{Amendment, Error, Proposal, Result, State, Transaction};
use cxagent_permission::Rule;
use cxagent_protocol::{
    Answer, Ask, AskClosed, AskDetail, AskKind, AttachedClient, Decision, Done, GetAsk, ListAsks,
    OpenAsk, OpenAsks, Resolution, SessionUpdated, Settings, Work, code,
};

use crate::daemon::Daemon;
use crate::features::files::file::MAX_LOADED_BYTES;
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

pub async fn get_ask(daemon: Arc<Daemon>, request: GetAsk) -> Result<AskDetail> {
    let session = daemon.sessions.open(&request.session_id)?;
    let detail = {
        let transaction = session.transaction()?;
        let (ask, _) = find_open(&transaction, &request.ask_id)?;
        let proposal = transaction.proposal(&request.ask_id);
        AskDetail {
            ask: ask.clone(),
            before: proposal.map(|proposal| proposal.before.clone()),
            after: proposal.map(|proposal| proposal.after.clone()),
        }
    };
    session.committed().await?;
    Ok(detail)
}

/// Closes an ask. The first answer wins.
pub async fn answer(daemon: Arc<Daemon>, request: Answer, peer: Arc<Peer>) -> Result<Done> {
    let session = daemon.sessions.open(&request.session_id)?;
    let chosen = Settings { edits: request.edits, ..Settings::default() };
    params::check_settings(&daemon, chosen, &session.cwd())?;
    close_ask(&mut session.transaction()?, request, peer.client.describe())?;
    session.committed().await?;
    Ok(Done::default())
}

/// Gives an open ask, and the turn that it belongs to.
fn find_open<'a>(state: &'a State, id: &str) -> Result<(&'a Ask, Option<String>)> {
    if let Some(closed) = state.asks.closed.get(id) {
        let message = format!(
            "the ask {id} is closed already: {}, by {}",
            closed.decision,
            closed.answerer()
        );
        return Err(Error::new(code::ALREADY_ANSWERED, message));
    }
    let Some(open) = state.asks.find(id) else {
        let message = format!("this session has no ask {id:?}; `cxagent asks` lists them");
        return Err(Error::not_found(message));
    };
    Ok((&open.ask, open.turn_id.clone()))
}

fn close_ask(transaction: &mut Transaction, answer: Answer, client: AttachedClient) -> Result<()> {
    let (ask, turn_id) = find_open(transaction, &answer.ask_id)?;
    let decision = resolution(ask, &answer)?;
    if let Some(edited) = &answer.rule {
        check_edited_rule(ask, decision, edited)?;
    }
    let approves_plan = ask.kind == AskKind::Plan && decision == Resolution::Allow;
    if answer.edits.is_some() && !approves_plan {
        return Err(Error::invalid("`edits` goes with the decision allow, on an ask for a plan"));
    }
    let mut amended = None;
    if let Some(content) = &answer.content {
        let proposal = check_content(transaction.proposal(&answer.ask_id), decision, content)?;
        amended = if *content == proposal.after { None } else { Some(true) };
        if amended.is_some() || answer.reason.is_some() {
            let reason = answer.reason.clone();
            proposal.amendment.get_or_init(|| Amendment { content: content.clone(), reason });
        }
    }
    if approves_plan {
        let settings =
            Settings { work: Some(Work::Build), edits: answer.edits, ..Settings::default() };
        transaction.emit(SessionUpdated { settings, ..SessionUpdated::default() })?;
    }
    let edits = answer.edits.map(|mode| mode.to_string());
    let Answer { ask_id, reason, answers, rule, .. } = answer;
    let AttachedClient { name: by, label: by_label, .. } = client;
    let closed =
        AskClosed { ask_id, decision, by, by_label, reason, answers, rule, edits, amended };
    transaction.emit_in(turn_id.as_deref(), closed)?;
    Ok(())
}

fn check_content<'a>(
    proposal: Option<&'a Proposal>,
    decision: Resolution,
    content: &str,
) -> Result<&'a Proposal> {
    if content.len() > MAX_LOADED_BYTES {
        return Err(Error::new(code::OVER_LIMIT, "`content` is over the limit of 10 MiB"));
    }
    match proposal {
        Some(proposal) if decision == Resolution::Allow => Ok(proposal),
        _ => Err(Error::invalid(
            "`content` goes with the decision allow, on an ask for which ask/get gives `after`",
        )),
    }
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
