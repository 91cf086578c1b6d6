//! Writes a Responses request.

use std::borrow::Cow;

use cxagent_protocol::ToolCall;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::codec::shared::{Content, IdRule, Picture, non_empty};
use crate::codec::{EncodeInput, shared};
use crate::config::ReasoningSetting;
use crate::message::{Message, ToolSpec};

const IDS: IdRule = IdRule::Word(64);
const SMALLEST_OUTPUT_CAP: u64 = 16;

pub fn encode(outgoing: &EncodeInput) -> serde_json::Result<Vec<u8>> {
    let request = outgoing.request;
    let settings = json!({
        "model": outgoing.config.model,
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": IDS.fit(outgoing.conversation),
        "max_output_tokens": outgoing.output_cap().map(|cap| cap.max(SMALLEST_OUTPUT_CAP)),
        "tool_choice": outgoing.forbids_tools().then_some("none"),
        "reasoning": outgoing.config.reasoning.as_ref().map(|reasoning| match reasoning {
            ReasoningSetting::Off => json!({"effort": "none"}),
            ReasoningSetting::Effort(effort) => json!({"effort": effort, "summary": "auto"}),
            _ => json!({"effort": "medium", "summary": "auto"}),
        }),
    });
    let conversation = Conversation {
        // Strict mode would make every optional argument required.
        tools: request.tools.iter().map(|spec| Tool { spec, strict: false }).collect(),
        instructions: non_empty(request.system),
        input: items(outgoing),
    };
    shared::body(outgoing, settings, conversation)
}

fn items<'a>(outgoing: &EncodeInput<'a>) -> Vec<Item<'a>> {
    let image_parts = |images| {
        outgoing.images(images).map(|image_url| Part::InputImage { image_url, detail: "auto" })
    };
    let content =
        |text, images| Content::new(text, |text| Part::InputText { text }, image_parts(images));
    let mut items = Vec::with_capacity(outgoing.request.messages.len());
    for message in outgoing.request.messages {
        match &**message {
            Message::User { text, images } => {
                items.push(Item::Message { role: "user", content: content(text, images) });
            }
            Message::Assistant { text, calls, reasoning } => {
                let stored = outgoing.own(reasoning).and_then(|own| own.opaque.as_array());
                push_reply(&mut items, text, calls, stored.map_or(&[], Vec::as_slice));
            }
            Message::Tool { call_id, output, images, .. } => {
                let call_id = IDS.fit(call_id);
                let output = content(output, images);
                items.push(Item::FunctionCallOutput { call_id, output });
            }
        }
    }
    items
}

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
        items.extend(match item["type"].as_str() {
            Some("function_call") => calls.next().map(|call| call_item(call, item)),
            _ => Some(Item::Verbatim(item)),
        });
    }
    // Reasoning without the item that followed it is an error.
    let is_reasoning =
        |item: &mut Item| matches!(item, Item::Verbatim(item) if item["type"] == "reasoning");
    while items.pop_if(is_reasoning).is_some() {}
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
        #[serde(serialize_with = "shared::as_json_text")]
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
    InputImage { image_url: Picture<'a>, detail: &'static str },
}
