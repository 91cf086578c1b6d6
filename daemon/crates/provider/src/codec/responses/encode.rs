//! Writes a Responses request.

use std::borrow::Cow;
use std::collections::HashSet;

use cxagent_protocol::ToolCall;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::call_id::CallIdRule;
use crate::config::{AuthSetting, ReasoningSetting};
use crate::message::{Image, Message, ToolSpec};
use crate::thinking::usual_effort_for;
use crate::wire::decoding::items_of;
use crate::wire::encoding::{self, Content, Function, non_empty};
use crate::wire::input::{EncodeInput, LoadedImage};

/// Call ids and cache keys follow the same rule.
const IDS: CallIdRule = CallIdRule::Word { max_length: 64 };
const MIN_OUTPUT_TOKENS: u64 = 16;
const NAMESPACE: &str = "cxagent";

pub fn encode(input: &EncodeInput) -> serde_json::Result<Vec<u8>> {
    let request = input.request;
    let tool_choice = if input.forbids_tools() { json!("none") } else { Value::Null };
    let reasoning = match input.reasoning() {
        None => Value::Null,
        Some(ReasoningSetting::Off) => json!({"effort": "none"}),
        Some(ReasoningSetting::Effort(effort)) => json!({"effort": effort, "summary": "auto"}),
        Some(ReasoningSetting::On) => json!({"effort": "medium", "summary": "auto"}),
        Some(ReasoningSetting::Budget(tokens)) => {
            json!({"effort": usual_effort_for(tokens), "summary": "auto"})
        }
    };
    let mut settings = json!({
        "model": input.config.model,
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": IDS.fit(input.conversation_id),
        "max_output_tokens": output_cap(input),
        "tool_choice": tool_choice,
        "reasoning": reasoning,
    });
    if input.profile.never_reasons || !input.facts.encrypts_reasoning {
        settings["include"] = Value::Null;
    }
    if input.profile.never_reasons {
        settings["reasoning"] = Value::Null;
    }
    let conversation = Conversation {
        tools: tools(input),
        instructions: non_empty(request.system),
        input: items(input),
    };
    encoding::body(input, settings, conversation)
}

/// A ChatGPT plan takes no output cap, and takes tools only inside a namespace.
fn is_on_plan(input: &EncodeInput) -> bool {
    input.config.auth == Some(AuthSetting::ChatGpt)
}

fn output_cap(input: &EncodeInput) -> Option<u64> {
    if is_on_plan(input) { None } else { Some(input.output_cap()?.max(MIN_OUTPUT_TOKENS)) }
}

fn tools<'a>(input: &EncodeInput<'a>) -> Vec<Tool<'a>> {
    let tools: Vec<_> = input.request.tools.iter().map(|spec| tool(input, spec)).collect();
    if tools.is_empty() || !is_on_plan(input) {
        return tools;
    }
    vec![Tool::Namespace { name: NAMESPACE, description: "The agent's tools.", tools }]
}

fn tool<'a>(input: &EncodeInput, spec: &'a ToolSpec) -> Tool<'a> {
    match &spec.grammar {
        Some(grammar) if input.profile.takes_grammars => Tool::Custom {
            name: &spec.name,
            description: &spec.description,
            format: json!({"type": "grammar", "syntax": "lark", "definition": grammar}),
        },
        // Strict mode would make every optional argument required.
        _ => Tool::Function { function: Function::new(spec), strict: false },
    }
}

fn items<'a>(input: &EncodeInput<'a>) -> Vec<Item<'a>> {
    // A result must be of the kind that its call was sent as.
    let mut custom_call_ids = HashSet::new();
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
                let start = items.len();
                push_reply(&mut items, input, text, calls, stored);
                for item in &items[start..] {
                    if let Item::CustomToolCall { call_id, .. } = item {
                        custom_call_ids.insert(call_id.clone());
                    }
                }
            }
            Message::Tool { call_id, output, images, .. } => {
                let call_id = IDS.fit(call_id);
                let output = content(input, output, images);
                items.push(if custom_call_ids.remove(&call_id) {
                    Item::CustomToolCallOutput { call_id, output }
                } else {
                    Item::FunctionCallOutput { call_id, output }
                });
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
    input: &EncodeInput,
    text: &'a str,
    calls: &'a [ToolCall],
    stored: &'a [Value],
) {
    let mut calls = calls.iter();
    for item in stored {
        if item["type"] != "function_call" && item["type"] != "custom_tool_call" {
            items.push(Item::Verbatim(item));
        } else if let Some(call) = calls.next() {
            items.push(call_item(input, call, item));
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
    items.extend(calls.map(|call| call_item(input, call, &Value::Null)));
}

/// A call goes back as the kind of item that it came in. One that has no `stored` item, such as
/// another model's, takes the kind that its tool has now.
fn call_item<'a>(input: &EncodeInput, call: &'a ToolCall, stored: &'a Value) -> Item<'a> {
    let has_grammar = |spec: &ToolSpec| spec.name == call.name && spec.grammar.is_some();
    let is_custom = match stored["type"].as_str() {
        Some(kind) => kind == "custom_tool_call",
        None => input.profile.takes_grammars && input.request.tools.iter().any(has_grammar),
    };
    let id = stored["id"].as_str();
    let status = stored["status"].as_str();
    let call_id = IDS.fit(&call.call_id);
    let name = &call.name;
    let namespace = if is_on_plan(input) { Some(NAMESPACE) } else { None };
    if is_custom {
        let text = call.arguments.get("input").or(call.arguments.values().next());
        let input = text.and_then(Value::as_str).unwrap_or_default();
        Item::CustomToolCall { id, call_id, namespace, name, input }
    } else {
        Item::FunctionCall { id, status, call_id, namespace, name, arguments: &call.arguments }
    }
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
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool<'a> {
    Function {
        #[serde(flatten)]
        function: Function<'a>,
        strict: bool,
    },
    Custom {
        name: &'a str,
        description: &'a str,
        format: Value,
    },
    Namespace {
        name: &'static str,
        description: &'static str,
        tools: Vec<Tool<'a>>,
    },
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
        #[serde(skip_serializing_if = "Option::is_none")]
        namespace: Option<&'static str>,
        name: &'a str,
        #[serde(serialize_with = "encoding::as_json_text")]
        arguments: &'a Map<String, Value>,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: Content<'a, Part<'a>>,
    },
    CustomToolCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        call_id: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        namespace: Option<&'static str>,
        name: &'a str,
        input: &'a str,
    },
    CustomToolCallOutput {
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
