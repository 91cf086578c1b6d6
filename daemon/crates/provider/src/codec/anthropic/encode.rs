//! Writes a Messages request.

use std::borrow::Cow;

use cxagent_protocol::ToolCall;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::codec::shared::{Content, IdRule, Picture};
use crate::codec::{EncodeInput, shared};
use crate::config::ReasoningSetting;
use crate::message::{Message, Reasoning};

const IDS: IdRule = IdRule::Word(64);
/// The API requires an output cap. Every current Claude model allows this one.
const CLAUDE_OUTPUT_CAP: u64 = 32_000;
const OTHER_OUTPUT_CAP: u64 = 8_192;
const SMALLEST_BUDGET: u64 = 1_024;
/// How many blocks before a cache mark are searched for an earlier request's end.
const CACHE_LOOKBACK: usize = 20;

pub fn encode(outgoing: &EncodeInput) -> serde_json::Result<Vec<u8>> {
    let request = outgoing.request;
    let tools = request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
    });
    // A mark here lets new sessions share the tools and the system prompt.
    let system = text_block(request.system).map(|block| [Marked { block, cache_control: MARK }]);
    let conversation = Conversation { tools: tools.collect(), system, messages: turns(outgoing) };
    shared::body(outgoing, settings(outgoing), conversation)
}

fn settings(outgoing: &EncodeInput) -> Value {
    let config = outgoing.config;
    let usual = if config.model.contains("claude") { CLAUDE_OUTPUT_CAP } else { OTHER_OUTPUT_CAP };
    let budget = match config.reasoning {
        Some(ReasoningSetting::Budget(tokens)) => tokens.max(SMALLEST_BUDGET),
        _ => 0,
    };
    let cap = outgoing.output_cap().unwrap_or(usual.max(budget.saturating_add(OTHER_OUTPUT_CAP)));
    // At the top level the mark follows the conversation's end, and no earlier byte changes.
    let mut settings =
        json!({"model": config.model, "max_tokens": cap, "stream": true, "cache_control": MARK});
    if outgoing.forbids_tools() {
        settings["tool_choice"] = json!({"type": "none"});
    }
    settings["thinking"] = match outgoing.switched_reasoning() {
        None => Value::Null,
        Some(ReasoningSetting::Off) => json!({"type": "disabled"}),
        // The budget must lie below the cap.
        Some(ReasoningSetting::Budget(_)) if budget >= cap => Value::Null,
        Some(ReasoningSetting::Budget(_)) => json!({"type": "enabled", "budget_tokens": budget}),
        Some(_) => json!({"type": "adaptive", "display": "summarized"}),
    };
    if let Some(ReasoningSetting::Effort(effort)) = outgoing.switched_reasoning() {
        settings["output_config"] = json!({"effort": effort});
    }
    settings
}

/// Results and the user's text after them share one turn.
fn turns<'a>(outgoing: &EncodeInput<'a>) -> Vec<Turn<'a>> {
    let mut turns: Vec<Turn> = Vec::new();
    for message in outgoing.request.messages {
        let (role, blocks) = blocks(outgoing, message);
        let mut content = blocks.into_iter().map(|block| Marked { block, cache_control: None });
        match turns.last_mut() {
            Some(last) if last.role == role => last.content.extend(&mut content),
            _ if content.len() == 0 => {}
            _ => turns.push(Turn { role, content: content.collect() }),
        }
    }
    // After a step with many calls, the last request's end is out of reach unless it is marked.
    if let [.., previous_end, reply, results] = &mut turns[..]
        && reply.content.len() + results.content.len() >= CACHE_LOOKBACK
        && let Some(block) = previous_end.content.last_mut()
    {
        block.cache_control = MARK;
    }
    turns
}

fn blocks<'a>(outgoing: &EncodeInput<'a>, message: &'a Message) -> (&'static str, Vec<Block<'a>>) {
    match message {
        Message::User { text, images } => {
            ("user", outgoing.images(images).map(image_block).chain(text_block(text)).collect())
        }
        Message::Assistant { text, calls, reasoning } => {
            ("assistant", reply_blocks(text, calls, outgoing.own(reasoning)))
        }
        Message::Tool { call_id, output, is_error, images, .. } => {
            // An error result may not hold images.
            let images = outgoing.images(if *is_error { &[] } else { images }).map(image_block);
            let content = Content::new(output, |text| Block::Text { text }, images);
            let tool_use_id = IDS.fit(call_id);
            ("user", vec![Block::ToolResult { tool_use_id, content, is_error: *is_error }])
        }
    }
}

fn reply_blocks<'a>(
    mut text: &'a str,
    calls: &'a [ToolCall],
    reasoning: Option<&'a Reasoning>,
) -> Vec<Block<'a>> {
    let mut calls = calls.iter().map(|call| Block::ToolUse {
        id: IDS.fit(&call.call_id),
        name: &call.name,
        input: &call.arguments,
    });
    let mut blocks = Vec::new();
    let layout = reasoning.and_then(|reasoning| reasoning.opaque.as_array());
    for stored in layout.into_iter().flatten() {
        blocks.extend(match stored["type"].as_str() {
            Some("tool_use") => calls.next(),
            Some("text") => {
                let length = stored["length"].as_u64().unwrap_or(0) as usize;
                let (piece, rest) = text.split_at_checked(length).unwrap_or((text, ""));
                text = rest;
                text_block(piece)
            }
            _ => Some(Block::Verbatim(stored)),
        });
    }
    blocks.extend(text_block(text).into_iter().chain(calls));
    blocks
}

/// A text block with only white space is an error.
fn text_block(text: &str) -> Option<Block<'_>> {
    (!text.trim_start().is_empty()).then_some(Block::Text { text })
}

fn image_block(Picture { media_type, data }: Picture) -> Block {
    Block::Image { source: Source { media_type, data } }
}

#[derive(Serialize)]
struct Conversation<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[Marked<'a>; 1]>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    content: Vec<Marked<'a>>,
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheMark>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct CacheMark {}

const MARK: Option<CacheMark> = Some(CacheMark {});

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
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
