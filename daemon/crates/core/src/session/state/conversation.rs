//! What the model is sent. It is valid wherever no call is open.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cxagent_protocol::{AssistantMessage, ToolCall, ToolFinished, ToolStarted};
use cxagent_provider::{Image, Message, Reasoning};

use crate::session::error::InvalidEntry;
use crate::session::private::{Prefix, Section};
use crate::session::{messages, tokens};

#[derive(Default)]
pub struct Conversation {
    /// The prefix is absent until the next turn builds one.
    pub prefix: Option<Arc<Prefix>>,
    /// The sections as the model knows them: those of the prefix, as notes have changed them.
    pub known_sections: Vec<Section>,
    pub messages: Vec<Arc<Message>>,
    /// The size of the next request: the last count by a provider, plus estimates for the rest.
    pub tokens: u64,
    /// The calls of the last reply, until all of them have a result.
    pub open_calls: Vec<OpenCall>,
    /// What the user has asked for in this turn, which compaction keeps.
    pub turn_prompts: Vec<TurnPrompt>,
    /// Every call id that the session has used.
    pub call_ids: HashSet<String>,
    /// The `seq` of each call's `tool.finished`.
    result_seqs: HashMap<String, u64>,
    /// The calls whose results have lost their output.
    pub dropped_calls: Vec<String>,
    /// The turn with which the conversation began: the session's first, or the first after `/clear`.
    pub first_turn: Option<String>,
    /// Whether a compaction or a dropping of output has taken something out.
    pub is_shortened: bool,
    /// The reasoning that the next reply will carry.
    pub(super) next_reasoning: Option<Reasoning>,
    /// The images that the next tool result will carry.
    pub(super) next_images: Vec<Image>,
}

pub struct OpenCall {
    pub id: String,
    name: String,
    pub has_started: bool,
    /// The sub-agent that works on it.
    pub child_id: Option<String>,
    pub result: Option<Message>,
}

/// A message of the user's in the current turn.
pub struct TurnPrompt {
    /// The index of the message that holds it.
    pub index: usize,
    pub text: String,
    images: Vec<Image>,
}

impl Conversation {
    /// The messages in a form that can be sent now: a call that is under way has `stand_in` as
    /// its result.
    pub fn snapshot(&self, stand_in: &str) -> Vec<Arc<Message>> {
        let mut messages = self.messages.clone();
        for call in &self.open_calls {
            let result = call.result.clone().unwrap_or_else(|| Message::Tool {
                call_id: call.id.clone(),
                name: call.name.clone(),
                output: stand_in.into(),
                is_error: false,
                images: Vec::new(),
            });
            messages.push(result.into());
        }
        messages
    }

    pub(super) fn set_prefix(&mut self, prefix: Prefix) {
        messages::drop_stale_reasoning(&mut self.messages);
        self.known_sections.clone_from(&prefix.sections);
        self.prefix = Some(prefix.into());
        self.estimate_tokens();
    }

    pub(super) fn update_section(&mut self, section: Section) {
        self.known_sections.retain(|known| known.name != section.name);
        if !section.text.is_empty() {
            self.known_sections.push(section);
        }
    }

    pub(super) fn add_prompt(
        &mut self,
        text: String,
        images: Vec<Image>,
    ) -> Result<(), InvalidEntry> {
        self.add_user(text.clone(), images.clone())?;
        self.turn_prompts.push(TurnPrompt { index: self.messages.len() - 1, text, images });
        Ok(())
    }

    pub(super) fn add_user(
        &mut self,
        text: String,
        images: Vec<Image>,
    ) -> Result<(), InvalidEntry> {
        self.require_no_open_call()?;
        self.push(Message::User { text, images });
        Ok(())
    }

    pub(super) fn add_reply(&mut self, reply: &AssistantMessage) -> Result<(), InvalidEntry> {
        self.require_no_open_call()?;
        let calls = reply.tool_calls.clone();
        if calls.iter().any(|call| self.call_ids.contains(&call.call_id)) {
            return Err(InvalidEntry("a call id is used twice"));
        }
        self.call_ids.extend(calls.iter().map(|call| call.call_id.clone()));
        self.open_calls = calls.iter().map(OpenCall::new).collect();
        let reasoning = self.next_reasoning.take();
        let text = if reply.text.trim().is_empty() { String::new() } else { reply.text.clone() };
        if !text.is_empty() || !calls.is_empty() {
            self.push(Message::Assistant { text, calls, reasoning });
        }
        Ok(())
    }

    pub(super) fn start_call(&mut self, started: &ToolStarted) -> Result<(), InvalidEntry> {
        let call = self.open_call(&started.call_id)?;
        if call.has_started {
            return Err(InvalidEntry("a call is started twice"));
        }
        call.has_started = true;
        call.child_id.clone_from(&started.child_id);
        Ok(())
    }

    pub(super) fn finish_call(
        &mut self,
        finished: &ToolFinished,
        seq: u64,
    ) -> Result<(), InvalidEntry> {
        let images = std::mem::take(&mut self.next_images);
        let call = self.open_call(&finished.call_id)?;
        call.result = Some(Message::Tool {
            call_id: call.id.clone(),
            name: call.name.clone(),
            output: finished.output.clone(),
            is_error: finished.is_error,
            images,
        });
        self.result_seqs.insert(finished.call_id.clone(), seq);
        // The model gets the results in call order, whichever finished first.
        if self.open_calls.iter().all(|call| call.result.is_some()) {
            let results = std::mem::take(&mut self.open_calls).into_iter();
            for result in results.filter_map(|call| call.result) {
                self.push(result);
            }
        }
        Ok(())
    }

