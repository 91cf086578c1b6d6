//! Cuts generated logs after every entry, and checks what recovery makes of them.

use std::collections::BTreeMap;

use cxagent_protocol::{
    Ask, AskClosed, AssistantDelta, AssistantMessage, Event, EventBody, Interruption, StepRetrying,
    ToolCall, ToolFinished, ToolStarted, TurnEnded, TurnError, TurnStarted,
};
use cxagent_provider::Message;
use fastrand::Rng;
use serde_json::json;

use super::closing;
use super::closing::{Entry, TurnOutcome};
use super::private::{PendingMessage, PrivateEntry, TurnKind, TurnRequest};
use super::state::State;

#[test]
fn a_log_that_is_cut_anywhere_recovers_to_closed_turns_and_a_valid_conversation() {
    for seed in 0..40 {
        let entries = Log::generate(seed).entries;
        for cut in 0..=entries.len() {
            let mut log = Log::default();
            for entry in &entries[..cut] {
                log.push(entry.clone());
            }
            let streamed = log.state.turns.running.as_ref().map(|turn| turn.streamed.clone());

            let crash = TurnOutcome::Interrupted(Interruption::Crashed);
            log.extend(closing::close_all(&log.state, &crash));

            let place = format!("seed {seed}, cut after {cut}");
            assert!(!log.state.is_busy(), "{place}");
            assert_eq!(log.unsettled(), [""; 0], "{place}");
            assert_eq!(flaw(&log.state), None, "{place}");
            assert!(closing::close_all(&log.state, &crash).is_empty(), "{place}");
            let messages = format!("{:?}", log.state.conversation.messages);
            assert!(messages.contains(streamed.unwrap_or_default().trim()), "{place}");
        }
    }
}

#[test]
fn while_a_call_is_open_nothing_else_may_join_the_conversation() {
    let mut log = Log::default();
    log.request_turn();
    log.start();
    log.reply_with_calls(1);
    let turn_id = log.state.turns.newest.clone();

    for body in [AssistantMessage::default().into(), TurnEnded::default().into()] {
        assert!(
            log.state
                .apply(&Event { body, turn_id: turn_id.clone(), ..Default::default() })
                .is_err()
        );
    }
    for private in
        [PrivateEntry::note("Hello."), PrivateEntry::Compacted { cut: 1, opening: "Hello.".into() }]
    {
        assert!(log.state.apply_private(private).is_err());
    }
}

#[test]
fn entries_keep_the_names_under_which_they_are_stored() {
    for stored in [
        json!({"told": {"name": "a", "text": "b"}}),
        json!({"saw": {"path": "/a", "stamp": "b"}}),
        json!({"skill": {"callId": "a", "load": {"skill": "b", "address": "c", "stamp": "d"}}}),
        json!({"recalled": {"prefix": null, "told": [], "messages": [], "stamps": {"/a": "b"}}}),
        json!({"order": {"turnId": "a", "task": "compress", "overrides": {}, "outputSchema": null,
            "budget": {}, "continues": null}}),
        json!({"workflow": {"runId": "a", "args": null, "overrides": {}, "handsOver": true,
            "generation": 0, "crashes": 0}}),
    ] {
        let entry: PrivateEntry = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::to_value(entry).unwrap(), stored);
    }
}

/// What a strict server would object to.
fn flaw(state: &State) -> Option<&'static str> {
    let mut open = Vec::new();
    let mut after_user = false;
    for message in &state.conversation.messages {
        match &**message {
            Message::Tool { call_id, .. } if open.pop() != Some(call_id) => {
                return Some("a stray result");
            }
            Message::Tool { .. } => {}
            _ if !open.is_empty() => return Some("a call without a result"),
            Message::User { .. } if after_user => return Some("two user messages in a row"),
            Message::User { .. } => {}
            Message::Assistant { text, calls, .. }
                if text.trim().is_empty() && calls.is_empty() =>
            {
                return Some("an empty message");
            }
            Message::Assistant { calls, .. } => {
                open.extend(calls.iter().rev().map(|call| &call.call_id))
            }
        }
        after_user = matches!(**message, Message::User { .. });
    }
    open.first().map(|_| "a call without a result")
}

#[derive(Default)]
struct Log {
    state: State,
    entries: Vec<Entry>,
}

impl Log {
    fn generate(seed: u64) -> Self {
        let mut log = Self::default();
        let mut random = Rng::with_seed(seed);
        for _ in 0..60 {
            log.grow(&mut random);
        }
        log
    }

