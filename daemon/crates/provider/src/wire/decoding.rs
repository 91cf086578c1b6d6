//! Pieces that several decoders have in common.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::fault::Fault;

pub fn parse<'a, Event: Deserialize<'a>>(data: &'a str) -> Result<Event, Fault> {
    serde_json::from_str(data)
        .map_err(|error| Fault::Broken(format!("an event can't be read ({error}): {data}")))
}

/// The text of a JSON string. Any other value counts as empty.
pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a JSON array. Any other value counts as empty.
pub fn items_of(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => &[],
    }
}

/// The arguments of a call as JSON text. Servers send such a text, or the object itself.
pub fn arguments_of(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// Adds a streamed piece to a string field of a JSON object.
pub fn append(object: &mut Map<String, Value>, key: &str, piece: &str) {
    if let Some(Value::String(text)) = object.get_mut(key) {
        text.push_str(piece);
    } else {
        object.insert(key.into(), piece.into());
    }
}
