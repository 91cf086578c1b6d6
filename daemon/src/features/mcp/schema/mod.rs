//! Rewrites a tool's schema into the part of JSON Schema that every provider takes.
//!
//! One schema that a provider rejects fails the whole request. The rewrite only loosens, and the
//! server checks the arguments anyway. Limits that it drops are told in words.

#[cfg(test)]
mod tests;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::arguments::conform;
use super::names;

type Object = Map<String, Value>;

const MAX_BYTES: usize = 100_000;
/// Deeper parts take any value.
const MAX_DEPTH: usize = 16;
const TYPES: [&str; 7] = ["object", "array", "string", "integer", "number", "boolean", "null"];
/// llama.cpp fails to make a grammar of some of these, and Ollama drops them all.
const MOVED_TO_DESCRIPTION: [&str; 13] = [
    "default",
    "format",
    "pattern",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
    "uniqueItems",
];

/// A tool's input schema, adapted so that providers accept it.
pub struct Portable {
    pub schema: Value,
    /// Arguments whose names Anthropic would refuse: the name in `schema`, and the server's.
    pub renamed: Vec<(String, String)>,
}

impl Portable {
    /// A model's arguments, with the types and the names that the tool's own schema has.
    pub fn for_owner(&self, arguments: &Object) -> Object {
        let mut arguments = arguments.clone();
        conform(&mut arguments, &self.schema);
        for (offered, original) in &self.renamed {
            if let Some(value) = arguments.shift_remove(offered) {
                arguments.insert(original.clone(), value);
            }
        }
        arguments
    }
}

/// Makes a schema portable. An error finishes the sentence "the tool is left out, as".
pub fn adapt(schema: &Value) -> Result<Portable> {
    if !(schema.is_null() || schema.is_object()) {
        bail!("its inputSchema is not an object");
    }
    let mut rewriter = Rewriter { root: schema, references: vec!["#"], room: MAX_BYTES };
    let mut root = rewriter.rewrite(schema, 0)?;
    merge_alternatives(&mut root);
    root.retain(|key, _| {
        matches!(key.as_str(), "properties" | "required" | "additionalProperties")
    });
    let mut portable = Object::new();
    portable.insert("type".into(), "object".into());
    merge(&mut portable, root);
    tidy(&mut portable);
    portable.entry("properties").or_insert(json!({}));
    Ok(rename_arguments(portable.into()))
}

struct Rewriter<'a> {
    root: &'a Value,
    /// The references that are being written out. One that recurs takes any value.
    references: Vec<&'a str>,
    /// The bytes that are left. References can make a small schema huge, so this also bounds the
    /// work.
    room: usize,
}

impl<'a> Rewriter<'a> {
    fn rewrite(&mut self, schema: &'a Value, depth: usize) -> Result<Object> {
        let mut node = plain_keywords(schema);
        let size = Value::from(node.clone()).to_string().len();
        self.spend(size)?;
        if depth == MAX_DEPTH {
            return Ok(Object::new());
        }
        self.add_children(&mut node, schema, depth + 1)?;
        for part in list(&schema["allOf"]) {
            merge(&mut node, self.rewrite(part, depth + 1)?);
        }
        // Only a reference within the schema is followed. Nothing is ever fetched.
        if let Some(reference) = schema["$ref"].as_str()
            && let Some(pointer) = reference.strip_prefix('#')
            && let Some(target) = self.root.pointer(pointer)
            && !self.references.contains(&reference)
        {
            self.references.push(reference);
            merge(&mut node, self.rewrite(target, depth + 1)?);
            self.references.pop();
        }
        Ok(node)
    }

    fn add_children(&mut self, node: &mut Object, schema: &'a Value, depth: usize) -> Result<()> {
        if let Some(properties) = schema["properties"].as_object() {
            let mut rewritten = Object::new();
            for (name, property) in properties.iter().filter(|(_, property)| **property != false) {
                self.spend(name.len())?;
                rewritten.insert(name.clone(), self.child(property, depth)?);
            }
            node.insert("properties".into(), rewritten.into());
        }
        // A tuple takes any items.
        let is_tuple = schema.get("prefixItems").is_some();
        for key in ["items", "additionalProperties"] {
            if schema[key].is_object() && !is_tuple {
                node.insert(key.into(), self.child(&schema[key], depth)?);
            }
        }
        let mut alternatives = Vec::new();
        for alternative in list(&schema["anyOf"]).iter().chain(list(&schema["oneOf"])) {
            alternatives.push(self.child(alternative, depth)?);
        }
        if !alternatives.is_empty() {
            node.insert("anyOf".into(), alternatives.into());
        }
        Ok(())
    }

    fn child(&mut self, schema: &'a Value, depth: usize) -> Result<Value> {
        let mut node = self.rewrite(schema, depth)?;
        tidy(&mut node);
        Ok(node.into())
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.room = self.room.checked_sub(bytes).context("its schema is over 100 kB")?;
        Ok(())
    }
}

