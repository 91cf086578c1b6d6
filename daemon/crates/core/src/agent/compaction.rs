//! Keeping a conversation inside the window, by having the model summarise its older part.

use std::sync::Arc;

use cxagent_protocol::{ContextReset, ErrorKind, Level, ResetReason};
use cxagent_provider::{Message, Stop};
use serde_json::Value;

use super::abort::TurnAbort;
use super::turn::TurnLoop;
use crate::session::{Conversation, PrivateEntry, State, TurnOutcome, tokens};

const THRESHOLD_WITHOUT_WINDOW: u64 = 40_000;
/// The most tokens that stay verbatim, however large the window.
const MAX_KEPT: u64 = 20_000;
/// Ever shorter lengths for texts in a summary request that doesn't fit, in characters.
const CLIPS: [usize; 4] = [8000, 2000, 600, 200];

impl TurnLoop {
    /// Compacts if the context has reached the threshold.
    pub(super) async fn make_room(&mut self) -> Result<(), TurnAbort> {
        if self.used() < self.threshold() {
            return Ok(());
        }
        let free = self.threshold().saturating_sub(self.fixed_tokens());
        let cut = cut(&self.agent.session.state().conversation, free);
        if let Some(cut) = cut {
            self.compact_for_room(cut, self.summary_room()).await?;
        }
        // Some servers would cut such a request short without a word.
        match self.model.window() {
            Some(window) if self.used() > window.saturating_add(window / 2) => {
                Err(self.too_full(&format!("it needs about {} tokens of {window}", self.used())))
            }
            _ => Ok(()),
        }
    }

    /// Compacts after the provider refused a request. The window is then smaller than that was,
    /// whatever the config says.
    pub(super) async fn shrink_after(&mut self, overflow: TurnAbort) -> Result<(), TurnAbort> {
        let cut = self.forced_cut().ok_or(overflow)?;
        self.compact_for_room(cut, self.summary_room().min(self.used() / 4 * 3)).await
    }

    /// `/compress`.
    pub(super) async fn compress(&self) -> Result<TurnOutcome, TurnAbort> {
        match self.forced_cut() {
            Some(cut) => self.compact(cut, self.summary_room()).await?,
            None => self
                .agent
                .transaction()?
                .notice(Level::Info, "There is nothing to summarise yet.")?,
        }
        Ok(TurnOutcome::Completed(None))
    }

    /// A prompt that is too large would fail every later turn too, so it leaves the conversation.
    pub(super) fn retract_oversized_prompt(&self) -> Result<(), TurnAbort> {
        let mut transaction = self.agent.transaction()?;
        let Conversation { messages, .. } = &transaction.conversation;
        let last = messages.last().filter(|last| matches!(***last, Message::User { .. }));
        if last.is_some_and(|last| tokens::of_message(last) > tokens::of_messages(messages) / 2) {
            transaction.append_private(PrivateEntry::Retracted)?;
            transaction
                .notice(Level::Warning, "The last prompt was taken out of the model's context.")?;
            self.report_context(&mut transaction, None)?;
        }
        Ok(())
    }

    async fn compact_for_room(&mut self, cut: usize, room: u64) -> Result<(), TurnAbort> {
        let before = self.used();
        let problem = match self.compact(cut, room).await {
            Ok(())
                if self.used() < self.threshold().min(before) || self.used() < before / 10 * 9 =>
            {
                self.failed_compactions = 0;
                return Ok(());
            }
            Ok(()) => "The summary made too little room.".into(),
            Err(TurnAbort::Failed(error)) if error.kind == ErrorKind::Context => error.message,
            Err(abort) => return Err(abort),
        };
        self.failed_compactions += 1;
        match self.failed_compactions {
            1 => Ok(self.agent.transaction()?.notice(Level::Warning, problem)?),
            _ => Err(self.too_full(&format!("two compactions in a row didn't help. {problem}"))),
        }
    }

    /// Replaces the messages before `cut`. The request for their summary takes at most `room`.
    async fn compact(&self, cut: usize, room: u64) -> Result<(), TurnAbort> {
        let summary = self.summarise(cut, room).await?;
        let mut transaction = self.agent.transaction()?;
        transaction.append_private(PrivateEntry::Compacted {
            cut,
            opening: opening(&transaction, cut, &summary),
        })?;
        transaction.append_private(PrivateEntry::Prefix(self.prefix()))?;
        transaction
            .emit(ContextReset { reason: ResetReason::Compacted, summary: Some(summary) })?;
        transaction.report_skills()?;
        Ok(self.report_context(&mut transaction, None)?)
    }

    async fn summarise(&self, cut: usize, room: u64) -> Result<String, TurnAbort> {
        let words = (self.threshold() / 25).clamp(150, 1500);
        let note = format!(include_str!("prompts/summarise.md"), words = words);
        let request = |room| {
            let older = self.messages()[..cut].to_vec();
            self.request_summary(self.fitted(older, room, &note))
        };
        let reply = match request(room).await {
            Err(overflow) if overflow.is(ErrorKind::Context) => {
                request(room.min(self.used()) / 2).await?
            }
            outcome => outcome?,
        };
        let problem = match (reply.stop, reply.text.trim()) {
            (Stop::Finished, "") => "empty or as a tool call",
            (Stop::Finished, summary) => return Ok(summary.into()),
            (Stop::Refused, _) => "refused",
            (Stop::Length, _) => "cut off",
        };
        Err(TurnAbort::failed(
            ErrorKind::Context,
            format!("The summary came back {problem}, so nothing was changed."),
        ))
    }

