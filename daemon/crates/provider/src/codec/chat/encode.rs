//! Writes a Chat Completions request in the form that the model's profile asks for.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use cxagent_protocol::ToolCall;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::stored;
use crate::call_id::CallIdRule;
use crate::config::ReasoningSetting;
use crate::message::{Image, Message, Reasoning};
use crate::profile::{CacheHint, ModelProfile, ReasoningStyle};
use crate::thinking::usual_effort_for;
use crate::wire::cache_mark::CacheMark;
use crate::wire::encoding::{self, Content, FunctionTool, non_empty};
use crate::wire::input::{EncodeInput, LoadedImage};
use crate::wire::think_tags::{CLOSER, OPENER};

const TOOL_IMAGES_CAPTION: &str = "These are the images from the tool results above.";
const REPLY_AFTER_RESULTS: &str = "I have the results.";
const CACHE_KEYS: CallIdRule = CallIdRule::Word { max_length: 64 };

/// The `extra_content` of a call that Gemini did not sign.
static PLACEHOLDER_SIGNATURE: LazyLock<Value> =
    LazyLock::new(|| json!({"google": {"thought_signature": encoding::PLACEHOLDER_SIGNATURE}}));

pub fn encode(input: &EncodeInput) -> serde_json::Result<Vec<u8>> {
    let tools = encoding::function_tools(input.request.tools);
    let mut messages = messages(input);
    if input.profile.numbers_calls {
        number_calls(&mut messages);
    }
    if input.profile.is_claude {
        mark_for_cache(&mut messages, CacheMark::new(input.config));
    }
    encoding::body(input, settings(input), Conversation { tools, messages })
}

fn settings(input: &EncodeInput) -> Value {
    let EncodeInput { config, profile, .. } = input;
    let mut settings = json!({"model": config.model, "stream": true});
    if profile.accepts_stream_options {
        settings["stream_options"] = json!({"include_usage": true});
    }
    settings[profile.output_cap_key] = input.output_cap().into();
    if input.forbids_tools() {
        settings["tool_choice"] = "none".into();
    }
    match profile.cache_hint {
        CacheHint::None => {}
        CacheHint::PromptCacheKey => {
            settings["prompt_cache_key"] = CACHE_KEYS.fit(input.conversation_id).into();
        }
        CacheHint::SessionId => settings["session_id"] = input.conversation_id.into(),
    }
    if let Some(reasoning) = input.reasoning() {
        set_reasoning(&mut settings, reasoning_style(input), &reasoning);
    }
    settings
}

/// Behind a gateway the host says nothing, so there the model decides on the fields.
fn reasoning_style(input: &EncodeInput) -> ReasoningStyle {
    let facts = input.facts;
    let wanted = input.config.reasoning_at(input.request.effort);
    let names_effort = matches!(wanted, Some(ReasoningSetting::Effort(_)));
    match input.profile.reasoning_style {
        ReasoningStyle::Object => ReasoningStyle::Object,
        _ if facts.thinking.has_chat_switch => ReasoningStyle::ThinkingSwitch,
        ReasoningStyle::ChatTemplate if facts.is_known || (facts.is_hosted && names_effort) => {
            ReasoningStyle::Effort
        }
        style => style,
    }
}

fn set_reasoning(settings: &mut Value, style: ReasoningStyle, reasoning: &ReasoningSetting) {
    use ReasoningSetting::{Budget, Effort, Off, On};
    let is_enabled = *reasoning != Off;
    match (style, reasoning) {
        (ReasoningStyle::Object, Effort(effort)) => settings["reasoning"]["effort"] = json!(effort),
        (ReasoningStyle::Object, Budget(tokens)) => {
            settings["reasoning"]["max_tokens"] = json!(tokens);
        }
        (ReasoningStyle::Object, On | Off) => settings["reasoning"]["enabled"] = is_enabled.into(),
        (_, Effort(effort)) => settings["reasoning_effort"] = json!(effort),
        (ReasoningStyle::ThinkingSwitch, _) => {
            let switch = if is_enabled { "enabled" } else { "disabled" };
            settings["thinking"]["type"] = switch.into();
        }
        (ReasoningStyle::ChatTemplate, _) => {
            settings["chat_template_kwargs"]["enable_thinking"] = is_enabled.into();
            if let Budget(tokens) = reasoning {
                settings["thinking_budget_tokens"] = json!(tokens);
            }
        }
        (ReasoningStyle::Effort, Budget(tokens)) => {
            settings["reasoning_effort"] = json!(usual_effort_for(*tokens));
        }
        (ReasoningStyle::Effort, _) => {
            let effort = if is_enabled { "medium" } else { "none" };
            settings["reasoning_effort"] = effort.into();
        }
    }
}

