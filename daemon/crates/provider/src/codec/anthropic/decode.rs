//! Reads a Messages stream. Blocks are tracked by index, because llama.cpp lets them overlap.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::codec::shared::{append, parse, text_of};
use crate::codec::stream::{PartialReply, Tokens};
use crate::codec::{Decoder, Flow};
use crate::error::Fault;
use crate::message::{RawCall, Stop};

#[derive(Default)]
pub struct MessagesDecoder {
    blocks: BTreeMap<u64, Block>,
    /// The latest value of each counter.
    usage: BTreeMap<String, u64>,
}

enum Block {
    Text { length: usize },
    Call { position: usize, input: Value },
    Thinking(Map<String, Value>),
}

impl Decoder for MessagesDecoder {
    fn event(&mut self, data: &str, draft: &mut PartialReply) -> Result<Flow, Fault> {
        let event: Event = parse(data)?;
        match event.kind.as_str() {
            _ if event.kind == "error" || !event.error.is_null() => {
                return Err(Fault::reported(data));
            }
            "message_start" => self.count(&event.message["usage"]),
            "content_block_start" => self.start(event.index, event.content_block, draft),
            "content_block_delta" => self.extend(event.index, &event.delta, draft),
            "message_delta" => {
                self.count(&event.usage);
                draft.stop =
                    event.delta.stop_reason.as_deref().map(stop).transpose()?.or(draft.stop);
            }
            "message_stop" => return Ok(Flow::Done),
            _ => {}
        }
        Ok(Flow::More)
    }

    fn finish(self: Box<Self>, draft: &mut PartialReply) {
        let count = |name: &str| self.usage.get(name).copied().unwrap_or(0);
        let cache_read = count("cache_read_input_tokens");
        let cache_write = count("cache_creation_input_tokens");
        let input = count("input_tokens").saturating_add(cache_read).saturating_add(cache_write);
        let output = count("output_tokens");
        draft.tokens = Some(Tokens { input, cache_read, cache_write, output, cost: None });

        let has_thinking = self.blocks.values().any(|block| matches!(block, Block::Thinking(_)));
        let mut layout = Vec::new();
        for block in self.blocks.into_values() {
            layout.push(match block {
                Block::Text { length } => json!({"type": "text", "length": length}),
                Block::Thinking(block) => block.into(),
                Block::Call { position, input } => {
                    // Some servers put the whole input in the block's start.
                    let arguments = &mut draft.calls[position].arguments;
                    if arguments.is_empty() && input.as_object().is_some_and(|map| !map.is_empty())
                    {
                        *arguments = input.to_string();
                    }
                    json!({"type": "tool_use"})
                }
            });
        }
        if has_thinking {
            draft.opaque = layout.into();
        }
    }
}

impl MessagesDecoder {
    fn count(&mut self, usage: &Value) {
        let counters = usage.as_object().into_iter().flatten();
        self.usage
            .extend(counters.filter_map(|(name, count)| Some((name.clone(), count.as_u64()?))));
    }

    fn start(&mut self, index: u64, mut block: Map<String, Value>, draft: &mut PartialReply) {
        let field = |key: &str| block.get(key).map_or("", text_of);
        let block = match field("type") {
            "text" => {
                draft.text.push_str(field("text"));
                Block::Text { length: field("text").len() }
            }
            "tool_use" => {
                let id = field("id").into();
                let name = field("name").into();
                draft.calls.push(RawCall { id, name, arguments: String::new() });
                let input = block.remove("input").unwrap_or_default();
                Block::Call { position: draft.calls.len() - 1, input }
            }
            "thinking" | "redacted_thinking" => {
                draft.reasoning.push_str(field("thinking"));
                Block::Thinking(block)
            }
            _ => return,
        };
        draft.hidden_pieces += 1;
        self.blocks.insert(index, block);
    }

    fn extend(&mut self, index: u64, delta: &Delta, draft: &mut PartialReply) {
        let text = delta.text.as_deref().unwrap_or_default();
        draft.text.push_str(text);
        match self.blocks.get_mut(&index) {
            Some(Block::Text { length }) => *length += text.len(),
            Some(Block::Call { position, .. }) => {
                let piece = delta.partial_json.as_deref().unwrap_or_default();
                draft.calls[*position].arguments.push_str(piece);
            }
            Some(Block::Thinking(block)) => {
                if let Some(thought) = &delta.thinking {
                    draft.reasoning.push_str(thought);
                    append(block, "thinking", thought);
                }
                if let Some(signature) = &delta.signature {
                    append(block, "signature", signature);
                }
            }
            None => {}
        }
    }
}

fn stop(reason: &str) -> Result<Stop, Fault> {
    match reason {
        "max_tokens" | "model_context_window_exceeded" => Ok(Stop::Length),
        "refusal" => Ok(Stop::Refused),
        "schema_enforcement_failed" => {
            Err(Fault::Broken(format!("the reply stopped with \"{reason}\"")))
        }
        _ => Ok(Stop::Finished),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    index: u64,
    delta: Delta,
    content_block: Map<String, Value>,
    message: Value,
    usage: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
struct Delta {
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
}
