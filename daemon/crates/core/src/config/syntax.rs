//! Turns the file's text into plain JSON.

use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Map, Value};

use super::section::{Findings, join};

/// The file's top-level object, without its comments. `None` comes with an error.
pub fn read(text: &str, findings: &mut Findings) -> Option<Map<String, Value>> {
    let error = match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options()) {
        Ok(parsed) => match parsed.value {
            Some(ast::Value::Object(root)) => return Some(object(root, "", findings)),
            Some(_) => "the file must hold one object, in { }".into(),
            None => return Some(Map::new()),
        },
        // The parser's messages quote nothing from the file, so they hold no secret.
        Err(error) => {
            let line = error.line_display();
            let column = error.column_display();
            format!("line {line}, column {column}: {}", error.kind())
        }
    };
    findings.errors.push(error);
    None
}

/// The parser takes JSON5, in effect. A missing comma stays an error: `["a" "b"]` may be meant as one string.
pub fn options() -> ParseOptions {
    ParseOptions {
        allow_missing_commas: false,
        allow_non_finite_numbers: false,
        ..ParseOptions::default()
    }
}

fn object(node: ast::Object, path: &str, findings: &mut Findings) -> Map<String, Value> {
    let mut fields = Map::new();
    for property in node.properties {
        let key = property.name.into_string();
        if key.starts_with("//") {
            continue;
        }
        let path = join(path, &key);
        // Letting the last one win would silently drop, say, a first list of deny rules.
        if fields.insert(key, value(property.value, &path, findings)).is_some() {
            findings.error(&path, "is there twice; merge the two");
        }
    }
    fields
}

fn value(node: ast::Value, path: &str, findings: &mut Findings) -> Value {
    match node {
        ast::Value::Object(node) => Value::Object(object(node, path, findings)),
        ast::Value::Array(node) => {
            node.elements.into_iter().map(|element| value(element, path, findings)).collect()
        }
        scalar => scalar.into(),
    }
}
