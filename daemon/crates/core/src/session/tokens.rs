//! Estimates of size in tokens, for what no provider has counted yet.

use std::sync::Arc;

use cxagent_provider::{Message, ToolSpec};

const IMAGE_TOKENS: u64 = 1500;
/// The role and the marks that a chat template puts around a message or a call.
const FRAME_TOKENS: u64 = 8;

/// Prose takes about four bytes a token and code about three.
pub fn of_text(text: &str) -> u64 {
    of_bytes(text.len())
}

pub fn of_bytes(bytes: usize) -> u64 {
    (bytes as u64 * 2).div_ceil(7)
}

/// The bytes that this many tokens stand for.
pub fn to_bytes(tokens: u64) -> usize {
    usize::try_from(tokens.saturating_mul(7) / 2).unwrap_or(usize::MAX)
}

pub fn of_tools(tools: &[ToolSpec]) -> u64 {
    let of_tool =
        |tool: &ToolSpec| of_text(&tool.description) + of_text(&tool.parameters.to_string());
    tools.iter().map(|tool| FRAME_TOKENS + of_tool(tool)).sum()
}

pub fn of_messages(messages: &[Arc<Message>]) -> u64 {
    messages.iter().map(|message| of_message(message)).sum()
}

pub fn of_message(message: &Message) -> u64 {
    let content = match message {
        Message::User { text, images } | Message::Tool { output: text, images, .. } => {
            of_text(text) + IMAGE_TOKENS * images.len() as u64
        }
        Message::Assistant { text, calls, reasoning } => {
            let mut tokens = of_text(text);
            if let Some(reasoning) = reasoning {
                tokens += of_text(&reasoning.text);
            }
            for call in calls {
                tokens += FRAME_TOKENS;
                for (name, value) in &call.arguments {
                    tokens += of_text(name) + of_text(&value.to_string());
                }
            }
            tokens
        }
    };
    FRAME_TOKENS + content
}
