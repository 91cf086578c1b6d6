//! Cuts generated logs after every entry, and checks what recovery makes of them.

use std::collections::BTreeMap;

use cxagent_protocol::*;
use fastrand::Rng;

use super::closing::{self, Entry};
use super::{Aside, Draft, Ending, Order, State, Task};
use crate::provider::Message;

#[test]
fn a_log_that_is_cut_anywhere_recovers_to_closed_turns_and_a_valid_conversation() {
    for seed in 0..40 {
        let entries = Log::generate(seed).entries;
        for cut in 0..=entries.len() {
            let mut log = Log::default();
            entries[..cut].iter().for_each(|entry| log.push(entry.clone()));
            let streamed = log.state.turns.running.as_ref().map(|turn| turn.streamed.clone());

            let crash = Ending::Interrupted(Interruption::Crashed);
            log.extend(closing::close_all(&log.state, &crash));

            let place = format!("seed {seed}, cut after {cut}");
            assert!(!log.state.is_busy(), "{place}");
            assert_eq!(log.unsettled(), [""; 0], "{place}");
            assert_eq!(flaw(&log.state), None, "{place}");
            assert!(closing::close_all(&log.state, &crash).is_empty(), "{place}");
            let said = format!("{:?}", log.state.conversation.messages);
            assert!(said.contains(streamed.unwrap_or_default().trim()), "{place}");
        }
    }
}

#[test]
fn while_a_call_is_open_nothing_else_may_join_the_conversation() {
    let mut log = Log::default();
    log.order();
    log.start();
    log.reply_with_calls(1);
    let turn_id = log.state.turns.newest.clone();

    for body in [AssistantMessage::default().into(), TurnEnded::default().into()] {
        assert!(log.state.apply(&build!(Event { body, turn_id: turn_id.clone() })).is_err());
    }
    for aside in [Aside::note("Hello."), Aside::Compacted { cut: 1, opening: "Hello.".into() }] {
        assert!(log.state.apply_aside(aside).is_err());
    }
}

/// What a strict server would object to.
fn flaw(state: &State) -> Option<&'static str> {
    let (mut open, mut after_user) = (Vec::new(), false);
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
        let (mut log, mut random) = (Self::default(), Rng::with_seed(seed));
        for _ in 0..60 {
            log.grow(&mut random);
        }
        log
    }

    /// Adds something that could happen next.
    fn grow(&mut self, random: &mut Rng) {
        let Some(turn) = &self.state.turns.running else {
            if self.state.turns.queue.is_empty() {
                self.order();
            }
            return self.start();
        };
        let is_streaming = !turn.streamed.is_empty();
        let calls = self.state.conversation.open_calls.iter().filter(|call| call.result.is_none());
        let calls: Vec<_> = calls.map(|call| (call.id.clone(), call.has_started)).collect();
        let ask_id = self.state.asks.open.first().map(|open| open.ask.ask_id.clone());
        match (random.u8(..12), random.choice(calls), ask_id) {
            (0, ..) => self.order(),
            (1, ..) => self.push(Entry::Aside(Aside::Steer(self.draft()))),
            (2, ..) => {
                let endings =
                    [Ending::Cancelled, Ending::Capped, Ending::Failed(TurnError::default())];
                self.extend(closing::close_running(&self.state, &random.choice(endings).unwrap()));
            }
            (3..6, _, Some(ask_id)) => self.emit(build!(AskClosed { ask_id })),
            (3, Some(_), None) => self.emit(build!(Ask { ask_id: self.name("ask") })),
            (_, Some((call_id, false)), _) => self.emit(build!(ToolStarted { call_id })),
            (_, Some((call_id, true)), _) => self.emit(build!(ToolFinished { call_id })),
            (3, None, _) => self.emit(StepRetrying::default()),
            (4, None, _) if !is_streaming => self.compact(random),
            (5, None, _) if !is_streaming => self.deliver(),
            (..9, None, _) => {
                let text = random.choice([" ", "word "]).unwrap().into();
                self.emit(build!(AssistantDelta { text }));
            }
            (_, None, _) => self.reply_with_calls(random.usize(..4)),
        }
    }

    fn order(&mut self) {
        let order = Order {
            turn_id: self.name("turn"),
            task: Task::Answer(self.draft()),
            ..Order::default()
        };
        self.push(Entry::Aside(Aside::Order(order.into())));
    }

    fn start(&mut self) {
        self.push(Entry::event(Some(&self.state.turns.queue[0].turn_id), TurnStarted::default()));
        self.deliver();
    }

    fn deliver(&mut self) {
        while let Some(draft) = self.state.turns.running.as_ref().unwrap().unsent.front() {
            self.emit(closing::message(draft));
        }
    }

    fn reply_with_calls(&mut self, count: usize) {
        let call = |index| build!(ToolCall { call_id: self.name(&format!("call {index}")) });
        let text = self.state.turns.running.as_ref().unwrap().streamed.clone();
        self.emit(build!(AssistantMessage { text, tool_calls: (0..count).map(call).collect() }));
    }

    fn compact(&mut self, random: &mut Rng) {
        let conversation = &self.state.conversation;
        let cuts =
            (0..=conversation.messages.len()).filter(|cut| !conversation.separates_a_call(*cut));
        let cut = random.choice(cuts.collect::<Vec<_>>()).unwrap();
        self.push(Entry::Aside(Aside::Compacted { cut, opening: "Summary.".into() }));
    }

    fn draft(&self) -> Draft {
        Draft { text: self.name("text"), ..Draft::default() }
    }

    fn name(&self, kind: &str) -> String {
        format!("{kind} {}", self.entries.len())
    }

    fn emit(&mut self, body: impl Into<EventBody>) {
        let turn = self.state.turns.running.as_ref().unwrap();
        self.push(Entry::event(Some(&turn.order.turn_id), body));
    }

    fn extend(&mut self, entries: Vec<Entry>) {
        entries.into_iter().for_each(|entry| self.push(entry));
    }

    fn push(&mut self, entry: Entry) {
        self.entries.push(entry.clone());
        let seq = self.state.head + 1;
        match entry {
            Entry::Event { turn_id, body } => {
                self.state.apply(&build!(Event { seq, body: *body, turn_id }))
            }
            Entry::Aside(aside) => self.state.apply_aside(aside),
        }
        .unwrap();
    }

    /// The turns, calls and asks that did not end exactly once.
    fn unsettled(&self) -> Vec<String> {
        let mut balance = BTreeMap::<String, i32>::new();
        let mut count = |id: &str, change| *balance.entry(id.into()).or_default() += change;
        for entry in &self.entries {
            match entry {
                Entry::Aside(Aside::Order(order)) => count(&order.turn_id, 1),
                Entry::Aside(_) => {}
                Entry::Event { turn_id, body } => match &**body {
                    EventBody::TurnEnded(_) => count(turn_id.as_ref().unwrap(), -1),
                    EventBody::AssistantMessage(reply) => {
                        reply.tool_calls.iter().for_each(|call| count(&call.call_id, 1));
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
