//! Storing a reply, and deciding what one without calls means.

use cxagent_protocol::{AssistantMessage, ContextUse, ErrorKind, Level, SessionUpdated};
use cxagent_provider::{Reply, Stop};
use serde_json::Value;

use super::abort::TurnAbort;
use super::calls::ParsedCall;
use super::turn::TurnLoop;
use super::{calls, schema, written_call};
use crate::session::{Error, PrivateEntry, Result, Transaction, TurnOutcome};

/// How often in a turn the model may correct one kind of mistake.
const CHANCES: u32 = 2;

/// The mistakes of a turn so far.
#[derive(Default)]
pub struct RetryCounts {
    empty_replies: u32,
    calls_as_text: u32,
    schema_mismatches: u32,
}

impl TurnLoop {
    /// Adds a reply to the log, and gives its calls.
    pub(super) fn record(&self, reply: &Reply) -> Result<Vec<ParsedCall>, TurnAbort> {
        let mut transaction = self.agent.transaction()?;
        let wanted = calls::mend(reply, &transaction.conversation.call_ids);
        if let Some(reasoning) = &reply.reasoning {
            transaction.append_private(PrivateEntry::Reasoning(reasoning.clone()))?;
        }
        transaction.emit(AssistantMessage {
            text: reply.text.clone(),
            tool_calls: wanted.iter().map(|wanted| wanted.call.clone()).collect(),
            partial: (reply.stop != Stop::Finished).then_some(true),
        })?;
        let counted =
            reply.usage.filter(|usage| usage.input_tokens > 0).map(|usage| usage.tokens());
        self.report_context(&mut transaction, counted)?;
        Ok(wanted)
    }

    /// Without a provider's count, it reports the estimate.
    pub(super) fn report_context(
        &self,
        transaction: &mut Transaction,
        counted: Option<u64>,
    ) -> Result<()> {
        let used = counted.unwrap_or(transaction.conversation.tokens);
        let context = ContextUse { used, window: self.model.window() };
        transaction.emit(SessionUpdated { context: Some(context), ..Default::default() })?;
        Ok(())
    }

    /// How a reply without calls ends the turn. Gives nothing if the model is to try again.
    pub(super) async fn conclude(
        &self,
        reply: &Reply,
        patience: &mut RetryCounts,
    ) -> Result<Option<TurnOutcome>, TurnAbort> {
        let has_chance = |mistakes: &mut u32| {
            *mistakes += 1;
            *mistakes <= CHANCES
        };
        let text = reply.text.trim();
        let provider = &self.model.config().name;
        let failed = |message: String| Err(TurnAbort::failed(ErrorKind::Provider, message));
        let cut = || {
            format!(
                "The reply reached the output limit. Raise providers.{provider}.maxOutputTokens, or the window."
            )
        };
        let correction = match reply.stop {
            Stop::Refused => {
                return failed(format!(
                    "Provider \"{provider}\" refused to answer, or its content filter stopped the reply. \
                     No call in the reply was run. Reword the request."
                ));
            }
            Stop::Length if text.is_empty() => return failed(cut()),
            Stop::Length => {
                self.agent.transaction()?.notice(Level::Warning, cut())?;
                return Ok(Some(TurnOutcome::Capped));
            }
            // Ollama drops a call that it can't parse, which leaves an empty reply.
            _ if text.is_empty() && has_chance(&mut patience.empty_replies) => {
                include_str!("prompts/empty-reply.md").into()
            }
            _ if text.is_empty() => {
                return failed(format!(
                    "Provider \"{provider}\" sent only empty replies. Try again, or try another model."
                ));
            }
            _ => match self.check_output(text).await? {
                Some(Ok(output)) => return Ok(Some(TurnOutcome::Completed(Some(output)))),
                _ if self.is_call_as_text(text) => {
                    if !has_chance(&mut patience.calls_as_text) {
                        return failed(format!(
                            "Provider \"{provider}\" keeps writing its tool calls as text, so they didn't run. \
                             Check that the server's chat template knows tools, or try another model."
                        ));
                    }
                    correct_call(text).into()
                }
                None => return Ok(Some(TurnOutcome::Completed(None))),
                Some(Err(problem)) if has_chance(&mut patience.schema_mismatches) => {
                    format!(include_str!("prompts/schema-mismatch.md"), problem = problem)
                }
                Some(Err(problem)) => {
                    let message = format!("The answer doesn't fit outputSchema: {problem}");
                    return Err(TurnAbort::failed(ErrorKind::Schema, message));
                }
            },
        };
        self.note(&correction).map(|()| None)
    }

    /// The value in an answer or what is wrong with it, if the turn has a schema.
    async fn check_output(&self, text: &str) -> Result<Option<Result<Value, String>>, TurnAbort> {
        let Some(schema) = self.agent.request.output_schema.clone() else { return Ok(None) };
        let text = text.to_owned();
        let checking = tokio::task::spawn_blocking(move || schema::check(&schema, &text));
        let checked =
            self.agent.cancel.run_until_cancelled(checking).await.ok_or(TurnAbort::Stopped)?;
        let checked = checked.map_err(Error::internal)?;
        Ok(Some(checked.map_err(Error::internal)?))
    }

    pub(super) fn is_call_as_text(&self, text: &str) -> bool {
        let prefix = self.agent.session.state().conversation.prefix.clone();
        prefix.is_some_and(|prefix| written_call::is_call(text, &prefix.tools))
    }
}

/// Most local models mark a call with tags. One that has dropped them repeats itself unless it is told just that.
fn correct_call(text: &str) -> &'static str {
    if ["<tool_", "<function"].iter().any(|tag| text.contains(tag)) {
        include_str!("prompts/call-as-text.md")
    } else {
        include_str!("prompts/call-without-tags.md")
    }
}
