//! What the model is sent. It is valid wherever no call is open.

use std::collections::HashSet;
use std::sync::Arc;

use cxagent_protocol::{AssistantMessage, ToolCall, ToolFinished};
use cxagent_provider::{Image, Message, Reasoning};

use super::private::{Prefix, Section};
use super::state::Refusal;
use super::tokens;

#[derive(Default)]
pub struct Conversation {
    /// Absent until the next turn builds one.
    pub prefix: Option<Arc<Prefix>>,
    /// The sections as the model knows them: those of the prefix, as notes have changed them.
    pub known_sections: Vec<Section>,
    pub messages: Vec<Arc<Message>>,
    /// The size of the next request: the last count by a provider, plus estimates for the rest.
    pub tokens: u64,
    /// The calls of the last reply, until all of them have a result.
    pub open_calls: Vec<OpenCall>,
    /// What the user has asked for in this turn, which compaction keeps.
    pub turn_prompts: Vec<Said>,
    pub call_ids: HashSet<String>,
    pub(super) next_reasoning: Option<Reasoning>,
    pub(super) next_images: Vec<Image>,
}

pub struct OpenCall {
    pub id: String,
    name: String,
    pub has_started: bool,
    pub result: Option<Message>,
}

pub struct Said {
    /// The index of the message that holds it.
    pub index: usize,
    pub text: String,
    images: Vec<Image>,
}

impl Conversation {
    pub(super) fn set_prefix(&mut self, prefix: Prefix) {
        // Providers refuse reasoning that was made under another prefix.
        for message in &mut self.messages {
            if let Message::Assistant { reasoning, .. } = Arc::make_mut(message) {
                *reasoning = None;
            }
        }
        self.known_sections.clone_from(&prefix.sections);
        self.prefix = Some(prefix.into());
        self.estimate_afresh();
    }

    pub(super) fn tell(&mut self, section: Section) {
        self.known_sections.retain(|known| known.name != section.name);
        self.known_sections.extend(Some(section).filter(|section| !section.text.is_empty()));
    }

    pub(super) fn add_request(&mut self, text: String, images: Vec<Image>) -> Result<(), Refusal> {
        self.add_user(text.clone(), images.clone())?;
        self.turn_prompts.push(Said { index: self.messages.len() - 1, text, images });
        Ok(())
    }

    pub(super) fn add_user(&mut self, text: String, images: Vec<Image>) -> Result<(), Refusal> {
        self.require_no_open_call()?;
        self.push(Message::User { text, images });
        Ok(())
    }

    pub(super) fn add_reply(&mut self, reply: &AssistantMessage) -> Result<(), Refusal> {
        self.require_no_open_call()?;
        let calls = reply.tool_calls.clone();
        if calls.iter().any(|call| self.call_ids.contains(&call.call_id)) {
            return Err("a call id is used twice");
        }
        self.call_ids.extend(calls.iter().map(|call| call.call_id.clone()));
        self.open_calls = calls.iter().map(OpenCall::new).collect();
        let reasoning = self.next_reasoning.take();
        let text = if reply.text.trim().is_empty() { String::new() } else { reply.text.clone() };
        if !(text.is_empty() && calls.is_empty()) {
            self.push(Message::Assistant { text, calls, reasoning });
        }
        Ok(())
    }

    pub(super) fn start_call(&mut self, id: &str) -> Result<(), Refusal> {
        if std::mem::replace(&mut self.open_call(id)?.has_started, true) {
            Err("a call is started twice")
        } else {
            Ok(())
        }
    }

    pub(super) fn finish_call(&mut self, finished: &ToolFinished) -> Result<(), Refusal> {
        let images = std::mem::take(&mut self.next_images);
        let call = self.open_call(&finished.call_id)?;
        call.result = Some(Message::Tool {
            call_id: call.id.clone(),
            name: call.name.clone(),
            output: finished.output.clone(),
            is_error: finished.is_error,
            images,
        });
        // The model gets the results in call order, whichever finished first.
        if self.open_calls.iter().all(|call| call.result.is_some()) {
            let results = std::mem::take(&mut self.open_calls).into_iter();
            for result in results.filter_map(|call| call.result) {
                self.push(result);
            }
        }
        Ok(())
    }

    pub(super) fn compact(&mut self, cut: usize, opening: String) -> Result<(), Refusal> {
        self.require_no_open_call()?;
        if cut > self.messages.len() || self.separates_a_call(cut) {
            return Err("a compaction cuts in the wrong place");
        }
        let kept = self.messages.split_off(cut);
        let dropped = self.turn_prompts.iter().filter(|said| said.index < cut);
        let images = dropped.flat_map(|said| said.images.clone()).collect();
        self.messages = vec![Message::User { text: opening, images }.into()];
        let count = kept.len();
        for message in kept.into_iter() {
            self.push(Arc::unwrap_or_clone(message));
        }
        let first_kept = self.messages.len() - count;
        for said in &mut self.turn_prompts {
            said.index = said.index.checked_sub(cut).map_or(0, |offset| first_kept + offset);
        }
        self.estimate_afresh();
        Ok(())
    }

    /// Whether a cut before this message would part a call from its result.
    pub fn separates_a_call(&self, cut: usize) -> bool {
        self.messages.get(cut).is_some_and(|message| matches!(**message, Message::Tool { .. }))
    }

    pub(super) fn retract(&mut self) {
        self.messages.pop_if(|last| matches!(**last, Message::User { .. }));
        self.turn_prompts.clear();
        // The message may have held notes, so the next turn must tell everything anew.
        self.prefix = None;
        self.estimate_afresh();
    }

    pub(super) fn clear(&mut self) -> Result<(), Refusal> {
        self.require_no_open_call()?;
        *self = Self { call_ids: std::mem::take(&mut self.call_ids), ..Self::default() };
        Ok(())
    }

    pub(super) fn require_no_open_call(&self) -> Result<(), Refusal> {
        self.open_calls.is_empty().then_some(()).ok_or("a call has no result yet")
    }

    /// Strict chat templates refuse two user messages in a row, so those are merged.
    fn push(&mut self, message: Message) {
        self.tokens = self.tokens.saturating_add(tokens::of_message(&message));
        let last = self.messages.last_mut().filter(|last| matches!(***last, Message::User { .. }));
        match (last.map(Arc::make_mut), message) {
            (
                Some(Message::User { text, images }),
                Message::User { text: more, images: others },
            ) => {
                text.extend(["\n\n", &more]);
                images.extend(others);
            }
            (_, message) => self.messages.push(message.into()),
        }
    }

    fn open_call(&mut self, id: &str) -> Result<&mut OpenCall, Refusal> {
        let mut unanswered = self.open_calls.iter_mut().filter(|call| call.result.is_none());
        unanswered.find(|call| call.id == id).ok_or("no such call is open")
    }

    /// The size of the prefix alone.
    pub fn fixed_tokens(&self) -> u64 {
        let size =
            |prefix: &Prefix| tokens::of_text(&prefix.system()) + tokens::of_tools(&prefix.tools);
        self.prefix.as_deref().map_or(0, size)
    }

    fn estimate_afresh(&mut self) {
        self.tokens = self.fixed_tokens() + tokens::of_messages(&self.messages);
    }
}

impl OpenCall {
    fn new(call: &ToolCall) -> Self {
        Self { id: call.call_id.clone(), name: call.name.clone(), has_started: false, result: None }
    }
}
