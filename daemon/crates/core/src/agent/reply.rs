//! Stores a reply, and decides what a reply without calls means.

use cxagent_protocol::{AssistantMessage, ContextUse, ErrorKind, Level, Limit, SessionUpdated};
use cxagent_provider::{Reply, Stop};
use serde_json::Value;

use super::abort::TurnAbort;
use super::calls::{ParsedCall, parse_calls};
use super::schema::{self, CheckedAnswer};
use super::turn::TurnLoop;
use super::written_call;
use crate::session::{Error, PrivateEntry, Result, Transaction, Turn, TurnOutcome};

/// How often in a turn the model may correct one kind of mistake.
const MAX_RETRIES: u32 = 2;
/// How often one answer goes on after the output limit has cut it.
const MAX_CUTS: u32 = 4;
/// The model is shown this much of the end of a cut reply, since a compaction may take the reply away.
const QUOTED_END_BYTES: usize = 200;

impl TurnLoop {
    /// Adds a reply to the log, and returns its calls.
    pub(super) fn record_reply(&self, reply: &Reply) -> Result<Vec<ParsedCall>, TurnAbort> {
        let mut transaction = self.agent.transaction()?;
        let calls = parse_calls(reply, &transaction.conversation.call_ids);
        let problems = calls.iter().filter_map(|parsed| {
            Some((parsed.call.call_id.clone(), parsed.problem.as_ref()?.to_string()))
        });
        transaction.set_call_problems(problems.collect());
        if let Some(reasoning) = &reply.reasoning {
            transaction.append_private(PrivateEntry::Reasoning(reasoning.clone()))?;
        }
        let reasoning = transaction.turns.running.as_ref().and_then(Turn::reasoning);
        transaction.emit(AssistantMessage {
            reasoning,
            text: reply.text.clone(),
            tool_calls: calls.iter().map(|parsed| parsed.call.clone()).collect(),
            partial: if reply.stop == Stop::Finished { None } else { Some(true) },
        })?;
        let counted_tokens = match reply.usage {
            Some(usage) if usage.input_tokens > 0 => Some(usage.tokens()),
            _ => None,
        };
        self.report_context(&mut transaction, counted_tokens)?;
        Ok(calls)
    }

    /// Tells clients how full the window is, by the provider's count or else by the estimate.
    pub(super) fn report_context(
        &self,
        transaction: &mut Transaction,
        counted_tokens: Option<u64>,
    ) -> Result<()> {
        let used = counted_tokens.unwrap_or(transaction.conversation.tokens);
        let context = ContextUse { used, window: self.model.window() };
        transaction.emit(SessionUpdated { context: Some(context), ..Default::default() })?;
        Ok(())
    }

    /// Decides how a reply without calls ends the turn. Returns `None` if the model has been told
    /// to try again.
    pub(super) async fn examine_answer(
        &mut self,
        reply: &Reply,
    ) -> Result<Option<TurnOutcome>, TurnAbort> {
        let answer = self.read_turn(|turn| turn.answer.clone())?;
        let text = answer.trim();
        match reply.stop {
            Stop::Finished => self.retries.cut_replies = 0,
            Stop::Length => return self.go_on_after_cut(&answer),
            Stop::Refused => {
                let reason =
                    reply.refusal.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
                return Err(self.provider_error(&format!(
                    "refused to answer, or its content filter stopped the reply{reason}. \
                     No call in the reply was run. Reword the request."
                )));
            }
        }
        if text.is_empty() {
            self.retry_empty_reply()?;
            return Ok(None);
        }
        let mut mismatch = None;
        if let Some(schema) = &self.agent.request.output_schema {
            match self.check_against_schema(schema, text).await? {
                CheckedAnswer::Valid(value) => {
                    return Ok(Some(TurnOutcome::Completed(Some(value))));
                }
                CheckedAnswer::Invalid(problem) => mismatch = Some(problem),
            }
        }
        if self.model.profile().writes_calls_as_text
            && written_call::is_call(text, &self.frozen_prefix()?.tools)
        {
            self.retry_call_as_text(text)?;
            return Ok(None);
        }
        if let Some(problem) = mismatch {
            self.retry_schema_mismatch(&problem)?;
            return Ok(None);
        }
        Ok(Some(TurnOutcome::Completed(None)))
    }

