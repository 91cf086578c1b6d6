//! Takes a file's settings apart, and reads each with the config's own parser.

use cxagent_provider::Keys;
use serde_json::{Map, Value, json};

use super::keys::{self, KEYS, Shape};
use crate::config::Config;
use crate::config::foreign::Translation;
use crate::config::keys::config;
use crate::config::project_layer::Setting;
use crate::config::section::{Findings, Section};

/// Translators put this where a path starts at the project's root, which differs among worktrees.
pub const ROOT: &str = "/<project>";
const MAX_SETTINGS_PER_FILE: usize = 2000;
const GUARDING_KEYS: [&str; 3] = ["permissions", "permissions.deny", "permissions.ask"];

/// The settings of one file, and a sentence for each part that has no effect.
#[derive(Default)]
pub struct Split {
    pub settings: Vec<Setting>,
    pub unsupported: Vec<String>,
}

/// An error says why none of the file can be used.
pub fn split(file: &str, translation: Translation, is_native: bool) -> Result<Split, String> {
    let mut split = Split { settings: Vec::new(), unsupported: translation.unsupported };
    for (name, value) in translation.settings {
        split.add(file, if name == "mcpServers" { "mcp" } else { &name }, value)?;
    }
    if split.settings.len() > MAX_SETTINGS_PER_FILE {
        return Err(format!("it has more than the limit of {MAX_SETTINGS_PER_FILE} settings"));
    }
    let marked = format!("({ROOT}/");
    for setting in &mut split.settings {
        setting.starts_at_root = is_native;
        if let Some(rule) = setting.value.as_str().filter(|rule| rule.contains(&marked)) {
            setting.value = rule.replacen(&marked, "(./", 1).into();
            setting.starts_at_root = true;
        }
    }
    Ok(split)
}

impl Split {
    fn add(&mut self, file: &str, path: &str, value: Value) -> Result<(), String> {
        let is_section = KEYS.iter().any(|key| key.path.starts_with(&format!("{path}.")));
        match (keys::find(path).map(|key| key.shape), value) {
            (_, Value::Null) => {}
            (Some(Shape::Single), value) => self.push(file, path, None, value),
            (Some(Shape::List), Value::Array(items)) => {
                for item in items {
                    self.push(file, path, None, item);
                }
            }
            (Some(shape @ (Shape::Named | Shape::NamedLists)), Value::Object(entries)) => {
                for (name, value) in entries.into_iter().filter(|(_, value)| !value.is_null()) {
                    let items = match value {
                        Value::Array(items) if shape == Shape::NamedLists => items,
                        value => vec![value],
                    };
                    for item in items {
                        self.push(file, path, Some(name.clone()), item);
                    }
                }
            }
            (None, Value::Object(fields)) if is_section => {
                for (name, value) in fields {
                    self.add(file, &format!("{path}.{name}"), value)?;
                }
            }
            (None, _) if !is_section => {
                self.unsupported.push(format!("{path:.200} is not a key that a project can set"));
            }
            (shape, _) => {
                let expected = if shape == Some(Shape::List) { "a list" } else { "an object" };
                if GUARDING_KEYS.contains(&path) {
                    return Err(format!("{path} must be {expected}"));
                }
                self.unsupported.push(format!("{path} must be {expected}, and is left out"));
            }
        }
        Ok(())
    }

    fn push(&mut self, file: &str, key: &str, name: Option<String>, value: Value) {
        let (file, key) = (file.to_owned(), key.to_owned());
        self.settings.push(Setting { file, key, name, value, starts_at_root: false });
    }
}

/// The same as [`parse`], but it refuses what a project may not have.
pub fn parse_for_project(setting: &Setting, personal: &Config) -> (Option<Config>, Vec<String>) {
    if let Some(variable) = provider_key_in(setting, personal) {
        let title = title(setting);
        return (
            None,
            vec![format!("{title} is left out, since {variable} holds a provider's key")],
        );
    }
    parse(setting, personal)
}

/// Reads a config that has only this setting. There is none if the setting is faulty. The sentences
/// say what is wrong with it, or with a part of it.
pub fn parse(setting: &Setting, personal: &Config) -> (Option<Config>, Vec<String>) {
    let Some(key) = keys::find(&setting.key) else { return (None, Vec::new()) };
    let mut value = setting.value.clone();
    if matches!(key.shape, Shape::List | Shape::NamedLists) {
        value = json!([value]);
    }
    for name in setting.name.as_deref().into_iter().chain(key.path.rsplit('.')) {
        value = json!({name: value});
    }
    let Value::Object(mut fields) = value else { return (None, Vec::new()) };
    // Other keys are checked against the names of the instances, and need nothing else of them.
    let names = personal.providers.keys().map(String::as_str).chain(["mock"]);
    let instances: Map<_, _> = names.map(|name| (name.into(), json!({"kind": "mock"}))).collect();
    fields.insert("providers".into(), instances.into());
    fields.insert("classifier".into(), personal.classifier.clone().into());

    let mut findings = Findings::default();
    let own = Section::root(fields, &mut findings, config);
    let is_usable = findings.errors.is_empty() && !(key.path == "hooks" && own.hooks.is_empty());
    // Each item was read as the first of its list, which it need not be.
    let item = format!("{}[0]", title(setting));
    let problems = findings.errors.into_iter().chain(findings.warnings);
    let problems = problems.map(|problem| problem.replacen(&item, &title(setting), 1)).collect();
    (if is_usable { Some(own) } else { None }, problems)
}

/// The setting's whole key, such as `mcp.docs`.
pub fn title(setting: &Setting) -> String {
    match &setting.name {
        Some(name) => format!("{}.{}", setting.key, name.escape_debug()),
        None => setting.key.clone(),
    }
}

/// Finds the variable of a provider's key in a setting that passes variables on. Any mention counts,
/// since each agent has its own way to name one.
fn provider_key_in(setting: &Setting, personal: &Config) -> Option<String> {
    if !matches!(setting.key.as_str(), "mcp" | "sandbox.env") {
        return None;
    }
    let variables = Keys::variables_of(&personal.providers);
    variables.into_iter().find(|variable| mentions(&setting.value, variable))
}

fn mentions(value: &Value, variable: &str) -> bool {
    let is_gap = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    match value {
        Value::String(text) => text.split(is_gap).any(|word| word == variable),
        Value::Array(items) => items.iter().any(|item| mentions(item, variable)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, variable)),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}
