//! Tests the rewriting of tools' schemas.

use serde_json::{Value, json};

use super::adapt;

#[test]
fn an_argument_is_rewritten_into_what_providers_take() {
    let point = json!({"type": "object", "properties": {"x": {"type": "number"}}});
    let cases = [
        (
            json!({"type": "string", "description": "A code.", "pattern": "\\d+", "maxLength": 10000}),
            json!({"type": "string", "description": "A code. (pattern: \\d+, maxLength: 10000)"}),
        ),
        (
            json!({"type": "integer", "minimum": 1, "maximum": 9007199254740991_u64, "default": null}),
            json!({"type": "integer", "description": "(minimum: 1)"}),
        ),
        (json!({"const": "a", "title": "A"}), json!({"enum": ["a"]})),
        (json!({"type": "int", "enum": [], "required": true}), json!({})),
        (json!(true), json!({})),
        (json!({"type": ["array", "null"]}), json!({"type": ["array", "null"], "items": {}})),
        (json!({"type": "array", "items": [point]}), json!({"type": "array", "items": {}})),
        (json!({"oneOf": [point, {"type": "null"}]}), json!({"anyOf": [point, {"type": "null"}]})),
        (json!({"$ref": "#/$defs/point"}), point.clone()),
        (json!({"allOf": [{"$ref": "#/$defs/point"}]}), point.clone()),
        (json!({"$ref": "#/$defs/chain"}), json!({"properties": {"next": {}}})),
        (json!({"$ref": "#/$defs/missing"}), json!({})),
        (json!({"$ref": "elsewhere.json"}), json!({})),
        (
            json!({"properties": {"pattern": {}, "never": false}, "required": ["pattern", "gone"]}),
            json!({"properties": {"pattern": {}}, "required": ["pattern"]}),
        ),
    ];
    for (argument, expected) in cases {
        let chain = json!({"properties": {"next": {"$ref": "#/$defs/chain"}}});
        let schema =
            json!({"properties": {"a": argument}, "$defs": {"point": point, "chain": chain}});
        let expected = json!({"type": "object", "properties": {"a": expected}});
        assert_eq!(adapt(&schema).unwrap().schema, expected, "{argument}");
    }
}

#[test]
fn the_top_is_always_a_plain_object() {
    let alternative = |kind: &str| json!({"properties": {"kind": {"const": kind}, kind: {}}, "required": ["kind", kind]});
    let kinds = json!({"anyOf": [{"enum": ["id"]}, {"enum": ["url"]}]});
    let cases = [
        (Value::Null, json!({"properties": {}})),
        (json!({"$schema": "x", "additionalProperties": false}), json!({"properties": {}})),
        (
            json!({"anyOf": [alternative("id"), alternative("url")]}),
            json!({"properties": {"kind": kinds, "id": {}, "url": {}}, "required": ["kind"]}),
        ),
        (
            json!({"properties": {"a": {}, "b": {}}, "allOf": [{"required": ["b", "b"]}]}),
            json!({"properties": {"a": {}, "b": {}}, "required": ["b"]}),
        ),
    ];
    for (schema, mut expected) in cases {
        expected["type"] = "object".into();
        assert_eq!(adapt(&schema).unwrap().schema, expected, "{schema}");
    }
}

#[test]
fn references_that_multiply_are_refused_quickly() {
    let level = |depth: usize| {
        let next = json!({"$ref": format!("#/$defs/{}", depth + 1)});
        (depth.to_string(), json!({"allOf": vec![next; 100]}))
    };
    let schema = json!({"$ref": "#/$defs/0", "$defs": (0..8).map(level).collect::<Value>()});
    assert_eq!(adapt(&schema).err().unwrap().to_string(), "its schema is over 100 kB");
}
