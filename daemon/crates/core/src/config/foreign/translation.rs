//! What the translators make, and the steps that they share.

use cxagent_permission::Rule;
use cxagent_protocol::Effect;
use serde_json::{Map, Value};

use crate::config::section::Findings;
use crate::config::syntax;

/// Another agent's file in the terms of our config.
#[derive(Debug, Default, PartialEq)]
pub struct Translation {
    /// The top-level keys of a config.
    pub settings: Map<String, Value>,
    /// A sentence without a full stop for each part that is left out or changed.
    pub unsupported: Vec<String>,
}

impl Translation {
    pub(super) fn set(&mut self, section: &str, key: &str, value: impl Into<Value>) {
        *self.slot(section, key) = value.into();
    }

    /// Adds to a list, unless it has the item.
    pub(super) fn push(&mut self, section: &str, key: &str, item: impl Into<Value>) {
        let item = item.into();
        match self.slot(section, key) {
            Value::Array(items) if items.contains(&item) => {}
            Value::Array(items) => items.push(item),
            empty => *empty = Value::Array(vec![item]),
        }
    }

    /// Adds what the rule `original` has become, or says why it is left out.
    pub(super) fn add_rules(
        &mut self,
        effect: Effect,
        original: &str,
        rules: Result<Vec<String>, String>,
    ) {
        match rules {
            Ok(rules) => {
                for rule in rules {
                    self.push("permissions", &effect.to_string(), rule);
                }
            }
            Err(cause) => {
                self.note(format!("the {effect} rule {original:.200} is left out: {cause}"));
            }
        }
    }

    pub(super) fn note(&mut self, sentence: impl Into<String>) {
        self.unsupported.push(sentence.into());
    }

    pub(super) fn ignore(&mut self, key: &str) {
        self.note(format!("{key:.200} is not supported"));
    }

    /// Gives the fields of an object. Anything else is named, and has none.
    pub(super) fn fields(&mut self, key: &str, value: Value) -> Map<String, Value> {
        let Value::Object(fields) = value else {
            self.note(format!("{key} must be an object, and is left out"));
            return Map::new();
        };
        fields
    }

    /// Gives the strings of a list. Anything else is named.
    pub(super) fn strings(&mut self, key: &str, value: &Value) -> Vec<String> {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let strings: Vec<_> = items.iter().filter_map(Value::as_str).map(String::from).collect();
        if strings.len() < items.len() {
            self.note(format!("{key} has what is not a string, which is left out"));
        }
        strings
    }

    fn slot(&mut self, section: &str, key: &str) -> &mut Value {
        let section = self.settings.entry(section).or_insert(Value::Null);
        if !section.is_object() {
            *section = Map::new().into();
        }
        &mut section[key]
    }
}

/// Gives the top-level object without its nulls, which count as absent.
pub(super) fn parse_json(text: &str) -> Result<Map<String, Value>, String> {
    let mut findings = Findings::default();
    match syntax::read(text, &mut findings) {
        Some(mut fields) if findings.errors.is_empty() => {
            fields.retain(|key, value| !value.is_null() && key != "$schema");
            Ok(fields)
        }
        _ => Err(findings.errors.join("; ")),
    }
}

pub(super) fn parse_toml(text: &str) -> Result<Map<String, Value>, String> {
    toml::from_str(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = 1 + text.bytes().take(start).filter(|byte| *byte == b'\n').count();
        format!("line {line}: {}", error.message())
    })
}

/// Makes a rule, and checks that the gate can read it.
pub(super) fn rule(tool: &str, pattern: &str) -> Result<String, String> {
    let rule = format!("{tool}({pattern})");
    match rule.parse::<Rule>() {
        Ok(_) => Ok(rule),
        Err(_) => Err(format!("cxagent has no such rule as {rule:.200}")),
    }
}

/// Makes the rule for a command pattern in which a `*` at the end is any text, blanks included.
pub(super) fn command_rule(pattern: &str) -> Result<String, String> {
    if pattern.ends_with('*') && !pattern.ends_with(" *") {
        rule("run_shell", &format!("{pattern} *"))
    } else {
        rule("run_shell", pattern)
    }
}
