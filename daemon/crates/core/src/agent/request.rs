//! Sends the conversation to the model.

use std::collections::HashMap;
use std::sync::Arc;

use cxagent_protocol::{ErrorKind, StepRetrying};
use cxagent_provider::{Failure, Message, Patience, Reply, Request, Stop};

use super::abort::TurnAbort;
use super::completion::{Purpose, complete};
use super::turn::TurnLoop;
use super::{window, written_call};
use crate::session::{Error, Prefix, PrivateEntry, Result, tokens};

/// No server has a window so small that it would cut a conversation of fewer words.
const MIN_WORDS_TO_CUT: u64 = 2048;
/// How often in a row the model may correct a call that the server refused.
const MAX_BAD_CALLS: u32 = 3;

impl TurnLoop {
    /// Requests the model's next reply. Returns `None` if the model has been told to try again.
    pub(super) async fn request_step(&mut self) -> Result<Option<Reply>, TurnAbort> {
        loop {
            match self.compact_and_send().await {
                Ok(reply) => {
                    self.retries.bad_calls = 0;
                    return Ok(Some(self.with_bare_call(reply)?));
                }
                Err(abort) if abort.is(ErrorKind::Context) => {
                    self.retract_oversized_prompt()?;
                    return Err(abort);
                }
                Err(TurnAbort::Mendable { failure: Failure::BadCall, cause, .. })
                    if self.retries.bad_calls < MAX_BAD_CALLS =>
                {
                    self.retries.bad_calls += 1;
                    self.announce_retry(&cause)?;
                    let cause = PrivateEntry::untrusted(&cause);
                    self.add_note(&format!(include_str!("prompts/bad-call.md"), cause = cause))?;
                    return Ok(None);
                }
                Err(abort) => Box::pin(self.fall_back(abort)).await?,
            }
        }
    }

    /// Changes to the next model if `abort` calls for that and there is one, and else returns it.
    pub(super) async fn fall_back(&mut self, abort: TurnAbort) -> Result<(), TurnAbort> {
        if !matches!(abort, TurnAbort::Unavailable(..)) {
            return Err(abort);
        }
        let taking_over = self.fallbacks.take_over(&self.agent, Some(&self.model), abort);
        let model = self.cancel.run_until_cancelled(taking_over).await;
        self.model = model.ok_or(TurnAbort::Stopped)??;
        Ok(self.show_warnings()?)
    }

    /// Makes a call of a reply that is nothing but one, for a model that is known to drop the tags.
    fn with_bare_call(&self, mut reply: Reply) -> Result<Reply> {
        let may_be_call = self.model.profile().writes_calls_as_text
            && self.agent.request.output_schema.is_none()
            && reply.stop == Stop::Finished
            && reply.calls.is_empty();
        if may_be_call
            && let Some(call) = written_call::bare_call(&reply.text, &self.frozen_prefix()?.tools)
        {
            reply.text.clear();
            reply.calls.push(call);
        }
        Ok(reply)
    }

    /// Tells clients to discard what has been streamed of this step.
    fn announce_retry(&self, reason: &str) -> Result<()> {
        let retrying = StepRetrying { reason: reason.into(), ..StepRetrying::default() };
        self.agent.transaction()?.emit(retrying)?;
        Ok(())
    }

    /// The conversation is compacted first if it is full, and again if the provider says that it is.
    async fn compact_and_send(&mut self) -> Result<Reply, TurnAbort> {
        self.compact_if_full().await?;
        self.add_missing_notes()?;
        match self.send(self.messages(), Purpose::Step).await {
            Err(abort) if abort.is(ErrorKind::Context) => {
                self.compact_after_overflow(abort).await?;
                self.add_missing_notes()?;
                self.send(self.messages(), Purpose::Step).await
            }
            result => result,
        }
    }

    fn add_missing_notes(&self) -> Result<(), TurnAbort> {
        for source in &self.toolset.note_sources {
            for note in source.missing_notes(&self.agent)? {
                self.add_note(&note)?;
            }
        }
        Ok(())
    }

