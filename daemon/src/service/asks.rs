//! Listing and answering asks.

use cxagent_protocol::*;

use super::{Error, Result, Service};

impl Service {
    pub async fn list_asks(&self, _: ListAsks) -> Result<OpenAsks> {
        let mut sessions = Vec::new();
        for session in self.sessions.loaded() {
            // A session that can't be stored has lost its asks.
            if !session.state().asks.open.is_empty()
                && let Ok(described) = session.describe().await
            {
                sessions.push(described);
            }
        }
        sessions.sort_by_key(|session| session.updated_at);
        let asks = sessions.into_iter().flat_map(|Session { id, name, asks, .. }| {
            asks.into_iter().map(move |ask| {
                build!(OpenAsk { session_id: id.clone(), session_name: name.clone(), ask })
            })
        });
        Ok(build!(OpenAsks { asks: asks.collect() }))
    }

    /// `by` names the client. The first answer wins.
    pub async fn answer(&self, request: Answer, by: String) -> Result<Done> {
        let session = self.sessions.open(&request.session_id)?;
        {
            let mut edit = session.edit()?;
            let id = &request.ask_id;
            if let Some(AskClosed { decision, by, .. }) = edit.asks.closed.get(id) {
                let message = format!("the ask {id} is closed already: {decision}, by {by}");
                return Err(Error::new(code::ALREADY_ANSWERED, message));
            }
            let open = edit.asks.find(id);
            let open = open.ok_or_else(|| {
                Error::not_found(format!(
                    "this session has no ask {id:?}; `cxagent asks` lists them"
                ))
            })?;
            let (turn_id, decision) = (open.turn_id.clone(), resolution(&open.ask, &request)?);
            let Answer { ask_id, reason, answers, .. } = request;
            edit.emit_in(
                turn_id.as_deref(),
                build!(AskClosed { ask_id, decision, by, reason, answers }),
            )?;
        }
        session.committed().await.map(|()| Done::default())
    }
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
