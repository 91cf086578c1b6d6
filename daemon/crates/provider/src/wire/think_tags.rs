//! Takes the reasoning out of a text that begins with `<think>`, as servers without a parser for it
//! send. A tag anywhere else is part of the answer.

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
