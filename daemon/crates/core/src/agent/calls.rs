//! Turns the calls that a model made into calls that every provider takes back.

use std::collections::HashSet;

use cxagent_protocol::ToolCall;
use cxagent_provider::{Reply, Stop};
use serde_json::{Map, Value};

use crate::session::new_short_id;
use crate::tool::ToolError;

/// The longest id that all providers take.
const MAX_ID_BYTES: usize = 40;
const MAX_NAME_CHARS: usize = 64;
/// An event wraps the arguments in more levels, and must still be shallow enough to be read back.
const MAX_ARGUMENT_DEPTH: usize = 63;

pub struct ParsedCall {
    pub call: ToolCall,
    /// Why its arguments can't be used. The call then has none.
    pub problem: Option<ToolError>,
}

/// Drops exact repeats, replaces ids that are missing, invalid or used, and parses the arguments.
pub fn parse_calls(reply: &Reply, used_ids: &HashSet<String>) -> Vec<ParsedCall> {
    let mut ids_in_reply = HashSet::new();
    let mut calls = Vec::new();
    for (index, raw) in reply.calls.iter().enumerate() {
        if !raw.id.is_empty() && reply.calls[..index].contains(raw) {
            continue;
        }
        let is_valid =
            (1..=MAX_ID_BYTES).contains(&raw.id.len()) && raw.id.chars().all(is_word_character);
        let is_taken = used_ids.contains(&raw.id) || ids_in_reply.contains(&raw.id);
        let call_id = if is_valid && !is_taken { raw.id.clone() } else { new_short_id() };
        ids_in_reply.insert(&raw.id);

        let is_cut = reply.stop == Stop::Length && index + 1 == reply.calls.len();
        let (arguments, problem) = match parse_arguments(&raw.arguments, is_cut) {
            Ok(arguments) => (arguments, None),
            Err(problem) => (Map::new(), Some(problem)),
        };
        let call = ToolCall { call_id, name: sanitise_name(&raw.name), arguments };
        calls.push(ParsedCall { call, problem });
    }
    calls
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-".contains(character)
}

/// Servers let parts of a chat template into a name, as in `functions.grep<|channel|>commentary`
/// or `functions.grep:0`.
fn sanitise_name(name: &str) -> String {
    let mut name = name.split_once("<|").map_or(name, |(name, _tokens)| name);
    if let Some(rest) = name.trim_start().strip_prefix("functions.") {
        name = rest.split_once(':').map_or(rest, |(name, _number)| name);
    }
    let characters = name.trim().chars().take(MAX_NAME_CHARS);
    let name: String = characters
        .map(|character| if is_word_character(character) { character } else { '_' })
        .collect();
    if name.is_empty() { "unnamed".to_owned() } else { name }
}

fn parse_arguments(text: &str, is_cut: bool) -> Result<Map<String, Value>, ToolError> {
    let parsed = match serde_json::from_str(text) {
        // Some models encode the object twice.
        Ok(Value::String(inner)) => serde_json::from_str(&inner),
        parsed => parsed,
    };
    match parsed {
        Ok(Value::Object(arguments)) if depth(arguments.values()) <= MAX_ARGUMENT_DEPTH => Ok(arguments),
        _ if is_cut => Err("The call was cut off by the output limit, and was not run. \
            Do less in one call, such as a part of the file at a time."
            .into()),
        Ok(Value::Null) => Ok(Map::new()),
        Err(_) if text.trim().is_empty() => Ok(Map::new()),
        Ok(_) => {
            Err("The arguments must be one JSON object, with a key for each parameter.".into())
        }
        Err(error) => Err(format!(
            "The arguments are not valid JSON: {error}. You sent: {text:.200}\nCall again with one JSON object."
        ).into()),
    }
}

/// The number of levels in an array or object that has these values.
fn depth<'a>(values: impl Iterator<Item = &'a Value>) -> usize {
    let below = values.map(|value| match value {
        Value::Array(items) => depth(items.iter()),
        Value::Object(fields) => depth(fields.values()),
        _ => 0,
    });
    1 + below.max().unwrap_or(0)
}
