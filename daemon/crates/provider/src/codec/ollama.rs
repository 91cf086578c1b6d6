//! Ollama's own chat API, which unlike its `/v1` can set the window.

use reqwest::Url;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::config::{ProviderKind, ReasoningSetting};
use crate::error::fault::Fault;
use crate::message::{Message, RawCall};
use crate::wire::decoding::{arguments_of, parse};
use crate::wire::encoding::{self, FunctionTool};
use crate::wire::format::{Decoder, Flow, Framing, WireFormat, root_url};
use crate::wire::input::EncodeInput;
use crate::wire::partial_reply::{PartialReply, Tokens};
use crate::wire::stop::record_stop;
use crate::wire::think_tags::{ThinkTags, take_unopened_thought};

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

pub struct OllamaFormat;

impl WireFormat for OllamaFormat {
    fn route(&self) -> &'static str {
        "api/chat"
    }

    fn default_base_url(&self) -> Option<&'static str> {
        Some("http://127.0.0.1:11434")
    }

    fn base_path(&self, written: &str) -> String {
        written.trim_end_matches("/v1").trim_end_matches("/api").to_owned()
    }

    /// The base URL ends in `/v1` when an instance of another kind turns out to be on Ollama.
    fn url(&self, base: &Url, _model: &str) -> Url {
        root_url(base, self.route())
    }

    fn encode(&self, input: &EncodeInput) -> serde_json::Result<Vec<u8>> {
        encoding::body(input, settings(input), conversation(input))
    }

    fn framing(&self) -> Framing {
        Framing::JsonLines
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(OllamaDecoder::default())
    }
}

fn settings(input: &EncodeInput) -> Value {
    let think = match input.reasoning() {
        None => Value::Null,
        Some(ReasoningSetting::Off) => json!(false),
        Some(ReasoningSetting::On | ReasoningSetting::Budget(_)) => json!(true),
        Some(ReasoningSetting::Effort(effort)) => json!(effort),
    };
    let mut settings = json!({
        "model": input.config.model,
        "stream": true,
        // Without these two, an overflow silently drops the start of the conversation.
        "truncate": false,
        "shift": false,
        "think": think,
        "options": {},
    });
    if let Some(window) = input.window {
        settings["options"]["num_ctx"] = window.into();
    }
    if let Some(cap) = input.output_cap() {
        settings["options"]["num_predict"] = cap.into();
    }
    if input.config.kind != ProviderKind::Ollama {
        translate_extra_body(&input.config.extra_body, &mut settings);
    }
    settings
}

fn conversation<'a>(input: &EncodeInput<'a>) -> Conversation<'a> {
    let request = input.request;
    // This API has no tool choice, so calls are forbidden by leaving out the tools.
    let tools = if request.forbid_tools { &[] } else { request.tools };
    let mut messages = Vec::with_capacity(request.messages.len() + 1);
    if !request.system.is_empty() {
        messages.push(Entry { role: "system", content: request.system, ..Entry::default() });
    }
    for message in request.messages {
        messages.push(entry(input, message));
    }
    Conversation { tools: encoding::function_tools(tools), messages }
}

/// Gives effect to an `extraBody` that was written for Ollama's `/v1`.
fn translate_extra_body(extra_body: &Map<String, Value>, settings: &mut Value) {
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

fn entry<'a>(input: &EncodeInput<'a>, message: &'a Message) -> Entry<'a> {
    let data_of = |images| input.images(images).map(|image| image.data).collect();
    match message {
        Message::User { text, images } => {
            Entry { role: "user", content: text, images: data_of(images), ..Entry::default() }
        }
        Message::Assistant { text, calls, reasoning } => Entry {
            role: "assistant",
            content: text,
            thinking: input.own_reasoning(reasoning).map(|reasoning| reasoning.text.as_str()),
            tool_calls: calls
                .iter()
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

#[derive(Default)]
struct OllamaDecoder {
    think_tags: ThinkTags,
}

impl Decoder for OllamaDecoder {
    fn event(&mut self, data: &str, reply: &mut PartialReply) -> Result<Flow, Fault> {
        let line: Line = parse(data)?;
        if line.error.is_some() {
            return Err(Fault::reported(data));
        }
        let delta = line.message.unwrap_or_default();
        reply.reasoning.push_str(&delta.thinking.unwrap_or_default());
        self.think_tags.push(&delta.content.unwrap_or_default(), reply);
        for call in delta.tool_calls.unwrap_or_default() {
            reply.calls.push(RawCall {
                id: call.id.unwrap_or_default(),
                name: call.function.name,
                arguments: arguments_of(call.function.arguments),
            });
        }
        if !line.done {
            return Ok(Flow::More);
        }
        self.think_tags.flush(reply);
        take_unopened_thought(reply);
        record_stop(&line.done_reason.unwrap_or_default(), reply)?;
        reply.tokens = Some(Tokens {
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