    /// Requests and stores the summary that ends a capped turn.
    pub(super) async fn request_final_summary(&self) -> Result<(), TurnAbort> {
        let note = include_str!("prompts/capped.md");
        let max_tokens = self.summary_request_limit().saturating_sub(self.prefix_tokens());
        let messages = window::fit_with_note(self.messages(), note, max_tokens);
        let mut reply = self.send(messages, Purpose::FinalSummary).await?;
        if !reply.calls.is_empty() {
            // Some providers' reasoning holds the calls too, and would be refused without results.
            reply.calls.clear();
            reply.reasoning = None;
        }
        if written_call::is_call(&reply.text, &self.frozen_prefix()?.tools) {
            reply.text.clear();
        }
        if reply.text.trim().is_empty() {
            self.record_reply(&reply)?;
            return Err(TurnAbort::failed(ErrorKind::Provider, "The model wrote none."));
        }
        // The note is stored only with its reply, or it would forbid the next turn's tools.
        self.add_note(note)?;
        self.record_reply(&reply)?;
        Ok(())
    }

    /// Requests a reply under the frozen prefix. Only a step's reply may have calls, but forbidding
    /// them would cost Claude its cache. So Claude is forbidden them only once it has made one.
    pub(super) async fn send_for(
        &self,
        purpose: Purpose,
        messages: &[Arc<Message>],
        images: &HashMap<String, String>,
    ) -> Result<Reply, TurnAbort> {
        let wants_text = purpose != Purpose::Step;
        if wants_text && self.model.profile().is_claude {
            let reply = self.send_once(purpose, messages, images, false).await?;
            if reply.calls.is_empty() {
                return Ok(reply);
            }
            self.announce_retry("the model called a tool in place of writing a summary")?;
        }
        self.send_once(purpose, messages, images, wants_text).await
    }

    async fn send_once(
        &self,
        purpose: Purpose,
        messages: &[Arc<Message>],
        images: &HashMap<String, String>,
        forbid_tools: bool,
    ) -> Result<Reply, TurnAbort> {
        let prefix = self.frozen_prefix()?;
        let patience = match purpose {
            // A turn that has reached its limit doesn't wait through an outage for its summary.
            Purpose::FinalSummary => Patience::default(),
            _ => self.fallbacks.patience(&self.agent),
        };
        let request = Request {
            patience,
            system: &prefix.system(),
            tools: &prefix.tools,
            messages,
            images: Some(images),
            forbid_tools,
            ..Request::default()
        };
        let reply =
            Box::pin(complete(&self.agent, &self.model, request, purpose, &self.cancel)).await?;
        if let Some(usage) = reply.usage {
            self.warn_if_truncated(messages, usage.input_tokens)?;
        }
        Ok(reply)
    }

    pub(super) fn messages(&self) -> Vec<Arc<Message>> {
        self.agent.session.state().conversation.messages.clone()
    }

    /// The system prompt and the tools that requests start with. A turn stores them when it starts.
    pub(super) fn frozen_prefix(&self) -> Result<Arc<Prefix>> {
        let prefix = self.agent.session.state().conversation.prefix.clone();
        prefix.ok_or_else(|| Error::internal("the conversation has no prefix"))
    }

    /// Some servers drop a part of a conversation that is too long, and answer as if it were whole.
    /// Each word takes a token at least, so a lower count gives that away.
    fn warn_if_truncated(&self, messages: &[Arc<Message>], counted_tokens: u64) -> Result<()> {
        let texts = || messages.iter().map(|message| text_of(message));
        // The usual count is near the estimate, which is much quicker to make than a word count.
        let estimate: u64 = texts().map(tokens::of_text).sum();
        if counted_tokens == 0 || counted_tokens >= estimate / 4 * 3 {
            return Ok(());
        }
        let name = &self.model.config().name;
        let key = self.model.config().key_path("contextWindow");
        let warning = format!(
            "Provider \"{name}\" counted fewer tokens than the conversation has words, so it has \
             probably dropped a part of it. Set {key} to the server's real window."
        );
        let has_warned = self.agent.session.state().notices.contains(&warning);
        let most_words = counted_tokens.max(MIN_WORDS_TO_CUT) as usize;
        if has_warned || texts().flat_map(str::split_whitespace).nth(most_words).is_none() {
            return Ok(());
        }
        self.agent.transaction()?.warn_once(&warning)
    }
}

fn text_of(message: &Message) -> &str {
    match message {
        Message::User { text, .. } | Message::Assistant { text, .. } => text,
        Message::Tool { output, .. } => output,
    }
}
