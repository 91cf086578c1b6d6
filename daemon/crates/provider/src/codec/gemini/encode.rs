//! Writes a Gemini request.

use std::borrow::Cow;
use std::sync::Arc;

use cxagent_protocol::ToolCall;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::names;
use crate::config::ReasoningSetting;
use crate::message::{Image, Message, ToolSpec};
use crate::thinking::budget_for;
use crate::wire::decoding::{items_of, text_of};
use crate::wire::encoding::{self, PLACEHOLDER_SIGNATURE, non_empty};
use crate::wire::input::EncodeInput;

/// Flash-Lite takes no less, unless it is not to think at all.
const MIN_BUDGET_TOKENS: u64 = 512;
const GIF_NOTE: &str = "[A GIF was left out here, because you can't see that format.]";

pub fn encode(input: &EncodeInput) -> serde_json::Result<Vec<u8>> {
    let request = input.request;
    let mut settings = json!({"generationConfig": {}});
    if let Some(cap) = input.output_cap() {
        settings["generationConfig"]["maxOutputTokens"] = cap.into();
    }
    if let Some(thinking) = thinking(input) {
        settings["generationConfig"]["thinkingConfig"] = thinking;
    }
    if input.forbids_tools() {
        settings["toolConfig"] = json!({"functionCallingConfig": {"mode": "NONE"}});
    }
    let mut tools = Vec::new();
    if !request.tools.is_empty() {
        let declarations: Vec<_> = request.tools.iter().map(declaration).collect();
        tools.push(json!({"functionDeclarations": declarations}));
    }
    let conversation = Conversation {
        tools,
        system_instruction: non_empty(request.system)
            .map(|text| json!({"parts": [{"text": text}]})),
        contents: contents(input),
    };
    encoding::body(input, settings, conversation)
}

/// Gemini 3 brought levels of thinking, required signatures, and images inside results. A name
/// without a version, such as `gemini-flash-latest`, stands for a current model.
fn is_version_3_or_later(input: &EncodeInput) -> bool {
    let model = &input.config.model;
    model.contains("gemini") && !model.contains("gemini-1.") && !model.contains("gemini-2.")
}

fn thinking(input: &EncodeInput) -> Option<Value> {
    let model = &input.config.model;
    let is_current = is_version_3_or_later(input);
    Some(match input.reasoning() {
        None | Some(ReasoningSetting::On) if is_current => json!({"includeThoughts": true}),
        None => return None,
        Some(ReasoningSetting::On) => json!({"includeThoughts": true, "thinkingBudget": -1}),
        Some(ReasoningSetting::Off) if is_current => json!({"thinkingLevel": "LOW"}),
        Some(ReasoningSetting::Off) => json!({"thinkingBudget": 0}),
        Some(ReasoningSetting::Effort(effort)) if model.contains("gemini-2.") => {
            budget(model, budget_for(effort.parse().ok()?))
        }
        Some(ReasoningSetting::Effort(effort)) => {
            json!({"includeThoughts": true, "thinkingLevel": effort.to_uppercase()})
        }
        Some(ReasoningSetting::Budget(tokens)) => budget(model, tokens),
    })
}

/// Gemini refuses a budget that is outside the model's range.
fn budget(model: &str, tokens: u64) -> Value {
    let most = if model.contains("flash") { 24_576 } else { 32_768 };
    json!({"includeThoughts": true, "thinkingBudget": tokens.clamp(MIN_BUDGET_TOKENS, most)})
}

/// Unlike `parameters`, the field `parametersJsonSchema` takes any JSON Schema.
fn declaration(tool: &ToolSpec) -> Value {
    json!({
        "name": names::escape(&tool.name),
        "description": tool.description,
        "parametersJsonSchema": tool.parameters,
    })
}

fn contents<'a>(input: &EncodeInput<'a>) -> Vec<Content<'a>> {
    let mut contents = Vec::new();
    let messages = input.request.messages;
    for (index, message) in messages.iter().enumerate() {
        match &**message {
            Message::User { text, images } => {
                let mut parts = image_parts(input, images);
                parts.extend(text_part(text));
                parts.extend(gif_note(images));
                contents.push(Content { role: "user", parts });
            }
            Message::Assistant { text, calls, reasoning } => {
                let layout = match input.own_reasoning(reasoning) {
                    Some(reasoning) => items_of(&reasoning.opaque),
                    None => &[],
                };
                let parts = reply_parts(input, text, calls, layout);
                let results = results(input, calls, &parts, &messages[index + 1..]);
                contents.push(Content { role: "model", parts });
                contents.extend(results);
            }
            // A result is written along with its call.
            Message::Tool { .. } => {}
        }
    }
    contents.retain(|content| !content.parts.is_empty());
    contents
}

