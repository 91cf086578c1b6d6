//! Turns the calls that a model made into calls that every provider takes back.

use std::collections::HashSet;

use cxagent_protocol::ToolCall;
use cxagent_provider::{RawCall, Reply, Stop};
use serde_json::{Map, Value};

use crate::session::new_short_id;

/// The longest id that all providers take.
const MAX_ID: usize = 40;
const MAX_NAME: usize = 64;

pub struct ParsedCall {
    pub call: ToolCall,
    /// Why its arguments can't be used. The call then has none.
    pub problem: Option<String>,
}

/// Drops exact repeats, replaces ids that are missing, odd or `used`, and parses the arguments.
pub fn mend(reply: &Reply, used: &HashSet<String>) -> Vec<ParsedCall> {
    let mut ids = HashSet::new();
    let mut wanted = Vec::new();
    for (index, raw) in reply.calls.iter().enumerate() {
        if !raw.id.is_empty() && reply.calls[..index].contains(raw) {
            continue;
        }
        let is_plain =
            (1..=MAX_ID).contains(&raw.id.len()) && raw.id.chars().all(is_word_character);
        let is_free = is_plain && !used.contains(&raw.id) && ids.insert(&raw.id);
        let call_id = if is_free { raw.id.clone() } else { new_short_id() };
        let is_cut = reply.stop == Stop::Length && index + 1 == reply.calls.len();
        let (arguments, problem) = match arguments(raw, is_cut) {
            Ok(arguments) => (arguments, None),
            Err(problem) => (Map::new(), Some(problem)),
        };
        wanted.push(ParsedCall { call: ToolCall { call_id, name: name(raw), arguments }, problem });
    }
    wanted
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-".contains(character)
}

fn name(raw: &RawCall) -> String {
    let plain =
        raw.name.trim().chars().map(|char| if is_word_character(char) { char } else { '_' });
    Some(String::from_iter(plain.take(MAX_NAME)))
        .filter(|name| !name.is_empty())
        .unwrap_or("unnamed".into())
}

fn arguments(raw: &RawCall, is_cut: bool) -> Result<Map<String, Value>, String> {
    let parsed = match serde_json::from_str(&raw.arguments) {
        // Some models encode the object twice.
        Ok(Value::String(inner)) => serde_json::from_str(&inner),
        parsed => parsed,
    };
    match parsed {
        Ok(Value::Object(arguments)) if depth(arguments.values()) < 64 => Ok(arguments),
        _ if is_cut => Err("The call was cut off by the output limit, and was not run. \
            Do less in one call, such as a part of the file at a time."
            .into()),
        Ok(Value::Null) => Ok(Map::new()),
        Err(_) if raw.arguments.trim().is_empty() => Ok(Map::new()),
        Ok(_) => {
            Err("The arguments must be one JSON object, with a key for each parameter.".into())
        }
        Err(error) => Err(format!(
            "The arguments are not valid JSON: {error}. You sent: {:.200}\nCall again with one JSON object.",
            raw.arguments
        )),
    }
}

/// An event wraps the arguments in more levels, and must still be shallow enough to be read back.
fn depth<'a>(values: impl Iterator<Item = &'a Value>) -> usize {
    let below = values.map(|value| match value {
        Value::Array(items) => depth(items.iter()),
        Value::Object(fields) => depth(fields.values()),
        _ => 0,
    });
    1 + below.max().unwrap_or(0)
}
