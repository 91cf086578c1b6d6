//! Keeps a conversation inside the window, by having the model summarise its older part.

use std::sync::Arc;

use cxagent_protocol::{ErrorKind, Level, ResetReason};
use cxagent_provider::{Message, Stop};

use super::abort::TurnAbort;
use super::kept::Kept;
use super::turn::TurnLoop;
use super::window;
use crate::session::{PrivateEntry, TurnOutcome, tokens};

/// The most that the user's earlier messages take after a compaction, however large the window is.
const MAX_PROMPT_TOKENS: u64 = 20_000;

impl TurnLoop {
    /// Makes room if the conversation has reached the threshold: by dropping old output if that
    /// is enough, and otherwise by a summary.
    pub(super) async fn compact_if_full(&mut self) -> Result<(), TurnAbort> {
        if self.used_tokens() < self.threshold() {
            return Ok(());
        }
        // Each dropping costs the server's cache, so one that frees less than half isn't worth it.
        let needed_tokens = self.used_tokens() - self.threshold() + self.free_tokens() / 2;
        if let Some(cut) = self.usual_cut()
            && !self.drop_old_output(cut, needed_tokens)?
        {
            self.compact_to_make_room(cut, self.summary_request_limit()).await?;
        }
        // Some servers would cut a request that is far too large short, without a word.
        let used = self.used_tokens();
        if let Some(window) = self.model.window()
            && used > window.saturating_add(window / 2)
        {
            return Err(self.too_full_error(&format!("it needs about {used} tokens of {window}")));
        }
        Ok(())
    }

    /// Whether the next step will begin by making room.
    pub(super) fn will_compact(&self) -> bool {
        self.used_tokens() >= self.threshold() && self.usual_cut().is_some()
    }

    /// Compacts after the provider refused a request as too large. The window is then smaller than
    /// that request was, whatever the config says.
    pub(super) async fn compact_after_overflow(
        &mut self,
        overflow: TurnAbort,
    ) -> Result<(), TurnAbort> {
        let cut = self.forced_cut().ok_or(overflow)?;
        let limit = self.summary_request_limit().min(self.used_tokens() / 4 * 3);
        self.compact_to_make_room(cut, limit).await
    }

    /// Runs the turn that `/compress` asks for.
    pub(super) async fn compress(&mut self) -> Result<TurnOutcome, TurnAbort> {
        if let Some(cut) = self.forced_cut() {
            if !self.may_compact().await? {
                return Ok(TurnOutcome::Completed(None));
            }
            while let Err(abort) = Box::pin(self.compact(cut, self.summary_request_limit())).await {
                self.fall_back(abort).await?;
            }
        } else {
            self.agent.transaction()?.notice(Level::Info, "There is nothing to summarise yet.")?;
        }
        Ok(TurnOutcome::Completed(None))
    }

    /// Takes the last prompt out of the conversation if it makes up most of it. Such a prompt would
    /// fail every later turn too.
    pub(super) fn retract_oversized_prompt(&self) -> Result<(), TurnAbort> {
        let mut transaction = self.agent.transaction()?;
        let messages = &transaction.conversation.messages;
        let Some(last) = messages.last() else { return Ok(()) };
        let is_prompt = matches!(**last, Message::User { .. });
        if is_prompt && tokens::of_message(last) > tokens::of_messages(messages) / 2 {
            transaction.append_private(PrivateEntry::Retracted)?;
            let text = "The last prompt was taken out of the model's context.";
            transaction.notice(Level::Warning, text)?;
            self.report_context(&mut transaction, None)?;
        }
        Ok(())
    }

    /// The first compaction that doesn't help gives a warning, and a second in a row fails the turn.
    async fn compact_to_make_room(
        &mut self,
        cut: usize,
        request_limit: u64,
    ) -> Result<(), TurnAbort> {
        if !self.may_compact().await? {
            return Ok(());
        }
        let before = self.used_tokens();
        let problem = match Box::pin(self.compact(cut, request_limit)).await {
            Ok(()) if window::has_made_room(before, self.used_tokens(), self.threshold()) => {
                self.failed_compactions = 0;
                return Ok(());
            }
            Ok(()) => "The summary made too little room.".to_owned(),
            Err(TurnAbort::Failed(error)) if error.kind == ErrorKind::Context => error.message,
            Err(abort) => return Err(abort),
        };
        self.failed_compactions += 1;
        if self.failed_compactions > 1 {
            let cause = format!("two compactions in a row didn't help. {problem}");
            return Err(self.too_full_error(&cause));
        }
        self.agent.transaction()?.notice(Level::Warning, problem)?;
        Ok(())
    }

    /// Replaces the messages before `cut` with their summary. The request for that summary takes at
    /// most `request_limit` tokens.
    async fn compact(&mut self, cut: usize, request_limit: u64) -> Result<(), TurnAbort> {
        // After an overflow, the request's limit is all that is known of the real window.
        let prompt_tokens = (self.free_tokens().min(request_limit) / 8).min(MAX_PROMPT_TOKENS);
        let kept = self.gather_kept(cut, tokens::to_bytes(prompt_tokens)).await?;
        let summary = Box::pin(self.summarise(cut, request_limit, &kept)).await?;
        let opening = self.opening_message(&summary, kept);
        self.shorten(
            PrivateEntry::Compacted { cut, opening },
            ResetReason::Compacted,
            Some(summary.clone()),
        )?;
        self.run_compacted_hooks(summary).await
    }

