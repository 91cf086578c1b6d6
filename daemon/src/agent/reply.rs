//! Storing a reply, and deciding what one without calls means.

use cxagent_protocol::{AssistantMessage, ContextUse, ErrorKind, Level, SessionUpdated, build};
use serde_json::Value;

use super::calls::{self, Wanted};
use super::turn::Turn;
use super::{Halt, schema, written_call};
use crate::provider::{Reply, Stop};
use crate::session::{Aside, Edit, Ending, Error, Result};

/// How often in a turn the model may correct one kind of mistake.
const CHANCES: u32 = 2;

/// The mistakes of a turn so far.
#[derive(Default)]
pub struct Patience {
    empty_replies: u32,
    calls_as_text: u32,
    schema_mismatches: u32,
}

impl Turn {
    /// Adds a reply to the log, and gives its calls.
    pub(super) fn record(&self, reply: &Reply) -> Result<Vec<Wanted>, Halt> {
        let mut edit = self.scope.edit()?;
        let wanted = calls::mend(reply, &edit.conversation.call_ids);
        if let Some(reasoning) = &reply.reasoning {
            edit.aside(Aside::Reasoning(reasoning.clone()))?;
        }
        edit.emit(build!(AssistantMessage {
            text: reply.text.clone(),
            tool_calls: wanted.iter().map(|wanted| wanted.call.clone()).collect(),
            partial: (reply.stop != Stop::Finished).then_some(true),
        }))?;
        let counted =
            reply.usage.filter(|usage| usage.input_tokens > 0).map(|usage| usage.tokens());
        self.report_context(&mut edit, counted)?;
        Ok(wanted)
    }

    /// Without a provider's count, it reports the estimate.
    pub(super) fn report_context(&self, edit: &mut Edit, counted: Option<u64>) -> Result<()> {
        let used = counted.unwrap_or(edit.conversation.tokens);
        let context = build!(ContextUse { used, window: self.model.window() });
        edit.emit(build!(SessionUpdated { context: Some(context) })).map(drop)
    }

    /// How a reply without calls ends the turn. Gives nothing if the model is to try again.
    pub(super) async fn conclude(
        &self,
        reply: &Reply,
        patience: &mut Patience,
    ) -> Result<Option<Ending>, Halt> {
        let has_chance = |mistakes: &mut u32| {
            *mistakes += 1;
            *mistakes <= CHANCES
        };
        let (text, provider) = (reply.text.trim(), &self.model.config().name);
        let failed = |message: String| Err(Halt::failed(ErrorKind::Provider, message));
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
                self.scope.edit()?.notice(Level::Warning, cut())?;
                return Ok(Some(Ending::Capped));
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
                Some(Ok(output)) => return Ok(Some(Ending::Completed(Some(output)))),
                _ if self.is_call_as_text(text) => {
                    if !has_chance(&mut patience.calls_as_text) {
                        return failed(format!(
                            "Provider \"{provider}\" keeps writing its tool calls as text, so they didn't run. \
                             Check that the server's chat template knows tools, or try another model."
                        ));
                    }
                    correct_call(text).into()
                }
                None => return Ok(Some(Ending::Completed(None))),
                Some(Err(problem)) if has_chance(&mut patience.schema_mismatches) => {
                    format!(include_str!("prompts/schema-mismatch.md"), problem = problem)
                }
                Some(Err(problem)) => {
                    let message = format!("The answer doesn't fit outputSchema: {problem}");
                    return Err(Halt::failed(ErrorKind::Schema, message));
                }
            },
        };
        self.note(&correction).map(|()| None)
    }

    /// The value in an answer or what is wrong with it, if the turn has a schema.
    async fn check_output(&self, text: &str) -> Result<Option<Result<Value, String>>, Halt> {
        let Some(schema) = self.scope.order.output_schema.clone() else { return Ok(None) };
        let text = text.to_owned();
        let checking = tokio::task::spawn_blocking(move || schema::check(&schema, &text));
        let checked = self.scope.cancel.run_until_cancelled(checking).await.ok_or(Halt::Stopped)?;
        let checked = checked.map_err(Error::internal)?;
        Ok(Some(checked.map_err(Error::internal)?))
    }

    pub(super) fn is_call_as_text(&self, text: &str) -> bool {
        let prefix = self.scope.session.state().conversation.prefix.clone();
        prefix.is_some_and(|prefix| written_call::is_call(text, &prefix.tools))
    }
}

/// Most local models mark a call with tags. One that has dropped them repeats itself unless it is told just that.
fn correct_call(text: &str) -> &'static str {
    match ["<tool_", "<function"].iter().any(|tag| text.contains(tag)) {
        true => include_str!("prompts/call-as-text.md"),
        false => include_str!("prompts/call-without-tags.md"),
    }
}