fn messages<'a>(input: &EncodeInput<'a>) -> Vec<Entry<'a>> {
    let EncodeInput { request, profile, .. } = *input;
    let mut entries = Vec::with_capacity(request.messages.len() + 1);
    if !request.system.is_empty() {
        entries.push(Entry::new("system", Content::Text(request.system)));
    }
    // A tool message holds text only, so its images wait for the user message after the results.
    let mut pending_images = Vec::new();
    for message in request.messages {
        match &**message {
            Message::User { text, images } => {
                pending_images.extend(image_parts(input, images));
                push_user(&mut entries, text, std::mem::take(&mut pending_images), profile);
            }
            Message::Assistant { text, calls, reasoning } => {
                if !pending_images.is_empty() {
                    let images = std::mem::take(&mut pending_images);
                    push_user(&mut entries, TOOL_IMAGES_CAPTION, images, profile);
                }
                entries.push(assistant(text, calls, input.own_reasoning(reasoning), profile));
            }
            Message::Tool { call_id, output, images, .. } => {
                let tool_call_id = Some(profile.call_ids.fit(call_id));
                entries.push(Entry { tool_call_id, ..Entry::new("tool", Content::Text(output)) });
                pending_images.extend(image_parts(input, images));
            }
        }
    }
    if !pending_images.is_empty() {
        push_user(&mut entries, TOOL_IMAGES_CAPTION, pending_images, profile);
    }
    entries
}

fn image_parts<'a>(input: &EncodeInput<'a>, images: &'a [Image]) -> Vec<Part<'a>> {
    input.images(images).map(|url| Part::ImageUrl { image_url: ImageUrl { url } }).collect()
}

fn push_user<'a>(
    entries: &mut Vec<Entry<'a>>,
    text: &'a str,
    images: Vec<Part<'a>>,
    profile: &ModelProfile,
) {
    let follows_result = entries.last().is_some_and(|last| last.role == "tool");
    if follows_result && profile.needs_reply_after_results {
        entries.push(Entry::new("assistant", Content::Text(REPLY_AFTER_RESULTS)));
    }
    let content = Content::new(text, Part::text, images);
    entries.push(Entry::new("user", content));
}

fn assistant<'a>(
    text: &'a str,
    calls: &'a [ToolCall],
    reasoning: Option<&'a Reasoning>,
    profile: &ModelProfile,
) -> Entry<'a> {
    let (thought, opaque) = match reasoning {
        Some(reasoning) => (non_empty(&reasoning.text), &reasoning.opaque),
        None => (None, &Value::Null),
    };
    let mut entry = Entry::new("assistant", Content::Text(text));
    for (position, call) in calls.iter().enumerate() {
        entry.tool_calls.push(Call {
            id: profile.call_ids.fit(&call.call_id),
            function: Function { name: &call.name, arguments: &call.arguments },
            extra_content: non_null(&opaque[stored::EXTRAS][position]),
        });
    }

    // Reasoning goes back in the field that it came in.
    if let Some(details) = non_null(&opaque[stored::DETAILS]) {
        entry.reasoning_details = Some(Cow::Borrowed(details));
        return entry;
    }
    if profile.needs_thought_signature {
        sign_first_call(&mut entry, profile);
    }
    match (thought, opaque[stored::FIELD].as_str()) {
        (Some(thought), Some("content")) => {
            let mut parts = vec![Part::Thinking { thinking: vec![Part::text(thought)] }];
            if !text.is_empty() {
                parts.push(Part::text(text));
            }
            entry.content = Content::Parts(parts);
        }
        (Some(thought), Some(stored::IN_TAGS)) => {
            entry.content = Content::Joined(format!("{OPENER}{thought}{CLOSER}\n\n{text}"));
        }
        (Some(_), Some("reasoning")) => entry.reasoning = thought,
        (Some(_), _) => entry.reasoning_content = thought,
        (None, _) => entry.reasoning_content = profile.reasoning_placeholder,
    }
    entry
}

