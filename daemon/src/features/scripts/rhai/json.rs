//! Values between Rhai and JSON.

use rhai::Dynamic;
use serde_json::{Number, Value};

use super::Dialect;

/// Well within what the daemon's JSON parser takes.
const MAX_DEPTH: usize = 64;

impl Dialect {
    pub fn to_json(&self, value: &Dynamic) -> Result<Value, String> {
        self.to_json_at(value, 0)
    }

    fn to_json_at(&self, value: &Dynamic, depth: usize) -> Result<Value, String> {
        if depth > MAX_DEPTH {
            return Err(format!("a value is nested over {MAX_DEPTH} levels deep"));
        }
        let inner = |item| self.to_json_at(item, depth + 1);
        if let Some(own) = (self.own_to_json)(value) {
            Ok(own)
        } else if let Ok(items) = value.as_array_ref() {
            items.iter().map(inner).collect()
        } else if let Ok(map) = value.as_map_ref() {
            map.iter().map(|(key, item)| Ok((key.as_str(), inner(item)?))).collect()
        } else if value.is_string() || value.is_char() {
            Ok(value.to_string().into())
        } else if value.is_unit() {
            Ok(Value::Null)
        } else {
            let float = || value.as_float().ok().and_then(Number::from_f64).map(Value::from);
            let plain = value.as_bool().map(Value::from).or(value.as_int().map(Value::from));
            plain.ok().or_else(float).ok_or_else(|| format!("{value} has no form in JSON"))
        }
    }

    pub fn to_rhai(&self, value: Value) -> Dynamic {
        (self.own_from_json)(&value).unwrap_or_else(|| match value {
            Value::Null => Dynamic::UNIT,
            Value::Bool(flag) => flag.into(),
            Value::Number(number) => match number.as_i64() {
                Some(whole) => whole.into(),
                None => number.as_f64().map_or(Dynamic::UNIT, Dynamic::from_float),
            },
            Value::String(text) => text.into(),
            Value::Array(items) => {
                Dynamic::from_array(items.into_iter().map(|item| self.to_rhai(item)).collect())
            }
            Value::Object(map) => Dynamic::from_map(
                map.into_iter().map(|(key, item)| (key.into(), self.to_rhai(item))).collect(),
            ),
        })
    }
}