    /// Replaces the messages before `cut` with `opening`.
    pub(super) fn compact(&mut self, cut: usize, opening: String) -> Result<(), InvalidEntry> {
        self.require_no_open_call()?;
        if cut > self.messages.len() || self.separates_a_call(cut) {
            return Err(InvalidEntry("a compaction cuts in the wrong place"));
        }
        let kept = self.messages.split_off(cut);
        let dropped = self.turn_prompts.iter().filter(|prompt| prompt.index < cut);
        let images = dropped.flat_map(|prompt| prompt.images.clone()).collect();
        self.messages = vec![Message::User { text: opening, images }.into()];
        let kept_count = kept.len();
        for message in kept {
            self.push(Arc::unwrap_or_clone(message));
        }
        // The first kept message may have been merged into the opening.
        let first_kept = self.messages.len() - kept_count;
        for prompt in &mut self.turn_prompts {
            prompt.index = if prompt.index < cut { 0 } else { first_kept + prompt.index - cut };
        }
        self.is_shortened = true;
        self.estimate_tokens();
        Ok(())
    }

    /// Replaces the output of these calls with the place in the log that has it.
    pub(super) fn drop_output(&mut self, call_ids: &[String]) {
        self.dropped_calls.extend_from_slice(call_ids);
        let dropped: HashSet<_> = call_ids.iter().collect();
        for message in &mut self.messages {
            if let Message::Tool { call_id, output, images, .. } = Arc::make_mut(message)
                && dropped.contains(call_id)
                && let Some(seq) = self.result_seqs.get(call_id)
            {
                *output = format!("[Dropped to make room. To see it again, recall seq {seq}.]");
                images.clear();
            }
        }
        self.is_shortened = true;
        self.estimate_tokens();
    }

    pub(super) fn drop_images(&mut self, positions: &[usize], note: &str) {
        messages::drop_images(&mut self.messages, positions, note);
        // A compaction would bring the images of this turn's prompts back.
        let kept: Vec<_> = messages::images(&self.messages).collect();
        for prompt in &mut self.turn_prompts {
            prompt.images.retain(|image| kept.contains(&image));
        }
        self.estimate_tokens();
    }

    /// Whether a cut before this message would separate a call from its result.
    pub fn separates_a_call(&self, cut: usize) -> bool {
        self.messages.get(cut).is_some_and(|message| matches!(**message, Message::Tool { .. }))
    }

    /// Takes the user's last message out.
    pub(super) fn retract(&mut self) {
        self.messages.pop_if(|last| matches!(**last, Message::User { .. }));
        self.turn_prompts.clear();
        // The message may have held notes, so the next turn must tell everything anew.
        self.prefix = None;
        self.estimate_tokens();
    }

    /// Takes the newest prompt out of the last message, into which other texts may have been merged.
    pub(super) fn take_out_prompt(&mut self) {
        let Some(prompt) = self.turn_prompts.pop() else { return };
        if let Some(Message::User { text, images }) = self.messages.last_mut().map(Arc::make_mut) {
            if let Some((before, after)) = text.rsplit_once(&prompt.text) {
                *text = format!("{}{after}", before.strip_suffix("\n\n").unwrap_or(before));
            }
            images.truncate(images.len().saturating_sub(prompt.images.len()));
            if text.trim().is_empty() && images.is_empty() {
                self.messages.pop();
            }
        }
        self.estimate_tokens();
    }

    pub(super) fn clear(&mut self) -> Result<(), InvalidEntry> {
        self.require_no_open_call()?;
        let Self { call_ids, result_seqs, .. } = std::mem::take(self);
        *self = Self { call_ids, result_seqs, ..Self::default() };
        Ok(())
    }

    pub(super) fn require_no_open_call(&self) -> Result<(), InvalidEntry> {
        if self.open_calls.is_empty() {
            Ok(())
        } else {
            Err(InvalidEntry("a call has no result yet"))
        }
    }

    /// Strict chat templates refuse two user messages in a row, so those are merged.
    fn push(&mut self, message: Message) {
        self.tokens = self.tokens.saturating_add(tokens::of_message(&message));
        if let Message::User { text: new_text, images: new_images } = &message
            && let Some(last) = self.messages.last_mut()
            && matches!(**last, Message::User { .. })
            && let Message::User { text, images } = Arc::make_mut(last)
        {
            text.push_str("\n\n");
            text.push_str(new_text);
            images.extend_from_slice(new_images);
        } else {
            self.messages.push(message.into());
        }
    }

    fn open_call(&mut self, id: &str) -> Result<&mut OpenCall, InvalidEntry> {
        let mut unanswered = self.open_calls.iter_mut().filter(|call| call.result.is_none());
        unanswered.find(|call| call.id == id).ok_or(InvalidEntry("no such call is open"))
    }

    /// The size of the prefix alone.
    pub fn fixed_tokens(&self) -> u64 {
        let Some(prefix) = &self.prefix else { return 0 };
        tokens::of_text(&prefix.system()) + tokens::of_tools(&prefix.tools)
    }

    fn estimate_tokens(&mut self) {
        self.tokens = self.fixed_tokens() + tokens::of_messages(&self.messages);
    }
}

impl OpenCall {
    fn new(call: &ToolCall) -> Self {
        Self {
            id: call.call_id.clone(),
            name: call.name.clone(),
            has_started: false,
            child_id: None,
            result: None,
        }
    }
}
