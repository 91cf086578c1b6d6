//! The entries that end a turn. The same pure functions serve after success, failure, cancel and a
//! crash, so every turn exercises the recovery code.

use cxagent_protocol::{
    AskClosed, AssistantMessage, EventBody, Interruption, Outcome, Resolution, ToolFinished,
    TurnEnded, TurnError, UserMessage,
};
use serde_json::Value;

use super::asks::OpenAsk;
use super::private::{PendingMessage, PrivateEntry, TurnKind};
use super::state::State;
use super::turns::Turn;

const NOT_RUN: &str = include_str!("notes/not-run.md").trim_ascii_end();
const OUTCOME_UNKNOWN: &str = include_str!("notes/outcome-unknown.md").trim_ascii_end();
const CANCELLED: &str = include_str!("notes/cancelled.md");

#[derive(Clone, Debug)]
pub enum TurnOutcome {
    /// With the value that an output schema asked for.
    Completed(Option<Value>),
    Cancelled,
    Interrupted(Interruption),
    Capped,
    Stuck,
    Failed(TurnError),
}

/// An entry that has no number yet.
#[derive(Clone, Debug)]
pub enum Entry {
    Event { turn_id: Option<String>, body: Box<EventBody> },
    Aside(PrivateEntry),
}

impl Entry {
    pub fn event(turn_id: Option<&str>, body: impl Into<EventBody>) -> Self {
        Self::Event { turn_id: turn_id.map(Into::into), body: Box::new(body.into()) }
    }
}

/// Ends the running turn and the queued ones, and withdraws every ask.
pub fn close_all(state: &State, ending: &TurnOutcome) -> Vec<Entry> {
    let running = state.turns.running.as_ref().map(|turn| &turn.request.turn_id);
    let of_others =
        state.asks.open.iter().filter(|open| running.is_none() || open.turn_id.as_ref() != running);
    let queued = state.turns.queue.iter().map(|request| close_queued(&request.turn_id, ending));
    of_others.map(withdraw).chain(close_running(state, ending)).chain(queued).collect()
}

pub fn close_running(state: &State, ending: &TurnOutcome) -> Vec<Entry> {
    let Some(turn) = &state.turns.running else { return Vec::new() };
    let id = Some(turn.request.turn_id.as_str());
    let mut entries = close_step(state);
    match (ending, &turn.request.kind) {
        (TurnOutcome::Cancelled, TurnKind::Compress) => {}
        (TurnOutcome::Cancelled, _) => entries.push(Entry::Aside(PrivateEntry::note(CANCELLED))),
        // Only a cancel hands unsent texts back, so otherwise the next request carries them.
        _ => entries.extend(turn.unsent.iter().map(|draft| Entry::event(id, message(draft)))),
    }
    let mut ended = ending.event();
    ended.text = if turn.streamed.is_empty() { &turn.answer } else { &turn.streamed }.clone();
    ended.usage = turn.usage;
    ended.denials.clone_from(&turn.denials);
    ended.changed_files.clone_from(&turn.changed_files);
    entries.push(Entry::event(id, ended));
    entries
}

pub fn close_queued(turn_id: &str, ending: &TurnOutcome) -> Entry {
    Entry::event(Some(turn_id), ending.event())
}

/// Keeps streamed text as a partial message, withdraws the turn's asks and answers open calls.
pub fn close_step(state: &State) -> Vec<Entry> {
    let Some(Turn { request, streamed, .. }) = &state.turns.running else { return Vec::new() };
    let id = Some(request.turn_id.as_str());
    let asks = state.asks.open.iter().filter(|open| open.turn_id.as_deref() == id);
    let mut entries: Vec<_> = asks.map(withdraw).collect();
    if !streamed.is_empty() {
        let partial = AssistantMessage {
            text: streamed.clone(),
            partial: Some(true),
            tool_calls: Vec::new(),
        };
        entries.push(Entry::event(id, partial));
    }
    for call in state.conversation.open_calls.iter().filter(|call| call.result.is_none()) {
        let output = if call.has_started { OUTCOME_UNKNOWN } else { NOT_RUN }.into();
        let finished = ToolFinished {
            call_id: call.id.clone(),
            output,
            is_error: true,
            diff: None,
            paths: None,
        };
        entries.push(Entry::event(id, finished));
    }
    entries
}

pub fn withdraw(open: &OpenAsk) -> Entry {
    let ask_id = open.ask.ask_id.clone();
    let closed = AskClosed {
        ask_id,
        decision: Resolution::Withdrawn,
        by: "daemon".into(),
        reason: None,
        answers: None,
    };
    Entry::event(open.turn_id.as_deref(), closed)
}

pub fn message(draft: &PendingMessage) -> UserMessage {
    UserMessage {
        text: draft.text.clone(),
        origin: draft.origin.clone(),
        attachments: draft.labels.clone(),
    }
}

impl TurnOutcome {
    pub fn event(&self) -> TurnEnded {
        match self.clone() {
            Self::Completed(output) => TurnEnded {
                outcome: Outcome::Completed,
                output,
                reason: None,
                text: String::new(),
                error: None,
                usage: Default::default(),
                denials: Vec::new(),
                changed_files: Vec::new(),
            },
            Self::Cancelled => TurnEnded {
                outcome: Outcome::Cancelled,
                reason: None,
                text: String::new(),
                output: None,
                error: None,
                usage: Default::default(),
                denials: Vec::new(),
                changed_files: Vec::new(),
            },
            Self::Interrupted(reason) => TurnEnded {
                outcome: Outcome::Interrupted,
                reason: Some(reason),
                text: String::new(),
                output: None,
                error: None,
                usage: Default::default(),
                denials: Vec::new(),
                changed_files: Vec::new(),
            },
            Self::Capped => TurnEnded {
                outcome: Outcome::Capped,
                reason: None,
                text: String::new(),
                output: None,
                error: None,
                usage: Default::default(),
                denials: Vec::new(),
                changed_files: Vec::new(),
            },
            Self::Stuck => TurnEnded {
                outcome: Outcome::Stuck,
                reason: None,
                text: String::new(),
                output: None,
                error: None,
                usage: Default::default(),
                denials: Vec::new(),
                changed_files: Vec::new(),
            },
            Self::Failed(error) => TurnEnded {
                outcome: Outcome::Failed,
                error: Some(error),
                reason: None,
                text: String::new(),
                output: None,
                usage: Default::default(),
                denials: Vec::new(),
                changed_files: Vec::new(),
            },
        }
    }
}
