//! Pieces that several encoders have in common.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::input::EncodeInput;
use crate::message::ToolSpec;

/// The keys that hold the conversation, which `extraBody` can't replace.
pub const RESERVED_KEYS: [&str; 7] =
    ["system", "instructions", "systemInstruction", "tools", "messages", "input", "contents"];

/// What Gemini accepts on a call that it did not sign: `skip_thought_signature_validator` in base64.
pub const PLACEHOLDER_SIGNATURE: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

/// Serialises a body: the settings with `extraBody` merged in, and then the conversation.
/// A setting that is `null` is left out.
pub fn body(
    input: &EncodeInput,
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
        merge(settings, &input.config.extra_body);
        settings.retain(|key, value| !value.is_null() && !RESERVED_KEYS.contains(&key.as_str()));
    }
    serde_json::to_vec(&Body { settings, conversation })
}

/// Applies a patch, in which objects are merged, `null` removes a key, and other values replace.
fn merge(target: &mut Map<String, Value>, patch: &Map<String, Value>) {
    for (key, value) in patch {
        match (target.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(patch)) => merge(inner, patch),
            (_, Value::Null) => {
                target.shift_remove(key);
            }
            _ => {
                target.insert(key.clone(), value.clone());
            }
        }
    }
}

/// A tool as Chat Completions and Ollama declare it.
#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub struct FunctionTool<'a> {
    function: Function<'a>,
}

/// What every format that calls it a function says of a tool.
#[derive(Serialize)]
pub struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

impl<'a> Function<'a> {
    pub fn new(spec: &'a ToolSpec) -> Self {
        Self { name: &spec.name, description: &spec.description, parameters: &spec.parameters }
    }
}

pub fn function_tools(tools: &[ToolSpec]) -> Vec<FunctionTool<'_>> {
    tools.iter().map(|spec| FunctionTool { function: Function::new(spec) }).collect()
}

/// The content of a message. It is plain text where possible, since not every server takes parts.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Content<'a, Part> {
    Text(&'a str),
    /// A text that was put together for this request.
    Joined(String),
    Parts(Vec<Part>),
}

impl<'a, Part> Content<'a, Part> {
    pub fn new(text: &'a str, text_part: impl FnOnce(&'a str) -> Part, images: Vec<Part>) -> Self {
        if images.is_empty() {
            return Self::Text(text);
        }
        let mut parts = images;
        if !text.is_empty() {
            parts.insert(0, text_part(text));
        }
        Self::Parts(parts)
    }
}

pub fn non_empty(text: &str) -> Option<&str> {
    if text.is_empty() { None } else { Some(text) }
}

/// Serialises arguments as a string that holds JSON.
pub fn as_json_text<S: Serializer>(
    arguments: &Map<String, Value>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let text = serde_json::to_string(arguments).map_err(serde::ser::Error::custom)?;
    serializer.serialize_str(&text)
}
