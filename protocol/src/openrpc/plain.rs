//! Rewrites the derived schemas into the plain forms of which generators make usable types.

use serde_json::{Map, Value, json};

type Schemas = Map<String, Value>;

const PATH: &str = "#/components/schemas/";
const ANY_TYPE: [&str; 6] = ["object", "array", "string", "number", "boolean", "null"];

/// Gives every schema a title, and every variant of a union a whole schema of its own.
pub(super) fn components(mut derived: Schemas) -> Schemas {
    for schema in derived.values_mut() {
        simplify(schema);
    }
    let mut plain = Schemas::new();
    for (name, schema) in &derived {
        let mut schema = schema.clone();
        if let Some(variants) = schema["oneOf"].as_array() {
            let mut references = Vec::new();
            for variant in variants {
                let tag = variant["properties"]["type"]["const"].as_str().unwrap_or_default();
                let title = pascal_case(tag) + name;
                references.push(json!({ "$ref": format!("{PATH}{title}") }));
                plain.insert(title, whole_variant(&schema, variant, &derived));
            }
            let description = schema["description"].as_str().unwrap_or(name);
            schema = json!({ "description": description, "oneOf": references });
        }
        plain.insert(name.clone(), schema);
    }
    for (name, schema) in &mut plain {
        schema["title"] = json!(name);
    }
    plain
}

/// Simplifies a schema and all that it holds.
pub(super) fn simplify(schema: &mut Value) {
    if *schema == true {
        *schema = json!({});
    }
    join_words(schema);
    let Value::Object(keywords) = schema else { return };
    // Formats such as `uint64` are Rust's, and a default of `null` or `[]` tells a reader nothing.
    keywords.retain(|keyword, _| keyword != "format" && keyword != "default");
    // Some generators take a schema without a type for that of an object.
    if keywords.keys().all(|keyword| keyword == "description") {
        keywords.insert("type".into(), json!(ANY_TYPE));
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(simplify),
            ("oneOf" | "anyOf" | "allOf", Value::Array(parts)) => {
                parts.iter_mut().for_each(simplify);
            }
            ("items" | "additionalProperties", value @ Value::Object(_)) => simplify(value),
            _ => {}
        }
    }
}

/// Words that have descriptions are derived as alternatives. This makes them one `enum`.
fn join_words(schema: &mut Value) {
    let Some(alternatives) = schema["oneOf"].as_array() else { return };
    if alternatives.iter().any(|alternative| alternative["type"] != "string") {
        return;
    }
    let mut words = Vec::new();
    let mut paragraphs = Vec::from_iter(schema["description"].as_str().map(String::from));
    for alternative in alternatives {
        words.extend(alternative["enum"].as_array().into_iter().flatten());
        words.extend(alternative.get("const"));
        if let Some(word) = alternative["const"].as_str()
            && let Some(meaning) = alternative["description"].as_str()
        {
            paragraphs.push(format!("`{word}`: {meaning}"));
        }
    }
    *schema = json!({ "description": paragraphs.join("\n\n"), "type": "string", "enum": words });
}

/// Puts the fields of the union, of the variant and of the variant's body into one object.
fn whole_variant(union: &Value, variant: &Value, schemas: &Schemas) -> Value {
    let reference = variant["allOf"][0]["$ref"].as_str().and_then(|path| path.strip_prefix(PATH));
    let body = reference.and_then(|name| schemas.get(name)).unwrap_or(&Value::Null);
    let mut whole = json!({ "type": "object" });
    let mut properties = Map::new();
    let mut required = Vec::new();
    for part in [union, variant, body] {
        properties.extend(part["properties"].as_object().cloned().unwrap_or_default());
        required.extend(part["required"].as_array().cloned().unwrap_or_default());
    }
    for keyword in ["description", "additionalProperties"] {
        if let Some(value) = variant.get(keyword).or(body.get(keyword)) {
            whole[keyword] = value.clone();
        }
    }
    whole["properties"] = properties.into();
    whole["required"] = required.into();
    whole
}

/// `turn.ended` gives `TurnEnded`.
fn pascal_case(tag: &str) -> String {
    let mut name = String::new();
    for word in tag.split(['.', '-']) {
        let mut letters = word.chars();
        name.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        name.extend(letters);
    }
    name
}