    /// Has the model write the rest of an answer. If it was the window that cut the answer, the next
    /// step begins with a compaction.
    fn go_on_after_cut(&mut self, answer: &str) -> Result<Option<TurnOutcome>, TurnAbort> {
        let is_empty = answer.trim().is_empty();
        // A model that only reasoned would do the same again, unless it gets more room.
        if self.retries.cut_replies >= MAX_CUTS || (is_empty && !self.will_compact()) {
            return self.end_at_output_limit(answer.trim()).map(Some);
        }
        self.retries.cut_replies += 1;
        tracing::info!("going on after a cut reply");
        if is_empty {
            return Ok(None);
        }
        // The start of an answer is worth more than a summary that would replace it.
        if let Some(limit) = self.reached_limit() {
            return Ok(Some(TurnOutcome::Capped(limit)));
        }
        let end =
            &answer[answer.ceil_char_boundary(answer.len().saturating_sub(QUOTED_END_BYTES))..];
        let note =
            format!(include_str!("prompts/cut-reply.md"), end = PrivateEntry::untrusted(end));
        let mut transaction = self.agent.transaction()?;
        transaction.append_private(PrivateEntry::AnswerGoesOn)?;
        transaction.append_private(PrivateEntry::note(&note))?;
        Ok(None)
    }

    fn end_at_output_limit(&self, text: &str) -> Result<TurnOutcome, TurnAbort> {
        let key = self.model.config().key_path("maxOutputTokens");
        let message = format!("The reply reached the output limit. Raise {key}, or the window.");
        if text.is_empty() {
            return Err(TurnAbort::failed(ErrorKind::Provider, message));
        }
        self.agent.transaction()?.notice(Level::Warning, message)?;
        Ok(TurnOutcome::Capped(Limit::Output))
    }

    /// Ollama drops a call that it can't parse, which leaves an empty reply.
    fn retry_empty_reply(&mut self) -> Result<(), TurnAbort> {
        if self.retries.empty_replies >= MAX_RETRIES {
            let problem = "sent only empty replies. Try again, or try another model.";
            return Err(self.provider_error(problem));
        }
        self.retries.empty_replies += 1;
        tracing::info!("asking again after an empty reply");
        self.add_note(include_str!("prompts/empty-reply.md"))
    }

    fn retry_call_as_text(&mut self, text: &str) -> Result<(), TurnAbort> {
        if self.retries.calls_as_text >= MAX_RETRIES {
            return Err(self.provider_error(
                "keeps writing its tool calls as text, so they didn't run. \
                 Check that the server's chat template knows tools, or try another model.",
            ));
        }
        self.retries.calls_as_text += 1;
        tracing::info!("asking again after a call written as text");
        // A model that has dropped the tags around a call repeats itself unless it is told just that.
        if text.contains("<tool_") || text.contains("<function") {
            self.add_note(include_str!("prompts/call-as-text.md"))
        } else {
            self.add_note(include_str!("prompts/call-without-tags.md"))
        }
    }

    fn retry_schema_mismatch(&mut self, problem: &str) -> Result<(), TurnAbort> {
        if self.retries.schema_mismatches >= MAX_RETRIES {
            let message = format!("The answer doesn't fit outputSchema: {problem}");
            return Err(TurnAbort::failed(ErrorKind::Schema, message));
        }
        self.retries.schema_mismatches += 1;
        tracing::info!("asking again after an answer that doesn't fit the schema");
        self.add_note(&format!(include_str!("prompts/schema-mismatch.md"), problem = problem))
    }

    async fn check_against_schema(
        &self,
        schema: &Value,
        text: &str,
    ) -> Result<CheckedAnswer, TurnAbort> {
        let schema = schema.clone();
        let text = text.to_owned();
        let task = tokio::task::spawn_blocking(move || schema::check(&schema, &text));
        let joined = self.agent.cancel.run_until_cancelled(task).await.ok_or(TurnAbort::Stopped)?;
        let result = joined.map_err(Error::internal)?;
        Ok(result.map_err(Error::internal)?)
    }

    /// Makes an error whose message is the provider's name followed by `problem`.
    fn provider_error(&self, problem: &str) -> TurnAbort {
        let name = &self.model.config().name;
        TurnAbort::failed(ErrorKind::Provider, format!("Provider \"{name}\" {problem}"))
    }
}
