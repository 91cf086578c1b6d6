//! Codex's `.rules` files. They are Starlark, of which only calls with literal arguments are read.

use std::sync::LazyLock;

use cxagent_permission::CommandPattern;
use cxagent_protocol::Effect;
use regex::{Captures, Regex};
use serde_json::Value;

use super::translation::{Translation, parse_json, rule};

/// A pattern's alternatives multiply, and each outcome becomes a rule.
const MAX_RULES_PER_PATTERN: usize = 500;

/// The strings, which stay as they are, and all that differs from JSON.
static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|#.*|([a-z_]+) *\(|[)=]"#)
        .expect("the pattern is valid")
});

pub(super) fn mentions_guards(text: &str) -> bool {
    ["forbidden", "prompt", "deny"].iter().any(|decision| text.contains(decision))
}

pub(super) fn rules(text: &str) -> Result<Translation, String> {
    let mut ours = Translation::default();
    for call in calls(text)? {
        match call["call"].as_str().unwrap_or("a value outside a call") {
            "prefix_rule" => prefix_rule(&mut ours, &call),
            other => ours.ignore(other),
        }
    }
    Ok(ours)
}

/// Spells `name(a = 1)` as `{call: "name", a: 1}`, line for line, which the config's parser reads.
fn calls(text: &str) -> Result<Vec<Value>, String> {
    let objects = TOKENS.replace_all(text, |token: &Captures| match (&token[0], token.get(1)) {
        (_, Some(name)) => format!("{{call: {:?},", name.as_str()),
        (")", _) => "},".to_owned(),
        ("=", _) => ":".to_owned(),
        (comment, _) if comment.starts_with('#') => String::new(),
        (string, _) => string.to_owned(),
    });
    match parse_json(&format!("{{calls: [{objects}\n]}}")) {
        Ok(fields) => {
            Ok(fields.get("calls").and_then(Value::as_array).cloned().unwrap_or_default())
        }
        Err(error) => {
            // The column and the cause would be about the JSON.
            let line = error.split(',').next().unwrap_or_default();
            Err(format!("{line}: only calls with named, literal arguments can be read"))
        }
    }
}

fn prefix_rule(ours: &mut Translation, call: &Value) {
    let pattern = call["pattern"].to_string();
    let effect = match call["decision"].as_str() {
        Some("forbidden") => Effect::Deny,
        Some("prompt") => Effect::Ask,
        Some("allow") => Effect::Allow,
        None if call["decision"].is_null() => Effect::Allow,
        _ => return ours.note(format!("the rule {pattern:.200} has an unknown decision")),
    };
    ours.add_rules(effect, &pattern, command_rules(&call["pattern"]));
}

/// Each place of a pattern has a word, or a list of words.
fn command_rules(pattern: &Value) -> Result<Vec<String>, String> {
    let malformed = "its pattern is no list of words";
    let places = pattern.as_array().filter(|places| !places.is_empty()).ok_or(malformed)?;
    let mut commands: Vec<Vec<&str>> = vec![Vec::new()];
    for place in places {
        let choices = place.as_array().map_or(std::slice::from_ref(place), Vec::as_slice);
        if commands.len() * choices.len() > MAX_RULES_PER_PATTERN {
            return Err(format!("it stands for more than {MAX_RULES_PER_PATTERN} commands"));
        }
        let mut longer = Vec::new();
        for command in &commands {
            for choice in choices {
                longer.push([command.as_slice(), &[choice.as_str().ok_or(malformed)?]].concat());
            }
        }
        commands = longer;
    }
    let to_rule =
        |words: &Vec<&str>| rule("run_shell", &format!("{} *", CommandPattern::quote(words)));
    commands.iter().map(to_rule).collect()
}
