//! How one request is changed after a refusal, and how that is kept for the requests after it.

use crate::error::retry::Retry;
use crate::error::{Failure, ProviderError};
use crate::facts::ModelFacts;
use crate::instance::Instance;
use crate::lessons::{self, Lesson};
use crate::message::{Message, Reasoning, Reply, Request};

pub struct Adaptation<'a> {
    instance: &'a Instance,
    request: &'a Request<'a>,
    /// A refusal can be misread, so a lesson is kept only once the changed request has worked.
    untested: Vec<Lesson>,
    /// How often this conversation's reasoning has been refused. The count is part of the producer
    /// that later replies are stored with, so what came before a refusal is never sent again.
    refusals: u32,
    has_dropped_reasoning: bool,
}

impl<'a> Adaptation<'a> {
    pub fn new(instance: &'a Instance, request: &'a Request<'a>) -> Self {
        let refusals_before = |message: &Message| -> Option<u32> {
            let Message::Assistant { reasoning: Some(reasoning), .. } = message else {
                return None;
            };
            reasoning.producer.strip_prefix(&instance.producer)?.strip_prefix(" #")?.parse().ok()
        };
        let counts = request.messages.iter().filter_map(|message| refusals_before(message));
        let refusals = counts.max().unwrap_or(0);
        Self { instance, request, untested: Vec::new(), refusals, has_dropped_reasoning: false }
    }

    /// Only reasoning that is stored with this name is sent back.
    pub fn producer(&self) -> String {
        match self.refusals {
            0 => self.instance.producer.clone(),
            count => format!("{} #{count}", self.instance.producer),
        }
    }

    pub fn facts(&self) -> ModelFacts {
        let mut facts = self.instance.facts();
        if !self.untested.is_empty() {
            let lessons = [self.instance.lessons.all(), self.untested.clone()].concat();
            lessons::apply(&lessons, &mut facts);
        }
        facts
    }

    /// Changes the request so that this error may not come again. Returns whether it could.
    pub fn adapt_to(&mut self, error: &ProviderError) -> bool {
        if error.retry == Retry::WithoutReasoning && !self.has_dropped_reasoning {
            self.has_dropped_reasoning = true;
            self.refusals += 1;
            return true;
        }
        let facts = self.facts();
        if error.kind == Failure::Overflow
            && facts.is_hosted
            && let Some(window) = Lesson::of_overflow(&error.cause)
        {
            self.instance.lessons.learn(&[window]);
        }
        if !matches!(error.kind, Failure::Rejected | Failure::Config) {
            return false;
        }
        let wanted = self.instance.config().reasoning_at(self.request.effort);
        let sent = facts.thinking.fit(wanted.as_ref());
        match Lesson::of_refusal(&error.cause, sent.as_ref()) {
            Some(lesson) if !self.untested.contains(&lesson) => {
                self.untested.push(lesson);
                self.facts() != facts
            }
            _ => false,
        }
    }

    /// Keeps what it took to get this reply.
    pub fn confirm(self, reply: &mut Reply) {
        self.instance.lessons.learn(&self.untested);
        // A reply without reasoning must carry the count too, if it is the first after a refusal.
        if self.has_dropped_reasoning || reply.reasoning.is_some() {
            reply.reasoning.get_or_insert_with(Reasoning::default).producer = self.producer();
        }
    }
}
