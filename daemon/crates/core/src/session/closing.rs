//! The entries that end a turn. The same pure functions serve after success, failure, cancel and a
//! crash, so every turn exercises the recovery code.

use cxagent_protocol::{
    AskClosed, AssistantMessage, CheckFinished, EventBody, Interruption, Limit, Outcome,
    Resolution, ToolFinished, TurnEnded, TurnError, UserMessage,
};
use serde_json::Value;

use super::private::{PendingMessage, PrivateEntry, TurnKind};
use super::state::State;
use super::state::asks::OpenAsk;
use super::state::turns::Turn;

const NOT_RUN: &str = include_str!("notes/not-run.md").trim_ascii_end();
pub const OUTCOME_UNKNOWN: &str = include_str!("notes/outcome-unknown.md").trim_ascii_end();
const CANCELLED: &str = include_str!("notes/cancelled.md");

#[derive(Clone, Debug)]
pub enum TurnOutcome {
    /// The value is the one that an output schema asked for.
    Completed(Option<Value>),
    Cancelled,
    Interrupted(Interruption),
    Capped(Limit),
    Stuck,
    Failed(TurnError),
}

/// An entry that has not been appended to the log yet.
#[derive(Clone, Debug)]
pub enum Entry {
    Event { turn_id: Option<String>, body: Box<EventBody> },
    Private(PrivateEntry),
}

impl Entry {
    pub fn event(turn_id: Option<&str>, body: impl Into<EventBody>) -> Self {
        Self::Event { turn_id: turn_id.map(Into::into), body: Box::new(body.into()) }
    }
}

/// Ends the running turn and the queued ones, and withdraws every ask.
pub fn close_all(state: &State, outcome: &TurnOutcome) -> Vec<Entry> {
    let mut entries = Vec::new();
    for open in &state.asks.open {
        // `close_running` withdraws the asks of the running turn.
        let is_of_running_turn = open.turn_id.as_ref().is_some_and(|id| state.turns.is_running(id));
        if !is_of_running_turn {
            entries.push(withdraw(open));
        }
    }
    entries.extend(close_turns(state, outcome));
    entries
}

/// Ends the running turn and the queued ones.
pub fn close_turns(state: &State, outcome: &TurnOutcome) -> Vec<Entry> {
    let mut entries = close_running(state, outcome);
    for request in &state.turns.queue {
        entries.push(close_queued(&request.turn_id, outcome));
    }
    entries
}

/// Ends the running turn, if there is one.
pub fn close_running(state: &State, outcome: &TurnOutcome) -> Vec<Entry> {
    let Some(turn) = &state.turns.running else { return Vec::new() };
    let id = Some(turn.request.turn_id.as_str());
    let mut entries = close_step(state);
    if !matches!(outcome, TurnOutcome::Cancelled) {
        // Only a cancel hands unsent messages back, so otherwise the next request carries them.
        for message in &turn.unsent {
            entries.push(Entry::event(id, user_message(message)));
        }
    } else if !matches!(turn.request.kind, TurnKind::Compress | TurnKind::Merge) {
        entries.push(Entry::Private(PrivateEntry::note(CANCELLED)));
    }
    let changed = state.checkpoints.changed_files();
    let stopped = stopped_check(turn).filter(|check| check.purpose.is_none());
    let ended = TurnEnded {
        text: turn.answer_so_far(),
        check: stopped.or_else(|| turn.last_check.clone()),
        usage: turn.usage,
        denials: turn.denials.clone(),
        changed_files: changed.all,
        removed_files: changed.removed,
        ..outcome.event()
    };
    entries.push(Entry::event(id, ended));
    entries
}

/// Ends a turn that never started.
pub fn close_queued(turn_id: &str, outcome: &TurnOutcome) -> Entry {
    Entry::event(Some(turn_id), outcome.event())
}

/// Keeps streamed text as a partial message, withdraws the turn's asks, and ends open calls and a
/// running check.
pub fn close_step(state: &State) -> Vec<Entry> {
    let Some(turn) = &state.turns.running else { return Vec::new() };
    let Turn { request, streamed, .. } = turn;
    let id = Some(request.turn_id.as_str());
    let asks = state.asks.open.iter().filter(|open| open.turn_id.as_deref() == id);
    let mut entries: Vec<_> = asks.map(withdraw).collect();
    if !streamed.is_empty() {
        let partial = AssistantMessage {
            text: streamed.clone(),
            partial: Some(true),
            tool_calls: Vec::new(),
            reasoning: turn.reasoning(),
        };
        entries.push(Entry::event(id, partial));
    }
    for call in state.conversation.open_calls.iter().filter(|call| call.result.is_none()) {
        let output = if call.has_started { OUTCOME_UNKNOWN } else { NOT_RUN };
        let finished = ToolFinished {
            call_id: call.id.clone(),
            output: output.into(),
            is_error: true,
            ..ToolFinished::default()
        };
        entries.push(Entry::event(id, finished));
    }
    if let Some(finished) = stopped_check(turn) {
        entries.push(Entry::event(id, finished));
    }
    entries
}

pub fn stopped_check(turn: &Turn) -> Option<CheckFinished> {
    let started = turn.running_check.as_ref()?;
    Some(CheckFinished {
        call_id: started.call_id.clone(),
        command: started.command.clone(),
        exit_code: None,
        output: "[The check was stopped before it ended.]".into(),
        stopped: Some(true),
        purpose: started.purpose,
    })
}

pub fn withdraw(open: &OpenAsk) -> Entry {
    close_ask(open, Resolution::Withdrawn, "daemon")
}

pub fn allow_by_rule(open: &OpenAsk) -> Entry {
    close_ask(open, Resolution::Allow, "rule")
}

fn close_ask(open: &OpenAsk, decision: Resolution, by: &str) -> Entry {
    let ask_id = open.ask.ask_id.clone();
    let closed = AskClosed { ask_id, decision, by: by.into(), ..AskClosed::default() };
    Entry::event(open.turn_id.as_deref(), closed)
}

/// The event that puts a pending message into the conversation.
pub fn user_message(message: &PendingMessage) -> UserMessage {
    UserMessage {
        text: message.text.clone(),
        origin: message.origin.clone(),
        attachments: message.labels.clone(),
    }
}

impl TurnOutcome {
    /// The `turn.ended` event, with only the fields that follow from the outcome.
    pub fn event(&self) -> TurnEnded {
        let ended = |outcome| TurnEnded { outcome, ..TurnEnded::default() };
        match self.clone() {
            Self::Completed(output) => TurnEnded { output, ..ended(Outcome::Completed) },
            Self::Cancelled => ended(Outcome::Cancelled),
            Self::Interrupted(reason) => {
                TurnEnded { reason: Some(reason), ..ended(Outcome::Interrupted) }
            }
            Self::Capped(limit) => TurnEnded { limit: Some(limit), ..ended(Outcome::Capped) },
            Self::Stuck => ended(Outcome::Stuck),
            Self::Failed(error) => TurnEnded { error: Some(error), ..ended(Outcome::Failed) },
        }
    }
}