/// Gives the first call what Gemini accepts for a signature, unless it has a real one.
fn sign_first_call(entry: &mut Entry, profile: &ModelProfile) {
    let Some(call) = entry.tool_calls.first_mut() else { return };
    // OpenRouter has all reasoning in a form of its own.
    if profile.reasoning_style == ReasoningStyle::Object {
        let detail = json!({
            "type": "reasoning.encrypted",
            "format": "google-gemini-v1",
            "index": 0,
            "id": call.id,
            "data": "skip_thought_signature_validator",
        });
        entry.reasoning_details = Some(Cow::Owned(json!([detail])));
    } else if call.extra_content.is_none() {
        call.extra_content = Some(&*PLACEHOLDER_SIGNATURE);
    }
}

/// Gives the calls the ids that Kimi writes, which count from the start of the conversation. Shown
/// any others, it imitates them, and the server no longer recognises its calls.
fn number_calls(entries: &mut [Entry]) {
    let mut new_ids = HashMap::new();
    for entry in entries {
        for call in &mut entry.tool_calls {
            let new_id = format!("functions.{}:{}", call.function.name, new_ids.len());
            let old_id = std::mem::replace(&mut call.id, new_id.clone().into());
            new_ids.insert(old_id.into_owned(), new_id);
        }
        if let Some(new_id) = entry.tool_call_id.as_deref().and_then(|id| new_ids.get(id)) {
            entry.tool_call_id = Some(new_id.clone().into());
        }
    }
}

/// Marks the system prompt, the end of the request before this one, and this one's end. Only a part
/// can have a mark, so every text that may get one is a part from the start.
fn mark_for_cache<'a>(entries: &mut [Entry<'a>], mark: CacheMark<'a>) {
    for entry in entries.iter_mut() {
        if let Content::Text(text) = entry.content
            && entry.role != "assistant"
            && !text.trim().is_empty()
        {
            entry.content = Content::Parts(vec![Part::text(text)]);
        }
    }
    let system_end = entries.iter().take_while(|entry| entry.role == "system").count();
    let previous_end = entries.iter().rposition(|entry| entry.role == "assistant").unwrap_or(0);
    for end in [system_end, previous_end, entries.len()] {
        if let Some(slot) = entries[..end].iter_mut().rev().find_map(Entry::place_for_mark) {
            *slot = Some(mark);
        }
    }
}

fn non_null(value: &Value) -> Option<&Value> {
    if value.is_null() { None } else { Some(value) }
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
    reasoning_details: Option<Cow<'a, Value>>,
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

    /// The mark of the last text part, if there is such a part.
    fn place_for_mark(&mut self) -> Option<&mut Option<CacheMark<'a>>> {
        let Content::Parts(parts) = &mut self.content else { return None };
        parts.iter_mut().rev().find_map(|part| match part {
            Part::Text { cache_control, .. } => Some(cache_control),
            Part::ImageUrl { .. } | Part::Thinking { .. } => None,
        })
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text {
        text: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheMark<'a>>,
    },
    ImageUrl {
        image_url: ImageUrl<'a>,
    },
    Thinking {
        thinking: Vec<Part<'a>>,
    },
}

impl<'a> Part<'a> {
    fn text(text: &'a str) -> Self {
        Self::Text { text, cache_control: None }
    }
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: LoadedImage<'a>,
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
    #[serde(serialize_with = "encoding::as_json_text")]
    arguments: &'a Map<String, Value>,
}