    /// Builds the text that replaces the older messages.
    fn opening_message(&self, summary: &str, kept: Vec<Kept>) -> String {
        let mut summary = format!(include_str!("prompts/summary.md"), summary = summary);
        if let Some(tool) = &self.toolset.recall_tool {
            summary.push('\n');
            summary += &format!(include_str!("prompts/recall.md"), tool = tool.name());
        }
        let mut parts = vec![PrivateEntry::framed(&summary)];
        parts.extend(kept.into_iter().map(|part| part.text));
        parts.join("\n\n")
    }

    fn summary_instructions(&self, kept: &[Kept]) -> String {
        let words = (self.threshold() / 25).clamp(150, 1500);
        let mut parts = vec![format!(include_str!("prompts/summarise.md"), words = words)];
        if !kept.is_empty() {
            let names: Vec<_> = kept.iter().map(|part| part.name).collect();
            parts.push(format!(include_str!("prompts/summary-kept.md"), kept = names.join(", ")));
        }
        if let Some(focus) = &self.agent.request.focus {
            parts.push(format!(include_str!("prompts/summary-focus.md"), focus = focus));
        }
        parts.join("\n")
    }

    /// After a change to a model with a smaller window, the older messages may be several times too
    /// large for it. They are then read in pieces, each after the summary of those before it.
    async fn summarise(
        &self,
        cut: usize,
        request_limit: u64,
        kept: &[Kept],
    ) -> Result<String, TurnAbort> {
        let note = self.summary_instructions(kept);
        let room = request_limit.saturating_sub(self.prefix_tokens() + tokens::of_text(&note));
        let mut older = self.messages()[..self.summary_end(cut, room)].to_vec();
        if self.model.window().is_some_and(|window| tokens::of_messages(&older) > window) {
            while let Some(end) = window::end_of_piece(&older, room) {
                let summary = self.summarise_piece(&older[..end], request_limit, &note).await?;
                let text = format!(include_str!("prompts/summary.md"), summary = summary);
                let opening =
                    Message::User { text: PrivateEntry::framed(&text), images: Vec::new() };
                older.splice(..end, [Arc::new(opening)]);
            }
        }
        self.summarise_piece(&older, request_limit, &note).await
    }

    async fn summarise_piece(
        &self,
        piece: &[Arc<Message>],
        request_limit: u64,
        note: &str,
    ) -> Result<String, TurnAbort> {
        let request_within = |limit: u64| {
            let max_tokens = limit.saturating_sub(self.prefix_tokens());
            self.request_summary(window::fit_with_note(piece.to_vec(), note, max_tokens))
        };
        let reply = match request_within(request_limit).await {
            Err(abort) if abort.is(ErrorKind::Context) => {
                request_within(request_limit.min(self.used_tokens()) / 2).await?
            }
            result => result?,
        };
        let problem = match (reply.stop, reply.text.trim()) {
            (Stop::Finished, "") => "empty or as a tool call",
            (Stop::Finished, summary) => return Ok(summary.into()),
            (Stop::Refused, _) => "refused",
            (Stop::Length, _) => "cut off",
        };
        let message = format!("The summary came back {problem}, so nothing was changed.");
        Err(TurnAbort::failed(ErrorKind::Context, message))
    }

    /// How many messages a request for a summary has. Claude's cache holds only whole requests, and
    /// forgets those that go unused, so it gets all but an unanswered prompt if there is room.
    fn summary_end(&self, cut: usize, max_tokens: u64) -> usize {
        if !self.model.profile().is_claude {
            return cut;
        }
        let mut messages = self.messages();
        messages.pop_if(|last| matches!(**last, Message::User { .. }));
        if tokens::of_messages(&messages) <= max_tokens { messages.len().max(cut) } else { cut }
    }

    fn usual_cut(&self) -> Option<usize> {
        window::find_cut(&self.messages(), self.free_tokens())
    }

    /// What the messages may take below the threshold.
    fn free_tokens(&self) -> u64 {
        self.threshold().saturating_sub(self.prefix_tokens())
    }

    /// Finds a cut that keeps little, or failing that, one that keeps only an unanswered prompt.
    fn forced_cut(&self) -> Option<usize> {
        let messages = self.messages();
        let size = tokens::of_messages(&messages).min(self.threshold());
        window::find_cut(&messages, size / 2).or_else(|| window::find_cut(&messages, 0))
    }

    fn threshold(&self) -> u64 {
        window::threshold(self.model.window(), self.agent.config().compress_threshold)
    }

    pub(super) fn summary_request_limit(&self) -> u64 {
        window::summary_request_limit(self.model.window())
    }

    fn used_tokens(&self) -> u64 {
        self.agent.session.state().conversation.tokens
    }

    /// The size of the system prompt and the tools.
    pub(super) fn prefix_tokens(&self) -> u64 {
        self.agent.session.state().conversation.fixed_tokens()
    }

    fn too_full_error(&self, cause: &str) -> TurnAbort {
        let name = &self.model.config().name;
        let cause = cause.trim_end_matches('.');
        let message = format!(
            "The conversation doesn't fit the window of \"{name}\": {cause}. \
             Send less, use /clear, or use a model with a larger window."
        );
        TurnAbort::failed(ErrorKind::Context, message)
    }
}
