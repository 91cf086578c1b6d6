//! Writes a Chat Completions request in the dialect of its host.

use std::borrow::Cow;
use std::sync::LazyLock;

use cxagent_protocol::ToolCall;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::stored;
use crate::codec::dialect::Dialect;
use crate::codec::shared::{Content, FunctionTool, IdRule, Picture, non_empty};
use crate::codec::{EncodeInput, shared};
use crate::config::ReasoningSetting;
use crate::message::{Message, Reasoning};

const TOOL_IMAGES: &str = "These are the images from the tool results above.";
const AFTER_TOOLS: &str = "I have the results.";

/// What Gemini accepts on a call that it did not sign: `skip_thought_signature_validator`.
static UNSIGNED: LazyLock<Value> = LazyLock::new(
    || json!({"google": {"thought_signature": "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="}}),
);

pub fn encode(outgoing: &EncodeInput) -> serde_json::Result<Vec<u8>> {
    let tools = shared::function_tools(outgoing.request.tools);
    shared::body(outgoing, settings(outgoing), Conversation { tools, messages: messages(outgoing) })
}

fn settings(outgoing: &EncodeInput) -> Value {
    let dialect = outgoing.dialect;
    let config = outgoing.config;
    let mut settings = json!({"model": config.model, "stream": true});
    if dialect != Dialect::Mistral {
        settings["stream_options"] = json!({"include_usage": true});
    }
    let cap_key = match dialect {
        Dialect::OpenAi | Dialect::Azure | Dialect::Groq | Dialect::OpenRouter => {
            "max_completion_tokens"
        }
        _ => "max_tokens",
    };
    settings[cap_key] = outgoing.output_cap().into();
    if outgoing.forbids_tools() {
        settings["tool_choice"] = "none".into();
    }
    if dialect == Dialect::OpenAi {
        settings["prompt_cache_key"] = IdRule::Word(64).fit(outgoing.conversation).into();
    }
    if dialect == Dialect::OpenRouter {
        settings["session_id"] = outgoing.conversation.into();
        if config.model.contains("anthropic/") {
            settings["cache_control"] = json!({"type": "ephemeral"});
        }
    }
    if let Some(reasoning) = &config.reasoning {
        set_reasoning(&mut settings, dialect, reasoning);
    }
    settings
}

fn set_reasoning(settings: &mut Value, dialect: Dialect, reasoning: &ReasoningSetting) {
    use crate::config::ReasoningSetting::{Budget, Effort, Off, On};
    let enabled = *reasoning != Off;
    match (dialect, reasoning) {
        (Dialect::OpenRouter, Effort(effort)) => settings["reasoning"]["effort"] = json!(effort),
        (Dialect::OpenRouter, Budget(tokens)) => {
            settings["reasoning"]["max_tokens"] = json!(tokens)
        }
        (Dialect::OpenRouter, On | Off) => settings["reasoning"]["enabled"] = enabled.into(),
        (_, Effort(effort)) => settings["reasoning_effort"] = json!(effort),
        (Dialect::DeepSeek, _) => {
            settings["thinking"]["type"] = if enabled { "enabled" } else { "disabled" }.into();
        }
        (Dialect::Common, _) => {
            settings["chat_template_kwargs"]["enable_thinking"] = enabled.into();
            if let Budget(tokens) = reasoning {
                settings["thinking_budget_tokens"] = json!(tokens);
            }
        }
        _ => settings["reasoning_effort"] = if enabled { "medium" } else { "none" }.into(),
    }
}

