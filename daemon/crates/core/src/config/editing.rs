//! What the edits of the config file share. They keep its comments and its layout.

use std::path::Path;

use anyhow::{Context, Result};
use cxagent_os::write_private;
use jsonc_parser::cst::CstInputValue;
use parking_lot::Mutex;
use serde_json::Value;

/// An edit holds this from reading the file to writing it.
pub static EDITING: Mutex<()> = Mutex::new(());

pub fn to_cst(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), to_cst(value))).collect(),
        ),
    }
}

/// A link stays a link, as when the file lives in a repository of dotfiles.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let real = if path.exists() { path.canonicalize()? } else { path.into() };
        write_private(&real, text.as_bytes())
    };
    write().with_context(|| format!("can't write {}", path.display()))
}