    /// Adds something that could happen next.
    fn grow(&mut self, random: &mut Rng) {
        let Some(turn) = &self.state.turns.running else {
            if self.state.turns.queue.is_empty() {
                self.request_turn();
            }
            return self.start();
        };
        let is_streaming = !turn.streamed.is_empty();
        let calls = self.state.conversation.open_calls.iter().filter(|call| call.result.is_none());
        let calls: Vec<_> = calls.map(|call| (call.id.clone(), call.has_started)).collect();
        let ask_id = self.state.asks.open.first().map(|open| open.ask.ask_id.clone());
        match (random.u8(..12), random.choice(calls), ask_id) {
            (0, ..) => self.request_turn(),
            (1, ..) => self.push(Entry::Private(PrivateEntry::Steer(self.new_message()))),
            (2, ..) => {
                let outcomes = [
                    TurnOutcome::Cancelled,
                    TurnOutcome::Capped(Default::default()),
                    TurnOutcome::Failed(TurnError::default()),
                ];
                self.extend(closing::close_running(&self.state, &random.choice(outcomes).unwrap()));
            }
            (3..6, _, Some(ask_id)) => self.emit(AskClosed { ask_id, ..Default::default() }),
            (3, Some(_), None) => self.emit(Ask { ask_id: self.name("ask"), ..Default::default() }),
            (_, Some((call_id, false)), _) => {
                self.emit(ToolStarted { call_id, ..Default::default() })
            }
            (_, Some((call_id, true)), _) => {
                self.emit(ToolFinished { call_id, ..Default::default() })
            }
            (3, None, _) => self.emit(StepRetrying::default()),
            (4, None, _) if !is_streaming => self.compact(random),
            (5, None, _) if !is_streaming => self.deliver(),
            (..9, None, _) => {
                let text = random.choice([" ", "word "]).unwrap().into();
                self.emit(AssistantDelta { text });
            }
            (_, None, _) => self.reply_with_calls(random.usize(..4)),
        }
    }

    fn request_turn(&mut self) {
        let request = TurnRequest {
            turn_id: self.name("turn"),
            kind: TurnKind::Answer(self.new_message()),
            ..TurnRequest::default()
        };
        self.push(Entry::Private(PrivateEntry::TurnRequested(request.into())));
    }

    fn start(&mut self) {
        self.push(Entry::event(Some(&self.state.turns.queue[0].turn_id), TurnStarted::default()));
        self.deliver();
    }

    fn deliver(&mut self) {
        while let Some(message) = self.state.turns.running.as_ref().unwrap().unsent.front() {
            self.emit(closing::user_message(message));
        }
    }

    fn reply_with_calls(&mut self, count: usize) {
        let call =
            |index| ToolCall { call_id: self.name(&format!("call {index}")), ..Default::default() };
        let text = self.state.turns.running.as_ref().unwrap().streamed.clone();
        self.emit(AssistantMessage {
            text,
            tool_calls: (0..count).map(call).collect(),
            ..Default::default()
        });
    }

    fn compact(&mut self, random: &mut Rng) {
        let conversation = &self.state.conversation;
        let cuts =
            (0..=conversation.messages.len()).filter(|cut| !conversation.separates_a_call(*cut));
        let cut = random.choice(cuts.collect::<Vec<_>>()).unwrap();
        self.push(Entry::Private(PrivateEntry::Compacted { cut, opening: "Summary.".into() }));
    }

    fn new_message(&self) -> PendingMessage {
        PendingMessage { text: self.name("text"), ..PendingMessage::default() }
    }

    fn name(&self, kind: &str) -> String {
        format!("{kind} {}", self.entries.len())
    }

    fn emit(&mut self, body: impl Into<EventBody>) {
        let turn = self.state.turns.running.as_ref().unwrap();
        self.push(Entry::event(Some(&turn.request.turn_id), body));
    }

    fn extend(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            self.push(entry);
        }
    }

    fn push(&mut self, entry: Entry) {
        self.entries.push(entry.clone());
        let seq = self.state.head + 1;
        match entry {
            Entry::Event { turn_id, body } => {
                self.state.apply(&Event { seq, body: *body, turn_id, ..Default::default() })
            }
            Entry::Private(private) => self.state.apply_private(private),
        }
        .unwrap();
    }

    /// The turns, calls and asks that did not end exactly once.
    fn unsettled(&self) -> Vec<String> {
        let mut balance = BTreeMap::<String, i32>::new();
        let mut count = |id: &str, change| *balance.entry(id.into()).or_default() += change;
        for entry in &self.entries {
            match entry {
                Entry::Private(PrivateEntry::TurnRequested(request)) => count(&request.turn_id, 1),
                Entry::Private(_) => {}
                Entry::Event { turn_id, body } => match &**body {
                    EventBody::TurnEnded(_) => count(turn_id.as_ref().unwrap(), -1),
                    EventBody::AssistantMessage(reply) => {
                        for call in &reply.tool_calls {
                            count(&call.call_id, 1);
                        }
                    }
                    EventBody::ToolFinished(finished) => count(&finished.call_id, -1),
                    EventBody::Ask(ask) => count(&ask.ask_id, 1),
                    EventBody::AskClosed(closed) => count(&closed.ask_id, -1),
                    _ => {}
                },
            }
        }
        balance.into_iter().filter(|(_, open)| *open != 0).map(|(id, _)| id).collect()
    }
}