/// Rebuilds the parts of a reply in the order of its stored `layout`, and adds whatever that lacks.
fn reply_parts<'a>(
    input: &EncodeInput,
    mut text: &'a str,
    calls: &'a [ToolCall],
    layout: &'a [Value],
) -> Vec<Part<'a>> {
    let mut calls = calls.iter();
    let mut parts = Vec::new();
    for stored in layout {
        let thought_signature = stored["thoughtSignature"].as_str();
        if let Some(has_id) = stored["hasId"].as_bool() {
            if let Some(call) = calls.next() {
                parts.push(Part { thought_signature, ..call_part(call, has_id) });
            }
        } else if let Some(length) = stored["length"].as_u64() {
            let (piece, rest) = text.split_at_checked(length as usize).unwrap_or((text, ""));
            text = rest;
            if !piece.is_empty() || thought_signature.is_some() {
                parts.push(Part { text: Some(piece), thought_signature, ..Part::default() });
            }
        } else {
            let text = Some(text_of(&stored["text"]));
            parts.push(Part { text, thought: Some(true), thought_signature, ..Part::default() });
        }
    }
    parts.extend(text_part(text));
    parts.extend(calls.map(|call| call_part(call, false)));

    if is_version_3_or_later(input)
        && let Some(first_call) = parts.iter_mut().find(|part| part.function_call.is_some())
    {
        first_call.thought_signature.get_or_insert(PLACEHOLDER_SIGNATURE);
    }
    parts
}

/// Only a model that gave an id gets one back, since the others may refuse the field.
fn call_part(call: &ToolCall, has_id: bool) -> Part<'_> {
    let id = if has_id { Some(call.call_id.as_str()) } else { None };
    let call = FunctionCall { id, name: names::escape(&call.name), args: &call.arguments };
    Part { function_call: Some(call), ..Part::default() }
}

/// The results of a reply's calls, and then what can't go inside them. They share one entry and
/// have the order of the calls, which is all that pairs them where there are no ids.
fn results<'a>(
    input: &EncodeInput<'a>,
    calls: &[ToolCall],
    reply: &[Part<'a>],
    later: &'a [Arc<Message>],
) -> [Content<'a>; 2] {
    let mut responses = Vec::new();
    let mut attachments = Vec::new();
    let sent_calls = reply.iter().filter_map(|part| part.function_call.as_ref());
    for (call, sent) in calls.iter().zip(sent_calls) {
        for message in later.iter().take(calls.len()) {
            let Message::Tool { call_id, output, is_error, images, .. } = &**message else { break };
            if *call_id != call.call_id {
                continue;
            }
            let mut parts = image_parts(input, images);
            if !is_version_3_or_later(input) {
                attachments.append(&mut parts);
            }
            attachments.extend(gif_note(images));
            let response = if *is_error { Outcome::Error(output) } else { Outcome::Output(output) };
            let response =
                FunctionResponse { id: sent.id, name: sent.name.clone(), response, parts };
            responses.push(Part { function_response: Some(response), ..Part::default() });
        }
    }
    [responses, attachments].map(|parts| Content { role: "user", parts })
}

fn text_part(text: &str) -> Option<Part<'_>> {
    Some(Part { text: Some(non_empty(text)?), ..Part::default() })
}

fn image_parts<'a>(input: &EncodeInput<'a>, images: &'a [Image]) -> Vec<Part<'a>> {
    let mut parts = Vec::new();
    for image in input.images(images).filter(|image| image.media_type != "image/gif") {
        let blob = Blob { mime_type: image.media_type, data: image.data };
        parts.push(Part { inline_data: Some(blob), ..Part::default() });
    }
    parts
}

fn gif_note(images: &[Image]) -> Option<Part<'static>> {
    let has_gif = images.iter().any(|image| image.media_type == "image/gif");
    if has_gif { text_part(GIF_NOTE) } else { None }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Conversation<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<Value>,
    contents: Vec<Content<'a>>,
}

#[derive(Serialize)]
struct Content<'a> {
    role: &'static str,
    parts: Vec<Part<'a>>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inline_data: Option<Blob<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    function_call: Option<FunctionCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    function_response: Option<FunctionResponse<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Blob<'a> {
    mime_type: &'a str,
    data: &'a str,
}

#[derive(Serialize)]
struct FunctionCall<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    name: Cow<'a, str>,
    args: &'a Map<String, Value>,
}

#[derive(Serialize)]
struct FunctionResponse<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    name: Cow<'a, str>,
    response: Outcome<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Outcome<'a> {
    Output(&'a str),
    Error(&'a str),
}
