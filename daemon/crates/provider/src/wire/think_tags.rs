//! Takes the reasoning out of a text that begins with `<think>`, as servers without a parser for it
//! send. Where the chat template has written that tag into the prompt, only the closer comes.

use super::partial_reply::PartialReply;

pub const OPENER: &str = "<think>";
pub const CLOSER: &str = "</think>";
/// A text that starts with more white space than this is passed on as it is.
const MAX_HELD_BYTES: usize = 64;

#[derive(Default)]
pub struct ThinkTags {
    place: Place,
    /// What may turn out to be the start of a tag.
    held: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    Thought,
    /// The white space between the thought and the answer.
    Gap,
    Answer,
}

impl ThinkTags {
    /// Adds a piece of content to the reply's reasoning or to its text.
    pub fn push(&mut self, piece: &str, reply: &mut PartialReply) {
        self.held.push_str(piece);
        if self.place == Place::Start {
            let start = self.held.trim_start();
            if let Some(thought) = start.strip_prefix(OPENER) {
                self.held = thought.to_owned();
                self.place = Place::Thought;
            } else if !OPENER.starts_with(start) || self.held.len() > MAX_HELD_BYTES {
                self.place = Place::Answer;
            }
        }
        if self.place == Place::Thought {
            if let Some((thought, rest)) = self.held.split_once(CLOSER) {
                reply.reasoning.push_str(thought);
                self.held = rest.to_owned();
                self.place = Place::Gap;
            } else {
                let tag = self.held.rfind('<').filter(|&at| CLOSER.starts_with(&self.held[at..]));
                let end = tag.unwrap_or(self.held.len());
                reply.reasoning.extend(self.held.drain(..end));
            }
        }
        if self.place == Place::Gap {
            self.held = self.held.trim_start().to_owned();
            if !self.held.is_empty() {
                self.place = Place::Answer;
            }
        }
        if self.place == Place::Answer {
            reply.text.push_str(&self.held);
            self.held.clear();
        }
    }

    /// Adds what was held back for a tag that never came.
    pub fn flush(&mut self, reply: &mut PartialReply) {
        let target =
            if self.place == Place::Thought { &mut reply.reasoning } else { &mut reply.text };
        target.push_str(&self.held);
        self.held.clear();
    }
}

/// Makes reasoning of what comes before a closer that has no opener, and says whether it did. A tag
/// that the answer talks about is in code or in mid-sentence, so that one stays.
pub fn take_unopened_thought(reply: &mut PartialReply) -> bool {
    let Some((thought, answer)) = reply.text.split_once(CLOSER) else { return false };
    let is_in_code = thought.matches('`').count() % 2 == 1;
    let ends_thought = thought.is_empty() || thought.ends_with(['\n', '.', '?', '!', '。']);
    if !reply.reasoning.is_empty() || thought.contains(OPENER) || is_in_code || !ends_thought {
        return false;
    }
    (reply.reasoning, reply.text) = (thought.to_owned(), answer.trim_start().to_owned());
    true
}
