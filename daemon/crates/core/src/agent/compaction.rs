//! Keeps a conversation inside the window, by having the model summarise its older part.

use cxagent_protocol::{ContextReset, ErrorKind, Level, ResetReason};
use cxagent_provider::{Message, Stop};

use super::abort::TurnAbort;
use super::turn::TurnLoop;
use super::window;
use crate::session::{PrivateEntry, State, TurnOutcome, tokens};

impl TurnLoop {
    /// Compacts the conversation if it has reached the threshold.
    pub(super) async fn compact_if_full(&mut self) -> Result<(), TurnAbort> {
        if self.used_tokens() < self.threshold() {
            return Ok(());
        }
        let free_tokens = self.threshold().saturating_sub(self.prefix_tokens());
        let cut = window::find_cut(&self.messages(), free_tokens);
        if let Some(cut) = cut {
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
    pub(super) async fn compress(&self) -> Result<TurnOutcome, TurnAbort> {
        if let Some(cut) = self.forced_cut() {
            self.compact(cut, self.summary_request_limit()).await?;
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
        let before = self.used_tokens();
        let problem = match self.compact(cut, request_limit).await {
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
    async fn compact(&self, cut: usize, request_limit: u64) -> Result<(), TurnAbort> {
        let summary = self.summarise(cut, request_limit).await?;
        let prefix = self.build_prefix();
        let mut transaction = self.agent.transaction()?;
        let opening = opening_message(&transaction, cut, &summary);
        transaction.append_private(PrivateEntry::Compacted { cut, opening })?;
        transaction.append_private(PrivateEntry::Prefix(prefix))?;
        transaction
            .emit(ContextReset { reason: ResetReason::Compacted, summary: Some(summary) })?;
        transaction.report_skills()?;
        self.report_context(&mut transaction, None)?;
        Ok(())
    }

    async fn summarise(&self, cut: usize, request_limit: u64) -> Result<String, TurnAbort> {
        let words = (self.threshold() / 25).clamp(150, 1500);
        let note = format!(include_str!("prompts/summarise.md"), words = words);
        let request_within = |limit: u64| {
            let older = self.messages()[..cut].to_vec();
            let max_tokens = limit.saturating_sub(self.prefix_tokens());
            self.request_summary(window::fit_with_note(older, &note, max_tokens))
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

/// Builds the text that replaces the older messages: their summary, and all that must survive them.
fn opening_message(state: &State, cut: usize, summary: &str) -> String {
    let summary = format!(include_str!("prompts/summary.md"), summary = summary);
    let mut parts = vec![PrivateEntry::framed(&summary)];
    if let Some(plan) = &state.plan {
        parts.push(PrivateEntry::framed(&format!(
            include_str!("prompts/plan-kept.md"),
            plan = plan
        )));
    }
    if !state.todos.is_empty() {
        let mut list = "Your todo list:".to_owned();
        for todo in &state.todos {
            list.push_str(&format!("\n- [{}] {}", todo.status, todo.text));
        }
        parts.push(PrivateEntry::framed(&list));
    }
    let names = state.skills_dropped_by(cut).join(", ");
    if !names.is_empty() {
        let note = format!(include_str!("prompts/skills-dropped.md"), names = names);
        parts.push(PrivateEntry::framed(&note));
    }
    for prompt in &state.conversation.turn_prompts {
        if prompt.index < cut {
            parts.push(prompt.text.clone());
        }
    }
    parts.join("\n\n")
}
