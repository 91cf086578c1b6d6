//! Listing and answering asks.

use std::sync::Arc;

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{
    Answer, Ask, AskClosed, AskKind, Decision, Done, ListAsks, OpenAsk, OpenAsks, Resolution,
    Session, code,
};

use crate::daemon::Daemon;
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
    let asks = sessions.into_iter().flat_map(|Session { id, name, asks, .. }| {
        asks.into_iter().map(move |ask| OpenAsk {
            session_id: id.clone(),
            session_name: name.clone(),
            ask,
        })
    });
    Ok(OpenAsks { asks: asks.collect() })
}

/// The first answer wins.
pub async fn answer(daemon: Arc<Daemon>, request: Answer, peer: Arc<Peer>) -> Result<Done> {
    let by = peer.name.lock().clone().unwrap_or_else(|| "client".into());
    let session = daemon.sessions.open(&request.session_id)?;
    {
        let mut transaction = session.transaction()?;
        let id = &request.ask_id;
        if let Some(AskClosed { decision, by, .. }) = transaction.asks.closed.get(id) {
            let message = format!("the ask {id} is closed already: {decision}, by {by}");
            return Err(Error::new(code::ALREADY_ANSWERED, message));
        }
        let open = transaction.asks.find(id);
        let open = open.ok_or_else(|| {
            Error::not_found(format!("this session has no ask {id:?}; `cxagent asks` lists them"))
        })?;
        let turn_id = open.turn_id.clone();
        let decision = resolution(&open.ask, &request)?;
        let Answer { ask_id, reason, answers, .. } = request;
        transaction
            .emit_in(turn_id.as_deref(), AskClosed { ask_id, decision, by, reason, answers })?;
    }
    session.committed().await.map(|()| Done::default())
}

fn resolution(ask: &Ask, answer: &Answer) -> Result<Resolution> {
    let questions = ask.questions.as_ref().map_or(0, Vec::len);
    match (ask.kind, answer.decision, &answer.answers) {
        (_, Some(Decision::Deny), None) => Ok(Resolution::Deny),
        (AskKind::Permission, Some(Decision::Allow), None) => Ok(Resolution::Allow),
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