fn messages<'a>(outgoing: &EncodeInput<'a>) -> Vec<Entry<'a>> {
    let request = outgoing.request;
    let is_mistral = follows_mistral_rules(outgoing);
    let ids = match outgoing.dialect {
        _ if is_mistral => IdRule::NineAlphanumerics,
        Dialect::OpenAi | Dialect::Azure => IdRule::Word(40),
        _ => IdRule::Any,
    };
    let image_parts =
        |images| outgoing.images(images).map(|url| Part::ImageUrl { image_url: ImageUrl { url } });
    let push_user = |entries: &mut Vec<Entry<'a>>, text, images: Vec<Part<'a>>| {
        if is_mistral && entries.last().is_some_and(|last| last.role == "tool") {
            entries.push(Entry::new("assistant", Content::Text(AFTER_TOOLS)));
        }
        let content = Content::new(text, |text| Part::Text { text }, images.into_iter());
        entries.push(Entry::new("user", content));
    };

    let mut entries = Vec::with_capacity(request.messages.len() + 1);
    entries.extend(non_empty(request.system).map(|text| Entry::new("system", Content::Text(text))));
    // A tool message holds text only, so its images wait for the user message after the results.
    let mut images_due = Vec::new();
    for message in request.messages {
        match &**message {
            Message::User { text, images } => {
                images_due.extend(image_parts(images));
                push_user(&mut entries, text, std::mem::take(&mut images_due));
            }
            Message::Assistant { text, calls, reasoning } => {
                if !images_due.is_empty() {
                    push_user(&mut entries, TOOL_IMAGES, std::mem::take(&mut images_due));
                }
                entries.push(assistant(
                    text,
                    calls,
                    outgoing.own(reasoning),
                    outgoing.dialect,
                    ids,
                ));
            }
            Message::Tool { call_id, output, images, .. } => {
                let tool_call_id = Some(ids.fit(call_id));
                entries.push(Entry { tool_call_id, ..Entry::new("tool", Content::Text(output)) });
                images_due.extend(image_parts(images));
            }
        }
    }
    if !images_due.is_empty() {
        push_user(&mut entries, TOOL_IMAGES, images_due);
    }
    entries
}

/// The rules are in the chat templates of these models, so they hold on any server.
fn follows_mistral_rules(outgoing: &EncodeInput) -> bool {
    let model = outgoing.config.model.to_lowercase();
    let families = ["mistral", "mixtral", "ministral", "magistral", "codestral", "devstral"];
    outgoing.dialect == Dialect::Mistral || families.iter().any(|family| model.contains(family))
}

fn assistant<'a>(
    text: &'a str,
    calls: &'a [ToolCall],
    reasoning: Option<&'a Reasoning>,
    dialect: Dialect,
    ids: IdRule,
) -> Entry<'a> {
    let opaque = reasoning.map_or(&Value::Null, |reasoning| &reasoning.opaque);
    let present = |value: &'a Value| Some(value).filter(|value| !value.is_null());
    let mut entry = Entry::new("assistant", Content::Text(text));
    entry.tool_calls.extend(calls.iter().enumerate().map(|(position, call)| {
        let needs_signature = dialect == Dialect::Gemini && position == 0;
        Call {
            id: ids.fit(&call.call_id),
            function: Function { name: &call.name, arguments: &call.arguments },
            extra_content: present(&opaque[stored::EXTRAS][position])
                .or(needs_signature.then(|| &*UNSIGNED)),
        }
    }));
    entry.reasoning_details = present(&opaque[stored::DETAILS]);
    let thought = reasoning.and_then(|reasoning| non_empty(&reasoning.text));
    match (thought, opaque[stored::FIELD].as_str()) {
        _ if entry.reasoning_details.is_some() => {}
        (Some(thought), Some("content")) => {
            let thinking = Part::Thinking { thinking: vec![Part::Text { text: thought }] };
            let answer = non_empty(text).map(|text| Part::Text { text });
            entry.content = Content::Parts([thinking].into_iter().chain(answer).collect());
        }
        (Some(_), Some("reasoning")) => entry.reasoning = thought,
        // DeepSeek wants the field on every assistant message, whoever wrote it.
        _ => entry.reasoning_content = thought.or((dialect == Dialect::DeepSeek).then_some("")),
    }
    entry
}

#[derive(Serialize)]
struct Conversation<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<FunctionTool<'a>>,
    messages: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    role: &'static str,
    content: Content<'a, Part<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
}

impl<'a> Entry<'a> {
    fn new(role: &'static str, content: Content<'a, Part<'a>>) -> Self {
        Self {
            role,
            content,
            reasoning_content: None,
            reasoning: None,
            reasoning_details: None,
            tool_calls: Vec::new(),
            tool_call_id: None,
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: ImageUrl<'a> },
    Thinking { thinking: Vec<Part<'a>> },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: Picture<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    #[serde(serialize_with = "shared::as_json_text")]
    arguments: &'a Map<String, Value>,
}