    /// The messages and then a note, shortened if the request would take more than `room`.
    pub(super) fn fitted(
        &self,
        mut messages: Vec<Arc<Message>>,
        room: u64,
        note: &str,
    ) -> Vec<Arc<Message>> {
        let room = room.saturating_sub(self.fixed_tokens() + tokens::of_text(note));
        for length in CLIPS {
            if tokens::of_messages(&messages) > room {
                for message in messages.iter_mut() {
                    clip(Arc::make_mut(message), length);
                }
            }
        }
        // The first message stays, since it holds the first request or the last summary.
        let mut size = tokens::of_messages(&messages);
        let dropped = messages.iter().skip(1).take_while(|message| {
            let must_go = size > room || !matches!(***message, Message::Assistant { .. });
            size -= tokens::of_message(message);
            must_go
        });
        let dropped = dropped.count();
        messages.drain(messages.len().min(1)..messages.len().min(1 + dropped));
        let note = PrivateEntry::framed(note);
        match messages.last_mut().map(Arc::make_mut) {
            Some(Message::User { text, .. }) => text.extend(["\n\n", &note]),
            _ => messages.push(Message::User { text: note, images: Vec::new() }.into()),
        }
        messages
    }

    /// What a request for a summary may take, which leaves room for the summary.
    pub(super) fn summary_room(&self) -> u64 {
        self.model.window().map_or(u64::MAX, |window| window - (window / 6).min(MAX_KEPT))
    }

    fn threshold(&self) -> u64 {
        let window = self.model.window();
        let configured = self.agent.config().compress_threshold;
        let fits = |threshold: &u64| window.is_none_or(|window| *threshold < window);
        let usual = window.map_or(THRESHOLD_WITHOUT_WINDOW, |window| window / 5 * 4);
        configured.filter(fits).unwrap_or(usual)
    }

    /// Keeps little, and failing that only an unanswered prompt.
    fn forced_cut(&self) -> Option<usize> {
        let threshold = self.threshold();
        let conversation = &self.agent.session.state().conversation;
        let size = tokens::of_messages(&conversation.messages).min(threshold);
        cut(conversation, size / 2).or_else(|| cut(conversation, 0))
    }

    fn used(&self) -> u64 {
        self.agent.session.state().conversation.tokens
    }

    fn fixed_tokens(&self) -> u64 {
        self.agent.session.state().conversation.fixed_tokens()
    }

    fn too_full(&self, cause: &str) -> TurnAbort {
        let name = &self.model.config().name;
        let cause = cause.trim_end_matches('.');
        let message = format!(
            "The conversation doesn't fit the window of \"{name}\": {cause}. \
             Send less, use /clear, or use a model with a larger window."
        );
        TurnAbort::failed(ErrorKind::Context, message)
    }
}

/// Where the part that stays verbatim begins. That takes a quarter of `free`, or up to half of it
/// for the newest exchange alone. There is no cut without a reply before it to summarise.
fn cut(conversation: &Conversation, free: u64) -> Option<usize> {
    let messages = &conversation.messages;
    // The provider may count far more tokens than are estimated here.
    let free = free.min(tokens::of_messages(messages));
    let mut cut = messages.len();
    let mut size = 0;
    for (index, message) in messages.iter().enumerate().rev() {
        size += tokens::of_message(message);
        let allowed = match **message {
            Message::User { .. } if index + 1 == messages.len() => u64::MAX,
            _ if cut == messages.len() => free / 2,
            _ => (free / 4).min(MAX_KEPT),
        };
        if size > allowed {
            break;
        }
        if !conversation.separates_a_call(index) {
            cut = index;
        }
    }
    messages[..cut]
        .iter()
        .any(|message| matches!(**message, Message::Assistant { .. }))
        .then_some(cut)
}

/// What takes the place of the older messages: their summary, and all that must survive them.
fn opening(state: &State, cut: usize, summary: &str) -> String {
    let mut parts =
        vec![PrivateEntry::framed(&format!(include_str!("prompts/summary.md"), summary = summary))];
    if !state.todos.is_empty() {
        let todos = state.todos.iter().map(|todo| format!("\n- [{}] {}", todo.status, todo.text));
        parts.push(PrivateEntry::framed(&format!("Your todo list:{}", String::from_iter(todos))));
    }
    let names = state.skills_dropped_by(cut).join(", ");
    if !names.is_empty() {
        parts.push(PrivateEntry::framed(&format!(
            include_str!("prompts/skills-dropped.md"),
            names = names
        )));
    }
    let request = state.conversation.turn_prompts.iter().filter(|said| said.index < cut);
    parts.extend(request.map(|said| said.text.clone()));
    parts.join("\n\n")
}

fn clip(message: &mut Message, length: usize) {
    match message {
        Message::User { text, images } | Message::Tool { output: text, images, .. } => {
            images.clear();
            clip_text(text, length);
        }
        Message::Assistant { text, calls, reasoning } => {
            *reasoning = None;
            clip_text(text, length);
            for value in calls.iter_mut().flat_map(|call| call.arguments.values_mut()) {
                if let Value::String(text) = value {
                    clip_text(text, length);
                }
            }
        }
    }
}

/// Keeps both ends.
pub(super) fn clip_text(text: &mut String, length: usize) {
    if text.len() > length {
        let middle =
            text.floor_char_boundary(length / 2)..text.ceil_char_boundary(text.len() - length / 2);
        text.replace_range(middle, " […] ");
    }
}
