//! What one kind of script adds to Rhai, and how its values convert to and from JSON.

use anyhow::{Result, bail};
use cxagent_protocol::ScriptKind;
use rhai::{Dynamic, Engine};
use serde_json::{Number, Value};

/// This is well within what the daemon's JSON parser takes.
const MAX_DEPTH: usize = 64;

pub struct Dialect {
    pub kind: ScriptKind,
    pub variables: &'static [&'static str],
    /// The daemon's functions, each with its number of arguments. `print` and `debug` call `log`.
    pub functions: &'static [(&'static str, usize)],
    /// Registers custom types and their functions, which run in the helper process.
    pub register_types: fn(&mut Engine),
    /// Converts a value if it is of a custom type.
    pub custom_to_json: fn(&Dynamic) -> Option<Value>,
    /// Converts a value if it stands for one of a custom type.
    pub custom_from_json: fn(&Value) -> Option<Dynamic>,
}

impl Dialect {
    pub(super) fn to_json(&self, value: &Dynamic) -> Result<Value> {
        self.to_json_at(value, 0)
    }

    fn to_json_at(&self, value: &Dynamic, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            bail!("a value is nested over {MAX_DEPTH} levels deep");
        }
        let convert = |item| self.to_json_at(item, depth + 1);
        if let Some(custom) = (self.custom_to_json)(value) {
            Ok(custom)
        } else if let Ok(items) = value.as_array_ref() {
            items.iter().map(convert).collect()
        } else if let Ok(map) = value.as_map_ref() {
            map.iter().map(|(key, item)| Ok((key.as_str(), convert(item)?))).collect()
        } else if value.is_string() || value.is_char() {
            Ok(value.to_string().into())
        } else if value.is_unit() {
            Ok(Value::Null)
        } else if let Ok(flag) = value.as_bool() {
            Ok(flag.into())
        } else if let Ok(integer) = value.as_int() {
            Ok(integer.into())
        } else if let Ok(float) = value.as_float()
            && float.is_finite()
        {
            Ok(float.into())
        } else {
            bail!("{value} has no form in JSON")
        }
    }

    pub(super) fn to_rhai(&self, value: Value) -> Dynamic {
        if let Some(custom) = (self.custom_from_json)(&value) {
            return custom;
        }
        match value {
            Value::Null => Dynamic::UNIT,
            Value::Bool(flag) => flag.into(),
            Value::Number(number) => number_to_rhai(&number),
            Value::String(text) => text.into(),
            Value::Array(items) => {
                Dynamic::from_array(items.into_iter().map(|item| self.to_rhai(item)).collect())
            }
            Value::Object(map) => Dynamic::from_map(
                map.into_iter().map(|(key, item)| (key.into(), self.to_rhai(item))).collect(),
            ),
        }
    }
}

pub fn number_to_rhai(number: &Number) -> Dynamic {
    match number.as_i64() {
        Some(integer) => integer.into(),
        None => number.as_f64().map_or(Dynamic::UNIT, Dynamic::from_float),
    }
}
