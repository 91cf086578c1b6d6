//! Reads back what was said and done in a conversation, whatever has left the model's context.

use std::collections::{HashMap, HashSet, VecDeque};

use cxagent_protocol::{Event, EventBody, ToolCall};

use super::error::Result;
use super::handle::SessionHandle;
use super::load::{self, Logged};
use super::private::PrivateEntry;
use super::state::State;

/// One message or result, as the model first got it.
pub struct Passage {
    pub seq: u64,
    pub source: Source,
    pub text: String,
}

pub enum Source {
    Prompt {
        origin: String,
        /// What the model got after the text: the attachments, for one.
        appendix: String,
    },
    Reply,
    Result(ToolCall),
    Check {
        command: String,
    },
}

impl SessionHandle {
    /// Visits the committed passages of the conversation, oldest first. What `/clear` or a rewind
    /// took away is left out. It blocks while it reads the log.
    pub fn visit_history(&self, mut visit: impl FnMut(Passage)) -> Result<()> {
        let (turns, head) = {
            let state = self.state();
            (turns_of_conversation(&state), state.head)
        };
        let mut reader = Reader { turns, ..Reader::default() };
        // A passage is passed on only when the next comes, since a prompt can be taken out again.
        let mut newest: Option<Passage> = None;
        load::visit_before(self, head + 1, |entry| {
            match entry {
                Logged::Private(PrivateEntry::Retracted | PrivateEntry::PromptRefused) => {
                    newest.take_if(|passage| matches!(passage.source, Source::Prompt { .. }));
                }
                Logged::Private(private) => reader.read_private(private),
                Logged::Event(event) => {
                    if let Some(passage) = reader.read_event(*event)
                        && let Some(older) = newest.replace(passage)
                    {
                        visit(older);
                    }
                }
            }
            Ok(())
        })?;
        if let Some(passage) = newest {
            visit(passage);
        }
        Ok(())
    }
}

fn turns_of_conversation(state: &State) -> HashSet<String> {
    let Some(first) = &state.conversation.first_turn else { return HashSet::new() };
    let turns = state.checkpoints.since(first).iter();
    turns.filter(|turn| !turn.has_rewound_conversation).map(|turn| turn.turn_id.clone()).collect()
}

#[derive(Default)]
struct Reader {
    turns: HashSet<String>,
    running_turn: String,
    /// For each turn, the appendices of the messages that have yet to join the conversation.
    appendices: HashMap<String, VecDeque<String>>,
    open_calls: HashMap<String, ToolCall>,
}

impl Reader {
    fn read_private(&mut self, entry: PrivateEntry) {
        let (turn_id, message) = match &entry {
            PrivateEntry::TurnRequested(request) => (&request.turn_id, request.message()),
            PrivateEntry::Steer(message) => (&self.running_turn, Some(message)),
            _ => return,
        };
        if let Some(message) = message
            && self.turns.contains(turn_id)
        {
            self.appendices.entry(turn_id.clone()).or_default().push_back(message.appendix.clone());
        }
    }

    fn read_event(&mut self, event: Event) -> Option<Passage> {
        let turn_id = event.turn_id?;
        if let EventBody::TurnStarted(_) = event.body {
            self.running_turn.clone_from(&turn_id);
        }
        if !self.turns.contains(&turn_id) {
            return None;
        }
        let (source, text) = match event.body {
            EventBody::UserMessage(message) => {
                let appendix = self.appendices.get_mut(&turn_id).and_then(VecDeque::pop_front);
                let appendix = appendix.unwrap_or_default();
                (Source::Prompt { origin: message.origin, appendix }, message.text)
            }
            EventBody::AssistantMessage(reply) => {
                for call in reply.tool_calls {
                    self.open_calls.insert(call.call_id.clone(), call);
                }
                if reply.text.trim().is_empty() {
                    return None;
                }
                (Source::Reply, reply.text)
            }
            EventBody::ToolFinished(result) => {
                (Source::Result(self.open_calls.remove(&result.call_id)?), result.output)
            }
            EventBody::CheckFinished(check) => {
                (Source::Check { command: check.command }, check.output)
            }
            _ => return None,
        };
        Some(Passage { seq: event.seq, source, text })
    }
}
