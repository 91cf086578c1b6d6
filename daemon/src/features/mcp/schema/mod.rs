//! Rewrites a tool's schema into the part of JSON Schema that every provider takes.
//!
//! One schema that a provider rejects fails the whole request. The rewrite only loosens, and the
//! server checks the arguments anyway. Limits that it drops are told in words.

#[cfg(test)]
mod tests;

use serde_json::{Map, Value, json};

use super::names;

type Object = Map<String, Value>;

const MAX_BYTES: usize = 100_000;
/// Deeper parts take any value.
const MAX_DEPTH: usize = 16;
const TYPES: [&str; 7] = ["object", "array", "string", "integer", "number", "boolean", "null"];
/// llama.cpp fails to make a grammar of some of these, and Ollama drops them all.
const TOLD_IN_WORDS: [&str; 13] = [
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

pub struct Portable {
    pub schema: Value,
    /// Arguments whose names Anthropic would refuse: the name in `schema`, and the server's.
    pub renamed: Vec<(String, String)>,
}

/// An error finishes the sentence "the tool is left out, as".
pub fn adapt(schema: &Value) -> Result<Portable, &'static str> {
    if !(schema.is_null() || schema.is_object()) {
        return Err("its inputSchema is not an object");
    }
    let mut rewriter = Rewriter { root: schema, references: vec!["#"], room: MAX_BYTES };
    let mut root = rewriter.rewrite(schema, 0)?;
    merge_alternatives(&mut root);
    root.retain(|key, _| ["properties", "required", "additionalProperties"].contains(&&**key));
    let mut portable = Object::from_iter([("type".into(), "object".into())]);
    merge(&mut portable, root);
    tidy(&mut portable);
    portable.entry("properties").or_insert(json!({}));
    Ok(rename_arguments(portable.into()))
}

struct Rewriter<'a> {
    root: &'a Value,
    /// Those that are being written out. One that recurs takes any value.
    references: Vec<&'a str>,
    /// References can make a small schema huge, so this also bounds the work.
    room: usize,
}

impl<'a> Rewriter<'a> {
    fn rewrite(&mut self, schema: &'a Value, depth: usize) -> Result<Object, &'static str> {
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
            && let Some(target) = reference.strip_prefix('#').and_then(|it| self.root.pointer(it))
            && !self.references.contains(&reference)
        {
            self.references.push(reference);
            merge(&mut node, self.rewrite(target, depth + 1)?);
            self.references.pop();
        }
        Ok(node)
    }

    fn add_children(
        &mut self,
        node: &mut Object,
        schema: &'a Value,
        depth: usize,
    ) -> Result<(), &'static str> {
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
        let alternatives = list(&schema["anyOf"]).iter().chain(list(&schema["oneOf"]));
        let alternatives = alternatives.map(|alternative| self.child(alternative, depth));
        let alternatives = alternatives.collect::<Result<Vec<_>, _>>()?;
        if !alternatives.is_empty() {
            node.insert("anyOf".into(), alternatives.into());
        }
        Ok(())
    }

    fn child(&mut self, schema: &'a Value, depth: usize) -> Result<Value, &'static str> {
        let mut node = self.rewrite(schema, depth)?;
        tidy(&mut node);
        Ok(node.into())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), &'static str> {
        self.room = self.room.checked_sub(bytes).ok_or("its schema is over 100 kB")?;
        Ok(())
    }
}

/// The keywords that hold no schemas.
fn plain_keywords(schema: &Value) -> Object {
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    let is_filled = |value: &&Value| !list(value).is_empty();
    let types = Some(&schema["type"])
        .filter(|types| is_type(types) || (is_filled(types) && list(types).iter().all(is_type)));
    let choices = schema.get("const").map(|only| json!([only]));
    let is_open =
        schema["additionalProperties"] == true || schema.get("patternProperties").is_some();
    let keywords = [
        ("type", types.cloned()),
        ("description", description(schema).map(Value::from)),
        ("enum", choices.or_else(|| schema.get("enum").filter(is_filled).cloned())),
        ("required", schema.get("required").filter(is_filled).cloned()),
        // llama.cpp allows no further properties unless it is told so.
        ("additionalProperties", is_open.then_some(true.into())),
    ];
    keywords.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
}

fn description(schema: &Value) -> Option<String> {
    // Generators put in the bounds of a number type, and a default of null.
    let says_something = |value: &&Value| {
        !value.is_null() && value.as_f64().is_none_or(|number| number.abs() < 1e15)
    };
    let limit = |key: &&str| {
        let value = schema.get(key).filter(says_something)?;
        let text = value.as_str().filter(|text| !text.is_empty());
        Some(format!("{key}: {}", text.map_or_else(|| value.to_string(), Into::into)))
    };
    let limits: Vec<_> = TOLD_IN_WORDS.iter().filter_map(limit).collect();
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
                more.into_iter().for_each(|(name, more)| _ = own.entry(name).or_insert(more));
            }
            ("required", Some(Value::Array(own)), Value::Array(more)) => own.extend(more),
            (_, None, value) => _ = node.insert(key, value),
            _ => {}
        }
    }
}

/// No provider takes alternatives at the top. So it gets the properties of all, and requires
/// those that all require.
fn merge_alternatives(root: &mut Object) {
    let Some(Value::Array(alternatives)) = root.shift_remove("anyOf") else { return };
    let mut shapes = Object::new();
    for properties in alternatives.iter().filter_map(|it| it["properties"].as_object()) {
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
    let all_require =
        |name: &&Value| alternatives.iter().all(|it| list(&it["required"]).contains(name));
    let candidates = alternatives.first().map(|first| list(&first["required"])).unwrap_or_default();
    let required = candidates.iter().filter(all_require).cloned().collect();
    merge(
        root,
        Object::from_iter([("properties".into(), shapes.into()), ("required".into(), required)]),
    );
}

/// Gives an array the `items` that OpenAI insists on, and requires only known properties, once.
fn tidy(node: &mut Object) {
    let types = node.get("type").unwrap_or(&Value::Null);
    if types == "array" || list(types).contains(&"array".into()) {
        node.entry("items").or_insert(json!({}));
    }
    let required = node.shift_remove("required").unwrap_or_default();
    let known = node.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
    let is_required = |name: &&String| list(&required).iter().any(|it| it == name.as_str());
    let required: Value = known.filter(is_required).cloned().collect();
    if !list(&required).is_empty() {
        node.insert("required".into(), required);
    }
}

fn rename_arguments(mut schema: Value) -> Portable {
    let is_taken_as_is =
        |name: &str| (1..=64).contains(&name.len()) && names::valid(name) == name.replace('.', "_");
    let arguments = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    let renamed: Vec<_> = (arguments.filter(|name| !is_taken_as_is(name)))
        .map(|name| (names::with_digest(&names::valid(name), name), name.clone()))
        .collect();
    for (new, old) in &renamed {
        let property = schema["properties"].as_object_mut().and_then(|all| all.shift_remove(old));
        schema["properties"][new] = property.unwrap_or_default();
        let required = schema.get_mut("required").and_then(Value::as_array_mut);
        for name in required.into_iter().flatten().filter(|name| *name == old.as_str()) {
            *name = new.as_str().into();
        }
    }
    Portable { schema, renamed }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
