//! The editor's prompts that have no reply yet. ACP answers a prompt when its turn ends.

use std::collections::HashMap;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{PromptResponse, StopReason};
use anyhow::{Result, anyhow};
use cxagent_protocol::{Outcome, TurnEnded};
use serde_json::{Value, to_value};

use super::editor::{SessionView, respond};
use crate::render;

/// The waiting prompts, by the id of their turn.
#[derive(Default)]
pub struct Pending(HashMap<String, Waiting>);

struct Waiting {
    responder: Responder,
    is_cancelled: bool,
}

impl Pending {
    pub fn add(&mut self, turn_id: String, responder: Responder) {
        self.0.insert(turn_id, Waiting { responder, is_cancelled: false });
    }

    pub fn has(&self, turn_id: &str) -> bool {
        self.0.contains_key(turn_id)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives their turns. From now on each ends as `cancelled`, whatever becomes of its turn.
    pub fn cancel(&mut self) -> Vec<String> {
        for waiting in self.0.values_mut() {
            waiting.is_cancelled = true;
        }
        self.0.keys().cloned().collect()
    }

    /// Answers the turn's prompt. An outcome that no reply can tell is shown as a warning.
    pub fn finish(&mut self, turn_id: &str, ended: &TurnEnded, view: &SessionView) {
        let reason = match ended.outcome {
            Outcome::Completed => Ok(StopReason::EndTurn),
            Outcome::Cancelled => Ok(StopReason::Cancelled),
            Outcome::Capped | Outcome::Stuck => Ok(StopReason::MaxTurnRequests),
            _ => Err(anyhow!(describe(ended))),
        };
        let waiting = self.0.remove(turn_id);
        let is_told = waiting.is_some() && !matches!(reason, Ok(StopReason::MaxTurnRequests));
        if ended.outcome != Outcome::Completed && !is_told {
            view.warn(describe(ended));
        }
        if let Some(waiting) = waiting {
            waiting.end(reason);
        }
    }

    pub fn fail(&mut self, cause: &str) {
        for (_, waiting) in self.0.drain() {
            waiting.end(Err(anyhow!("{cause}")));
        }
    }
}

impl Waiting {
    fn end(self, reason: Result<StopReason>) {
        let reason = if self.is_cancelled { Ok(StopReason::Cancelled) } else { reason };
        respond(self.responder, reason.and_then(reply));
    }
}

pub fn reply(reason: StopReason) -> Result<Value> {
    Ok(to_value(PromptResponse::new(reason))?)
}

fn describe(ended: &TurnEnded) -> String {
    let outcome = render::outcome(ended);
    match &ended.error {
        Some(error) => format!("{outcome}: {}", error.message),
        None if ended.outcome == Outcome::Interrupted => {
            format!("{outcome}. The conversation is kept; send a prompt to go on.")
        }
        None => format!("{outcome}."),
    }
}
