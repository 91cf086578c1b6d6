//! Adds a provider instance to the file, which keeps its comments and its layout.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use cxagent_provider::ProviderConfig;
use jsonc_parser::cst::CstRootNode;
use serde_json::{Map, Value};

use super::contents::FileContents;
use super::editing::{EDITING, replace, to_cst};
use super::keys::parse;
use super::section::Findings;
use super::syntax;

const NEW_FILE: &str =
    "// Edits apply from the next turn. `cxagent config check` finds mistakes.\n{}\n";

/// A provider instance to add, with its keys as they are written in the file.
pub struct Addition {
    pub name: String,
    pub keys: Map<String, Value>,
    /// Otherwise it becomes the default only if it is the first instance.
    pub replaces_default: bool,
}

impl Addition {
    /// The instance by itself, or what is wrong with it.
    pub fn instance(&self) -> Result<Arc<ProviderConfig>> {
        let file = serde_json::json!({"providers": {&self.name: self.keys}});
        let (config, findings) = parse(&file.to_string());
        let instance = config.and_then(|config| config.providers.into_values().next());
        instance.with_context(|| findings.errors.join("; "))
    }

    /// Fails if the file would have errors even with this instance in it.
    pub fn check(&self, path: &Path) -> Result<()> {
        self.applied_to(path)?;
        Ok(())
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let _editing = EDITING.lock();
        replace(path, &self.applied_to(path)?)
    }

    /// The file's text with the instance in it.
    fn applied_to(&self, path: &Path) -> Result<String> {
        let add = || {
            let new = match FileContents::read(path) {
                FileContents::Text(old) => self.added_to(&old)?,
                FileContents::Missing => self.added_to(NEW_FILE)?,
                FileContents::Unreadable { reason } => bail!(reason),
            };
            let (_, Findings { errors, .. }) = parse(&new);
            ensure!(errors.is_empty(), errors.join("; "));
            Ok(new)
        };
        add().with_context(|| format!("fix or remove {} first", path.display()))
    }

    fn added_to(&self, text: &str) -> Result<String> {
        let mut findings = Findings::default();
        let fields =
            syntax::read(text, &mut findings).with_context(|| findings.errors.join("; "))?;
        let existing = |name: &str| fields.get("providers")?.get(name);
        // An instance that the user has is never changed.
        let is_same =
            |instance: &Value| self.keys.iter().all(|(key, value)| instance[key] == *value);
        let mut name = self.name.clone();
        for number in 2.. {
            if existing(&name).is_none_or(is_same) {
                break;
            }
            name = format!("{}-{number}", self.name);
        }

        let file = CstRootNode::parse(text, &syntax::options())?;
        let root = file.object_value_or_set();
        if existing(&name).is_none() {
            let providers = match fields.get("providers") {
                None | Some(Value::Null | Value::Object(_)) => {
                    root.object_value_or_set("providers")
                }
                Some(_) => bail!("providers must be an object, in {{ }}"),
            };
            providers.append(&name, to_cst(&self.keys.clone().into()));
        }
        if !self.replaces_default {
            let others = fields.get("providers").and_then(Value::as_object);
            let others: Vec<_> = others.into_iter().flat_map(Map::keys).collect();
            match others[..] {
                [] => {}
                // An only instance is the default without being named.
                [only] if root.get("defaultProvider").is_none() => name.clone_from(only),
                _ => return Ok(file.to_string()),
            }
        }
        match root.get("defaultProvider") {
            Some(default) => default.set_value(name.into()),
            None => {
                root.append("defaultProvider", name.into());
            }
        }
        Ok(file.to_string())
    }
}
