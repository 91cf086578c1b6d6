//! Pieces that several wire formats have in common.

use std::borrow::Cow;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::EncodeInput;
use crate::error::Fault;
use crate::message::ToolSpec;

/// The keys that hold the conversation, which `extraBody` can't replace.
pub const RESERVED_KEYS: [&str; 5] = ["system", "instructions", "tools", "messages", "input"];

/// Serialises a body: the settings with `extraBody` merged in, and then the conversation.
pub fn body(
    outgoing: &EncodeInput,
    mut settings: Value,
    conversation: impl Serialize,
) -> serde_json::Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Body<Conversation> {
        #[serde(flatten)]
        settings: Value,
        #[serde(flatten)]
        conversation: Conversation,
    }

    if let Value::Object(settings) = &mut settings {
        merge(settings, &outgoing.config.extra_body);
        settings.retain(|key, value| !value.is_null() && !RESERVED_KEYS.contains(&key.as_str()));
    }
    serde_json::to_vec(&Body { settings, conversation })
}

/// Objects are merged, `null` removes a key, and any other value replaces.
fn merge(target: &mut Map<String, Value>, patch: &Map<String, Value>) {
    for (key, value) in patch {
        match (target.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(patch)) => merge(inner, patch),
            (_, Value::Null) => drop(target.shift_remove(key)),
            _ => drop(target.insert(key.clone(), value.clone())),
        }
    }
}

/// A tool as Chat Completions and Ollama declare it.
#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub struct FunctionTool<'a> {
    function: &'a ToolSpec,
}

pub fn function_tools(tools: &[ToolSpec]) -> Vec<FunctionTool<'_>> {
    tools.iter().map(|function| FunctionTool { function }).collect()
}

/// An image with its base64 data. It serialises as a `data:` URL.
pub struct Picture<'a> {
    pub media_type: &'a str,
    pub data: &'a str,
}

impl Serialize for Picture<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("data:{};base64,{}", self.media_type, self.data))
    }
}

/// Message content: plain text where possible, since not every server takes parts.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Content<'a, Part> {
    Text(&'a str),
    Parts(Vec<Part>),
}

impl<'a, Part> Content<'a, Part> {
    pub fn new(
        text: &'a str,
        text_part: impl FnOnce(&'a str) -> Part,
        images: impl Iterator<Item = Part>,
    ) -> Self {
        let mut images = images.peekable();
        if images.peek().is_none() {
            return Self::Text(text);
        }
        Self::Parts(non_empty(text).map(text_part).into_iter().chain(images).collect())
    }
}

pub fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// Serialises arguments as a string that holds JSON.
pub fn as_json_text<S: Serializer>(
    arguments: &Map<String, Value>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&serde_json::to_string(arguments).map_err(serde::ser::Error::custom)?)
}

/// Which call ids a provider accepts. The ids of another provider may break its rule.
#[derive(Clone, Copy)]
pub enum IdRule {
    Any,
    /// Letters, digits, `_` and `-`, up to this many.
    Word(usize),
    NineAlphanumerics,
}

impl IdRule {
    /// The id itself if it is accepted, else a digest of it, which is the same in every request.
    pub fn fit(self, id: &str) -> Cow<'_, str> {
        let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
        let length = match self {
            Self::Word(longest) if id.len() > longest || !id.bytes().all(is_word) => 24,
            Self::NineAlphanumerics
                if id.len() != 9 || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) =>
            {
                9
            }
            _ => return id.into(),
        };
        format!("{:x}", Sha256::digest(id))[..length].to_owned().into()
    }
}

pub fn parse<'a, Event: Deserialize<'a>>(data: &'a str) -> Result<Event, Fault> {
    serde_json::from_str(data)
        .map_err(|error| Fault::Broken(format!("an event can't be read ({error}): {data}")))
}

/// A string field of a JSON object, or nothing.
pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Arguments come as a string that holds JSON, or as the object itself.
pub fn arguments_of(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// Adds a streamed piece to a string field of a JSON object.
pub fn append(object: &mut Map<String, Value>, key: &str, piece: &str) {
    match object.get_mut(key) {
        Some(Value::String(text)) => text.push_str(piece),
        _ => drop(object.insert(key.into(), piece.into())),
    }
}
