//! Writes a Responses request.

use std::borrow::Cow;

use cxagent_protocol::ToolCall;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::call_id::CallIdRule;
use crate::config::ReasoningSetting;
use crate::message::{Image, Message, ToolSpec};
use crate::wire::decoding::items_of;
use crate::wire::encoding::{self, Content, non_empty};
use crate::wire::input::{EncodeInput, LoadedImage};

/// Call ids and cache keys follow the same rule.
const IDS: CallIdRule = CallIdRule::Word { max_length: 64 };
const MIN_OUTPUT_TOKENS: u64 = 16;

pub fn encode(input: &EncodeInput) -> serde_json::Result<Vec<u8>> {
    let request = input.request;
    let tool_choice = if input.forbids_tools() { json!("none") } else { Value::Null };
    let reasoning = match &input.config.reasoning {
        None => Value::Null,
        Some(ReasoningSetting::Off) => json!({"effort": "none"}),
        Some(ReasoningSetting::Effort(effort)) => json!({"effort": effort, "summary": "auto"}),
        Some(ReasoningSetting::On | ReasoningSetting::Budget(_)) => {
            json!({"effort": "medium", "summary": "auto"})
        }
    };
    let settings = json!({
        "model": input.config.model,
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": IDS.fit(input.conversation_id),
        "max_output_tokens": input.output_cap().map(|cap| cap.max(MIN_OUTPUT_TOKENS)),
        "tool_choice": tool_choice,
        "reasoning": reasoning,
    });
    let conversation = Conversation {
        // Strict mode would make every optional argument required.
        tools: request.tools.iter().map(|spec| Tool { spec, strict: false }).collect(),
        instructions: non_empty(request.system),
        input: items(input),
    };
    encoding::body(input, settings, conversation)
}

fn items<'a>(input: &EncodeInput<'a>) -> Vec<Item<'a>> {
    let mut items = Vec::with_capacity(input.request.messages.len());
    for message in input.request.messages {
        match &**message {
            Message::User { text, images } => {
                items.push(Item::Message { role: "user", content: content(input, text, images) });
            }
            Message::Assistant { text, calls, reasoning } => {
                let stored = match input.own_reasoning(reasoning) {
                    Some(reasoning) => items_of(&reasoning.opaque),
                    None => &[],
                };
                push_reply(&mut items, text, calls, stored);
            }
            Message::Tool { call_id, output, images, .. } => {
                let call_id = IDS.fit(call_id);
                let output = content(input, output, images);
                items.push(Item::FunctionCallOutput { call_id, output });
            }
        }
    }
    items
}

fn content<'a>(
    input: &EncodeInput<'a>,
    text: &'a str,
    images: &'a [Image],
) -> Content<'a, Part<'a>> {
    let images =
        input.images(images).map(|image_url| Part::InputImage { image_url, detail: "auto" });
    Content::new(text, |text| Part::InputText { text }, images.collect())
}

/// Adds a reply as the `stored` items that it came in, and then whatever those lack.
fn push_reply<'a>(
    items: &mut Vec<Item<'a>>,
    text: &'a str,
    calls: &'a [ToolCall],
    stored: &'a [Value],
) {
    let call_item = |call: &'a ToolCall, stored: &'a Value| Item::FunctionCall {
        id: stored["id"].as_str(),
        status: stored["status"].as_str(),
        call_id: IDS.fit(&call.call_id),
        name: &call.name,
        arguments: &call.arguments,
    };
    let mut calls = calls.iter();
    for item in stored {
        if item["type"] != "function_call" {
            items.push(Item::Verbatim(item));
        } else if let Some(call) = calls.next() {
            items.push(call_item(call, item));
        }
    }
    // Reasoning without the item that followed it is an error.
    while let Some(Item::Verbatim(last)) = items.last()
        && last["type"] == "reasoning"
    {
        items.pop();
    }
    if !text.is_empty() && !stored.iter().any(|item| item["type"] == "message") {
        items.push(Item::Message { role: "assistant", content: Content::Text(text) });
    }
    items.extend(calls.map(|call| call_item(call, &Value::Null)));
}

#[derive(Serialize)]
struct Conversation<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    spec: &'a ToolSpec,
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Content<'a, Part<'a>>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'a str>,
        call_id: Cow<'a, str>,
        name: &'a str,
        #[serde(serialize_with = "encoding::as_json_text")]
        arguments: &'a Map<String, Value>,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: Content<'a, Part<'a>>,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText { text: &'a str },
    InputImage { image_url: LoadedImage<'a>, detail: &'static str },
}
