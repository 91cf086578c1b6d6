//! Writes a Messages request.

use std::borrow::Cow;

use cxagent_protocol::ToolCall;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::thinking;
use crate::call_id::CallIdRule;
use crate::cloud::Cloud;
use crate::message::{Message, Reasoning};
use crate::wire::cache_mark::CacheMark;
use crate::wire::decoding::items_of;
use crate::wire::encoding::{self, Content};
use crate::wire::input::{EncodeInput, LoadedImage};

const CALL_IDS: CallIdRule = CallIdRule::Word { max_length: 64 };
/// How many blocks before a cache mark are searched for an earlier request's end.
const CACHE_LOOKBACK_BLOCKS: usize = 20;

pub fn encode(input: &EncodeInput) -> serde_json::Result<Vec<u8>> {
    let request = input.request;
    let tools = request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
        // Without this, nothing arrives while the model writes a long file.
        eager_input_streaming: input.facts.streams_arguments.then_some(true),
    });
    let mark = Some(CacheMark::new(input.config));
    // A mark here lets new sessions share the tools and the system prompt.
    let system =
        text_block(request.system).map(|block| [CacheableBlock { block, cache_control: mark }]);
    let conversation =
        Conversation { tools: tools.collect(), system, messages: turns(input, mark) };
    let mut settings = settings(input);
    // Vertex has the model in the URL, and the version in the body.
    if input.profile.cloud == Some(Cloud::Vertex) {
        settings["model"] = Value::Null;
        settings["anthropic_version"] = "vertex-2023-10-16".into();
    }
    encoding::body(input, settings, conversation)
}

fn settings(input: &EncodeInput) -> Value {
    let config = input.config;
    let cap = thinking::output_cap(input);
    let mut settings = json!({"model": config.model, "max_tokens": cap, "stream": true});
    if input.forbids_tools() {
        settings["tool_choice"] = json!({"type": "none"});
    }
    thinking::set(&mut settings, input, cap);
    settings
}

/// Results and the user's text after them share one turn.
fn turns<'a>(input: &EncodeInput<'a>, mark: Option<CacheMark<'a>>) -> Vec<Turn<'a>> {
    let mut turns: Vec<Turn> = Vec::new();
    for message in input.request.messages {
        let (role, blocks) = blocks(input, message);
        if blocks.is_empty() {
            continue;
        }
        let content = blocks.into_iter().map(|block| CacheableBlock { block, cache_control: None });
        match turns.last_mut() {
            Some(last) if last.role == role => last.content.extend(content),
            _ => turns.push(Turn { role, content: content.collect() }),
        }
    }
    // After a step with many calls, the last request's end is out of reach unless it is marked.
    if let [.., previous_end, reply, results] = &mut turns[..]
        && reply.content.len() + results.content.len() >= CACHE_LOOKBACK_BLOCKS
        && let Some(block) = previous_end.content.last_mut()
    {
        block.cache_control = mark;
    }
    // A mark at the top level would do the same, but not every cloud or gateway takes one.
    if let Some(Turn { role: "user", content }) = turns.last_mut()
        && let Some(block) = content.last_mut()
    {
        block.cache_control = mark;
    }
    turns
}

fn blocks<'a>(input: &EncodeInput<'a>, message: &'a Message) -> (&'static str, Vec<Block<'a>>) {
    match message {
        Message::User { text, images } => {
            let mut blocks: Vec<_> = input.images(images).map(image_block).collect();
            push_text(&mut blocks, text);
            ("user", blocks)
        }
        Message::Assistant { text, calls, reasoning } => {
            let mut blocks = reply_blocks(text, calls, input.own_reasoning(reasoning));
            if let Some(thinking) = input.profile.reasoning_placeholder
                && !calls.is_empty()
                && !blocks.iter().any(|block| matches!(block, Block::Verbatim(_)))
            {
                blocks.insert(0, Block::Thinking { thinking, signature: "" });
            }
            ("assistant", blocks)
        }
        Message::Tool { call_id, output, is_error, images, .. } => {
            // An error result may not hold images.
            let images = if *is_error {
                Vec::new()
            } else {
                input.images(images).map(image_block).collect()
            };
            let content = Content::new(output, |text| Block::Text { text }, images);
            let tool_use_id = CALL_IDS.fit(call_id);
            ("user", vec![Block::ToolResult { tool_use_id, content, is_error: *is_error }])
        }
    }
}

/// Rebuilds the blocks of a reply, in the order that its stored reasoning lists.
fn reply_blocks<'a>(
    mut text: &'a str,
    calls: &'a [ToolCall],
    reasoning: Option<&'a Reasoning>,
) -> Vec<Block<'a>> {
    let mut calls = calls.iter().map(|call| Block::ToolUse {
        id: CALL_IDS.fit(&call.call_id),
        name: &call.name,
        input: &call.arguments,
    });
    let mut blocks = Vec::new();
    let layout = match reasoning {
        Some(reasoning) => items_of(&reasoning.opaque),
        None => &[],
    };
    for stored in layout {
        match stored["type"].as_str() {
            Some("tool_use") => {
                if let Some(call) = calls.next() {
                    blocks.push(call);
                }
            }
            Some("text") => {
                let length = stored["length"].as_u64().unwrap_or(0) as usize;
                let (piece, rest) = text.split_at_checked(length).unwrap_or((text, ""));
                push_text(&mut blocks, piece);
                text = rest;
            }
            _ => blocks.push(Block::Verbatim(stored)),
        }
    }
    push_text(&mut blocks, text);
    blocks.extend(calls);
    blocks
}

fn push_text<'a>(blocks: &mut Vec<Block<'a>>, text: &'a str) {
    if let Some(block) = text_block(text) {
        blocks.push(block);
    }
}

/// A text block with only white space is an error.
fn text_block(text: &str) -> Option<Block<'_>> {
    if text.trim_start().is_empty() { None } else { Some(Block::Text { text }) }
}

fn image_block(LoadedImage { media_type, data }: LoadedImage) -> Block {
    Block::Image { source: Source { media_type, data } }
}

#[derive(Serialize)]
struct Conversation<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[CacheableBlock<'a>; 1]>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    eager_input_streaming: Option<bool>,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    content: Vec<CacheableBlock<'a>>,
}

#[derive(Serialize)]
struct CacheableBlock<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheMark<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Thinking {
        thinking: &'static str,
        signature: &'static str,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: &'a str,
        input: &'a Map<String, Value>,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: Content<'a, Block<'a>>,
        is_error: bool,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}
