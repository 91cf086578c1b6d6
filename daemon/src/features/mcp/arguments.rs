//! Gives arguments the types that a tool's schema asks for, where a model's meaning is clear.

use serde_json::{Map, Value};

/// `schema` is a portable one, so it has no references and is not deep.
pub fn conform(arguments: &mut Map<String, Value>, schema: &Value) {
    for (name, value) in arguments {
        let property = schema["properties"].get(name);
        conform_value(value, property.unwrap_or(&schema["additionalProperties"]));
    }
}

fn conform_value(value: &mut Value, schema: &Value) {
    if shapes_for(value, schema).is_empty() {
        let converted = match &*value {
            Value::String(text) => serde_json::from_str(text).ok(),
            // The text of a fraction is lost: 1.10 would become "1.1".
            Value::Number(number) if !number.is_f64() => Some(number.to_string().into()),
            _ => None,
        };
        match converted {
            Some(converted) if !shapes_for(&converted, schema).is_empty() => *value = converted,
            // The server says what is wrong with it.
            _ => return,
        }
    }
    // If several alternatives fit, it is not clear what types the value's parts should have.
    let [shape] = shapes_for(value, schema)[..] else { return };
    match value {
        Value::Object(fields) => conform(fields, shape),
        Value::Array(items) => {
            for item in items {
                conform_value(item, &shape["items"]);
            }
        }
        _ => {}
    }
}

/// The schema, or those of its alternatives, whose type the value has.
fn shapes_for<'a>(value: &Value, schema: &'a Value) -> Vec<&'a Value> {
    let fits = match (&schema["type"], schema["anyOf"].as_array()) {
        (Value::Null, Some(alternatives)) => {
            return alternatives.iter().flat_map(|shape| shapes_for(value, shape)).collect();
        }
        (Value::Null, None) => true,
        (Value::Array(names), _) => names.iter().any(|name| has_type(value, name)),
        (name, _) => has_type(value, name),
    };
    if fits { vec![schema] } else { Vec::new() }
}

fn has_type(value: &Value, name: &Value) -> bool {
    match name.as_str() {
        Some("object") => value.is_object(),
        Some("array") => value.is_array(),
        Some("string") => value.is_string(),
        Some("integer") => value.is_i64() || value.is_u64(),
        Some("number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        _ => value.is_null(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn converts_only_what_is_clear() {
        let integer = json!({"type": "integer"});
        for (schema, given, expected) in [
            (integer.clone(), json!("5"), json!(5)),
            (integer.clone(), json!("5.5"), json!("5.5")),
            (integer.clone(), json!("five"), json!("five")),
            (json!({"type": "boolean"}), json!("true"), json!(true)),
            (json!({"type": "string"}), json!(7), json!("7")),
            (json!({"type": "string"}), json!("[1]"), json!("[1]")),
            (json!({"type": ["integer", "string"]}), json!("5"), json!("5")),
            (json!({"anyOf": [integer, {"type": "null"}]}), json!("5"), json!(5)),
            (json!({"type": "array", "items": integer}), json!(r#"["1", 2]"#), json!([1, 2])),
            (json!({"properties": {"n": integer}}), json!({"n": "1"}), json!({"n": 1})),
            (json!({}), json!("5"), json!("5")),
        ] {
            let mut arguments = serde_json::Map::new();
            arguments.insert("a".to_owned(), given);
            super::conform(&mut arguments, &json!({"properties": {"a": schema}}));
            assert_eq!(arguments["a"], expected, "{schema}");
        }
    }
}