/// Copies the keywords that hold no schemas.
fn plain_keywords(schema: &Value) -> Object {
    let mut node = Object::new();
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    let types = &schema["type"];
    if is_type(types) || (!list(types).is_empty() && list(types).iter().all(is_type)) {
        node.insert("type".into(), types.clone());
    }
    if let Some(description) = description(schema) {
        node.insert("description".into(), description.into());
    }
    if let Some(only) = schema.get("const") {
        node.insert("enum".into(), json!([only]));
    } else if !list(&schema["enum"]).is_empty() {
        node.insert("enum".into(), schema["enum"].clone());
    }
    if !list(&schema["required"]).is_empty() {
        node.insert("required".into(), schema["required"].clone());
    }
    // llama.cpp allows no further properties unless it is told so.
    if schema["additionalProperties"] == true || schema.get("patternProperties").is_some() {
        node.insert("additionalProperties".into(), true.into());
    }
    node
}

/// Gives the schema's description, followed by the limits that the rewrite drops.
fn description(schema: &Value) -> Option<String> {
    let mut limits = Vec::new();
    for key in MOVED_TO_DESCRIPTION {
        match &schema[key] {
            // Generators put in a default of null and the bounds of a number type, which say
            // nothing.
            Value::Null => {}
            value if value.as_f64().is_some_and(|number| number.abs() >= 1e15) => {}
            Value::String(text) if !text.is_empty() => limits.push(format!("{key}: {text}")),
            value => limits.push(format!("{key}: {value}")),
        }
    }
    let text = schema["description"].as_str();
    if limits.is_empty() {
        return text.map(Into::into);
    }
    Some(format!("{} ({})", text.unwrap_or_default(), limits.join(", ")).trim_start().into())
}

/// Adds what a part says. Where both have a keyword or a property, `node` keeps its own.
fn merge(node: &mut Object, part: Object) {
    for (key, value) in part {
        match (key.as_str(), node.get_mut(&key), value) {
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                for (name, property) in more {
                    own.entry(name).or_insert(property);
                }
            }
            ("required", Some(Value::Array(own)), Value::Array(more)) => own.extend(more),
            (_, None, value) => {
                node.insert(key, value);
            }
            _ => {}
        }
    }
}

/// No provider takes alternatives at the top. So the root gets the properties of all alternatives,
/// and requires those that all of them require.
fn merge_alternatives(root: &mut Object) {
    let Some(Value::Array(alternatives)) = root.shift_remove("anyOf") else { return };
    let mut shapes = Object::new();
    for alternative in &alternatives {
        let Some(properties) = alternative["properties"].as_object() else { continue };
        for (name, shape) in properties {
            if let Value::Array(known) = shapes.entry(name).or_insert(json!([]))
                && !known.contains(shape)
            {
                known.push(shape.clone());
            }
        }
    }
    for shape in shapes.values_mut() {
        *shape = if let [only] = list(shape) { only.clone() } else { json!({"anyOf": shape}) };
    }
    let mut required = match alternatives.first() {
        Some(first) => list(&first["required"]).to_vec(),
        None => Vec::new(),
    };
    for alternative in &alternatives {
        required.retain(|name| list(&alternative["required"]).contains(name));
    }
    let mut merged = Object::new();
    merged.insert("properties".into(), shapes.into());
    merged.insert("required".into(), required.into());
    merge(root, merged);
}

/// Gives an array the `items` that OpenAI insists on, and requires only known properties, once.
fn tidy(node: &mut Object) {
    let types = node.get("type").unwrap_or(&Value::Null);
    if types == "array" || list(types).contains(&"array".into()) {
        node.entry("items").or_insert(json!({}));
    }
    let required = node.shift_remove("required").unwrap_or_default();
    let Some(Value::Object(properties)) = node.get("properties") else { return };
    let mut known: Vec<String> = properties.keys().cloned().collect();
    known.retain(|name| list(&required).iter().any(|required| required == name.as_str()));
    if !known.is_empty() {
        node.insert("required".into(), known.into());
    }
}

fn rename_arguments(mut schema: Value) -> Portable {
    let is_taken_as_is =
        |name: &str| (1..=64).contains(&name.len()) && names::valid(name) == name.replace('.', "_");
    let mut renamed = Vec::new();
    if let Some(properties) = schema["properties"].as_object() {
        for name in properties.keys() {
            if !is_taken_as_is(name) {
                renamed.push((names::with_digest(&names::valid(name), name), name.clone()));
            }
        }
    }
    for (new, old) in &renamed {
        let property = schema["properties"].as_object_mut().and_then(|all| all.shift_remove(old));
        schema["properties"][new] = property.unwrap_or_default();
        if let Some(Value::Array(required)) = schema.get_mut("required")
            && let Some(name) = required.iter_mut().find(|name| *name == old.as_str())
        {
            *name = new.as_str().into();
        }
    }
    Portable { schema, renamed }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
