//! Ollama's own chat API, which unlike its `/v1` can set the window.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::shared::{FunctionTool, arguments_of, non_empty, parse};
use super::stream::{PartialReply, Tokens};
use super::{Decoder, EncodeInput, Flow, shared};
use crate::config::{ProviderKind, ReasoningSetting};
use crate::error::Fault;
use crate::message::{Message, RawCall, Stop};

/// Keys of the other formats, and the options that Ollama's `/v1` makes of them.
const OPTIONS: [(&str, &str); 10] = [
    ("temperature", "temperature"),
    ("top_p", "top_p"),
    ("top_k", "top_k"),
    ("seed", "seed"),
    ("frequency_penalty", "frequency_penalty"),
    ("presence_penalty", "presence_penalty"),
    ("stop", "stop"),
    ("stop_sequences", "stop"),
    ("max_tokens", "num_predict"),
    ("max_output_tokens", "num_predict"),
];

pub fn encode(outgoing: &EncodeInput) -> serde_json::Result<Vec<u8>> {
    let request = outgoing.request;
    let options = [("num_ctx", outgoing.window), ("num_predict", outgoing.output_cap())];
    let options = options.into_iter().filter_map(|(key, value)| Some((key, value?)));
    let mut settings = json!({
        "model": outgoing.config.model,
        "stream": true,
        // Without these two, an overflow silently drops the start of the conversation.
        "truncate": false,
        "shift": false,
        "think": outgoing.switched_reasoning().map(|reasoning| match reasoning {
            ReasoningSetting::Effort(effort) => json!(effort),
            other => json!(*other != ReasoningSetting::Off),
        }),
        "options": options.collect::<Value>(),
    });
    if outgoing.config.kind != ProviderKind::Ollama {
        translate(&outgoing.config.extra_body, &mut settings);
    }
    // There is no tool choice here.
    let tools = shared::function_tools(if request.forbid_tools { &[] } else { request.tools });
    let system = non_empty(request.system).map(|content| Entry {
        role: "system",
        content,
        ..Entry::default()
    });
    let messages = request.messages.iter().map(|message| entry(outgoing, message));
    let messages = system.into_iter().chain(messages).collect();
    shared::body(outgoing, settings, Conversation { tools, messages })
}

/// Gives effect to an `extraBody` that was written for Ollama's `/v1`.
fn translate(extra_body: &Map<String, Value>, settings: &mut Value) {
    for (key, option) in OPTIONS {
        match extra_body.get(key) {
            None | Some(Value::Null) => {}
            Some(Value::String(stop)) if option == "stop" => {
                settings["options"][option] = json!([stop]);
            }
            Some(value) => settings["options"][option] = value.clone(),
        }
    }
    let effort =
        extra_body.get("reasoning_effort").or_else(|| extra_body.get("reasoning")?.get("effort"));
    match effort.and_then(Value::as_str) {
        None => {}
        Some("none") => settings["think"] = false.into(),
        Some(effort) => settings["think"] = effort.into(),
    }
}

fn entry<'a>(outgoing: &EncodeInput<'a>, message: &'a Message) -> Entry<'a> {
    let data_of = |images| outgoing.images(images).map(|image| image.data).collect();
    match message {
        Message::User { text, images } => {
            Entry { role: "user", content: text, images: data_of(images), ..Entry::default() }
        }
        Message::Assistant { text, calls, reasoning } => Entry {
            role: "assistant",
            content: text,
            thinking: outgoing.own(reasoning).map(|reasoning| reasoning.text.as_str()),
            tool_calls: (calls.iter())
                .map(|call| Call {
                    id: &call.call_id,
                    function: Function { name: &call.name, arguments: &call.arguments },
                })
                .collect(),
            ..Entry::default()
        },
        Message::Tool { call_id, name, output, images, .. } => Entry {
            role: "tool",
            content: output,
            images: data_of(images),
            tool_name: Some(name),
            tool_call_id: Some(call_id),
            ..Entry::default()
        },
    }
}

#[derive(Serialize)]
struct Conversation<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<FunctionTool<'a>>,
    messages: Vec<Entry<'a>>,
}

#[derive(Default, Serialize)]
struct Entry<'a> {
    role: &'static str,
    content: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
}

#[derive(Serialize)]
struct Call<'a> {
    id: &'a str,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a Map<String, Value>,
}

pub struct OllamaDecoder;

impl Decoder for OllamaDecoder {
    fn event(&mut self, data: &str, draft: &mut PartialReply) -> Result<Flow, Fault> {
        let line: Line = parse(data)?;
        if line.error.is_some() {
            return Err(Fault::reported(data));
        }
        let delta = line.message.unwrap_or_default();
        draft.reasoning.push_str(&delta.thinking.unwrap_or_default());
        draft.text.push_str(&delta.content.unwrap_or_default());
        draft.calls.extend(delta.tool_calls.into_iter().flatten().map(|call| RawCall {
            id: call.id.unwrap_or_default(),
            name: call.function.name,
            arguments: arguments_of(call.function.arguments),
        }));
        if !line.done {
            return Ok(Flow::More);
        }
        let is_cut = line.done_reason.as_deref() == Some("length");
        draft.stop = Some(if is_cut { Stop::Length } else { Stop::Finished });
        draft.tokens = Some(Tokens {
            input: line.prompt_eval_count.unwrap_or(0),
            output: line.eval_count.unwrap_or(0),
            ..Tokens::default()
        });
        Ok(Flow::Done)
    }
}

#[derive(Deserialize)]
struct Line {
    message: Option<Delta>,
    error: Option<IgnoredAny>,
    #[serde(default)]
    done: bool,
    done_reason: Option<String>,
    prompt_eval_count: Option<u64>,
    eval_count: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Delta {
    content: Option<String>,
    thinking: Option<String>,
    tool_calls: Option<Vec<WholeCall>>,
}

#[derive(Deserialize)]
struct WholeCall {
    id: Option<String>,
    function: WholeFunction,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WholeFunction {
    name: String,
    arguments: Value,
}
