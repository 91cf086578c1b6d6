//! Gets a summary from a model that would rather call a tool.

use std::sync::Arc;

use cxagent_provider::{Failure, Message, Reply, Request, ToolSpec};
use serde_json::Value;

use super::abort::TurnAbort;
use super::completion::{Purpose, complete};
use super::turn::TurnLoop;
use super::written_call;

impl TurnLoop {
    /// Sends messages that end in a request for a summary. The reply has no calls, and no text
    /// either if the model would only make calls.
    ///
    /// The first request lists the tools, so that the server's cache fits. Not every server heeds
    /// that they are forbidden, so a second one has none.
    pub(super) async fn request_summary(
        &self,
        messages: Vec<Arc<Message>>,
    ) -> Result<Reply, TurnAbort> {
        let purpose = Purpose::Compaction;
        let tools = &self.frozen_prefix()?.tools;
        match self.send(messages.clone(), purpose).await {
            Ok(reply) if is_call(&reply, tools) => {}
            Err(TurnAbort::Mendable { failure: Failure::BadCall, .. }) => {}
            result => return result,
        }
        let transcript = Message::User { text: transcript(&messages), images: Vec::new() };
        let request = Request {
            system: include_str!("prompts/transcript-reader.md"),
            messages: &[transcript.into()],
            forbid_tools: true,
            patience: self.fallbacks.patience(&self.agent),
            ..Request::default()
        };
        let reply = complete(&self.agent, &self.model, request, purpose, &self.cancel).await?;
        Ok(if is_call(&reply, tools) { Reply::default() } else { reply })
    }
}

/// Any model can write a call as text where calls are forbidden, so no profile is asked here.
fn is_call(reply: &Reply, tools: &[ToolSpec]) -> bool {
    !reply.calls.is_empty() || written_call::ends_in_call(&reply.text, tools)
}

/// Writes a conversation as text. Some APIs refuse calls in a request without tools, and a model goes on
/// making calls for as long as it sees them.
fn transcript(messages: &[Arc<Message>]) -> String {
    let mut parts = Vec::new();
    for message in messages {
        match &**message {
            Message::User { text, .. } => parts.push(format!("User: {text}")),
            Message::Tool { name, output, .. } => parts.push(format!("Result of {name}: {output}")),
            Message::Assistant { text, calls, .. } => {
                if !text.is_empty() {
                    parts.push(format!("You: {text}"));
                }
                for call in calls {
                    let arguments = Value::Object(call.arguments.clone());
                    parts.push(format!("You used {} with {arguments}", call.name));
                }
            }
        }
    }
    parts.join("\n\n")
}
