//! The config file's text while settings are added to it.

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstObject, CstRootNode};
use serde_json::Value;

use crate::config::Config;
use crate::config::editing::to_cst;
use crate::config::keys::parse;
use crate::config::project::keys::{self, Shape};
use crate::config::project::setting::title;
use crate::config::project_layer::Setting;
use crate::config::syntax;

/// The file may have 1 MiB. Types of agent are the only large settings, and leave room for the rest.
const MAX_BYTES_WITH_AGENTS: usize = 768 * 1024;

pub struct Draft {
    file: CstRootNode,
    /// The text as plain JSON, for looking up what it has.
    fields: Value,
    /// The config as it was, with the hooks that have been added.
    config: Config,
    /// About the length of the text.
    bytes: usize,
}

impl Draft {
    pub fn new(text: &str) -> Result<Self> {
        let (config, mut findings) = parse(text);
        let config = config.with_context(|| findings.errors.join("; "))?;
        let fields = syntax::read(text, &mut findings).unwrap_or_default().into();
        let file = CstRootNode::parse(text, &syntax::options())?;
        Ok(Self { file, fields, config, bytes: text.len() })
    }

    pub fn text(&self) -> String {
        self.file.to_string()
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Adds a setting, of which `own` is the parsed form, and returns whether it is new. An error is
    /// the sentence that says why it is left out.
    pub fn add(&mut self, setting: &Setting, own: &Config) -> Result<bool, String> {
        let Setting { key, name, value, .. } = setting;
        let path: Vec<&str> = key.split('.').chain(name.as_deref()).collect();
        match keys::find(key).map(|key| key.shape) {
            Some(Shape::List) => Ok(self.push(&path, value)),
            Some(Shape::NamedLists) => {
                let known = self.config.hooks.iter().count();
                self.config.hooks.merge(&own.hooks);
                Ok(self.config.hooks.iter().count() > known && self.push(&path, value))
            }
            Some(Shape::Single | Shape::Named) | None => self.set(&path, setting),
        }
    }

    /// Adds an item to a list, and returns whether it is new.
    pub fn push(&mut self, path: &[&str], item: &Value) -> bool {
        match slot(&mut self.fields, path) {
            Value::Array(items) if items.contains(item) => return false,
            Value::Array(items) => items.push(item.clone()),
            empty => *empty = Value::Array(vec![item.clone()]),
        }
        let (object, key) = self.object_of(path);
        let list = object.array_value_or_set(key);
        list.ensure_multiline();
        list.append(to_cst(item));
        self.bytes += format!("{item:#}").len();
        true
    }

    /// A value that the person has is never changed.
    fn set(&mut self, path: &[&str], setting: &Setting) -> Result<bool, String> {
        let value = &setting.value;
        let title = title(setting);
        let is_pasted =
            matches!(path, ["mcp", name] if !self.fields["mcpServers"][*name].is_null());
        let present = path.iter().fold(&self.fields, |object, key| &object[*key]);
        if present == value {
            return Ok(false);
        }
        if is_pasted || !present.is_null() {
            return Err(format!("{title} is left out, since the config has another"));
        }
        let bytes = self.bytes + format!("{value:#}").len();
        if setting.key == "agents" && bytes > MAX_BYTES_WITH_AGENTS {
            return Err(format!("{title} is left out, since the config would grow too large"));
        }
        self.bytes = bytes;
        *slot(&mut self.fields, path) = value.clone();
        let (object, key) = self.object_of(path);
        match object.get(key) {
            Some(null) => null.set_value(to_cst(value)),
            None => _ = object.append(key, to_cst(value)),
        }
        Ok(true)
    }

    /// Gives the object that holds the last key of a path, and that key.
    fn object_of<'a>(&self, path: &[&'a str]) -> (CstObject, &'a str) {
        let (last, sections) = path.split_last().unwrap_or((&"", &[]));
        let mut object = self.file.object_value_or_set();
        for section in sections {
            object = object.object_value_or_set(section);
        }
        (object, *last)
    }
}

/// Finds the value at a path, and makes the objects on the way.
fn slot<'a>(mut value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    for key in path {
        if !value.is_object() {
            *value = Value::Object(Default::default());
        }
        value = &mut value[*key];
    }
    value
}
