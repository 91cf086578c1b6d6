//! Reads a Messages stream. Blocks are tracked by index, because llama.cpp lets them overlap.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::error::fault::Fault;
use crate::message::RawCall;
use crate::wire::decoding::{append, parse, text_of};
use crate::wire::format::{Decoder, Flow};
use crate::wire::partial_reply::{PartialReply, Tokens};
use crate::wire::stop::record_stop;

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
    fn event(&mut self, data: &str, reply: &mut PartialReply) -> Result<Flow, Fault> {
        let event: Event = parse(data)?;
        if event.kind == "error" || !event.error.is_null() {
            return Err(Fault::reported(data));
        }
        match event.kind.as_str() {
            "message_start" => self.update_usage(&event.message["usage"], reply),
            "content_block_start" => self.start_block(event.index, event.content_block, reply),
            "content_block_delta" => self.extend_block(event.index, &event.delta, reply),
            "message_delta" => {
                self.update_usage(&event.usage, reply);
                if let Some(reason) = &event.delta.stop_reason {
                    record_stop(reason, reply)?;
                    if reason == "refusal" {
                        let why = ["category", "explanation"]
                            .map(|key| text_of(&event.delta.stop_details[key]));
                        reply.refuse(&why);
                    }
                }
            }
            "message_stop" => return Ok(Flow::Done),
            _ => {}
        }
        Ok(Flow::More)
    }

    fn finish(self: Box<Self>, reply: &mut PartialReply) {
        let has_thinking = self.blocks.values().any(|block| matches!(block, Block::Thinking(_)));
        let mut layout = Vec::new();
        for block in self.blocks.into_values() {
            let stored = match block {
                Block::Text { length } => json!({"type": "text", "length": length}),
                Block::Thinking(block) => block.into(),
                Block::Call { position, input } => {
                    // Some servers put the whole input in the block's start.
                    let arguments = &mut reply.calls[position].arguments;
                    if arguments.is_empty() && input.as_object().is_some_and(|map| !map.is_empty())
                    {
                        *arguments = input.to_string();
                    }
                    json!({"type": "tool_use"})
                }
            };
            layout.push(stored);
        }
        if has_thinking {
            reply.opaque = layout.into();
        }
    }
}

impl MessagesDecoder {
    fn update_usage(&mut self, usage: &Value, reply: &mut PartialReply) {
        let Value::Object(counters) = usage else { return };
        for (name, count) in counters {
            if let Some(count) = count.as_u64() {
                self.usage.insert(name.clone(), count);
            }
        }
        let count = |name: &str| self.usage.get(name).copied().unwrap_or(0);
        let cache_read = count("cache_read_input_tokens");
        let cache_write = count("cache_creation_input_tokens");
        let input = count("input_tokens").saturating_add(cache_read).saturating_add(cache_write);
        let output = count("output_tokens");
        reply.tokens = Some(Tokens { input, cache_read, cache_write, output, cost: None });
    }

    fn start_block(&mut self, index: u64, mut block: Map<String, Value>, reply: &mut PartialReply) {
        let field = |key: &str| block.get(key).map_or("", text_of);
        let block = match field("type") {
            "text" => {
                reply.text.push_str(field("text"));
                Block::Text { length: field("text").len() }
            }
            "tool_use" => {
                let id = field("id").into();
                let name = field("name").into();
                reply.calls.push(RawCall { id, name, arguments: String::new() });
                let input = block.remove("input").unwrap_or_default();
                Block::Call { position: reply.calls.len() - 1, input }
            }
            "thinking" | "redacted_thinking" => {
                reply.reasoning.push_str(field("thinking"));
                Block::Thinking(block)
            }
            _ => return,
        };
        reply.hidden_pieces += 1;
        self.blocks.insert(index, block);
    }

    fn extend_block(&mut self, index: u64, delta: &Delta, reply: &mut PartialReply) {
        let text = delta.text.as_deref().unwrap_or_default();
        reply.text.push_str(text);
        match self.blocks.get_mut(&index) {
            Some(Block::Text { length }) => *length += text.len(),
            Some(Block::Call { position, .. }) => {
                let piece = delta.partial_json.as_deref().unwrap_or_default();
                reply.calls[*position].arguments.push_str(piece);
            }
            Some(Block::Thinking(block)) => {
                if let Some(thought) = &delta.thinking {
                    reply.reasoning.push_str(thought);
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
    #[serde(default)]
    stop_details: Value,
}
