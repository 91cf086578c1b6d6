//! Text that the tools and the slash commands of all kinds of script print or read.

use std::path::Path;

use cxagent_core::agent::Core;
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{ScriptInfo, ScriptPlace};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::catalog::Catalog;
use super::review::{self, ScriptChecker};

/// Lists the scripts, and the folders in which a model may write one.
pub async fn list_for_model(
    core: &Core,
    checker: &dyn ScriptChecker,
    cwd: &Path,
) -> Result<String> {
    let mut lines = Vec::new();
    for info in review::list(core, checker, cwd).await?.scripts {
        let [name, status, about] = row(&info);
        lines.push(format!("{name} ({status}): {about}"));
    }
    let catalog = Catalog::new(core, checker.kind(), cwd)?;
    for place in [ScriptPlace::Project, ScriptPlace::Personal] {
        lines.push(format!("The {place} folder: {}", catalog.folder(place).display()));
    }
    Ok(lines.join("\n"))
}

/// A script's name, its place and status, and its problem or else its description.
pub fn row(info: &ScriptInfo) -> [String; 3] {
    let status = if info.problem.is_some() {
        format!("{}, invalid", info.place)
    } else if !info.approved {
        format!("{}, not approved", info.place)
    } else {
        info.place.to_string()
    };
    let about = info.problem.as_ref().unwrap_or(&info.description);
    [info.name.clone(), status, about.clone()]
}

/// Returns a string as it is, and any other value as JSON.
pub fn plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Reads the arguments that a person or a model typed.
pub fn parse_args<T: DeserializeOwned>(text: &str) -> Result<Option<T>> {
    if text.trim().is_empty() {
        return Ok(None);
    }
    let args = serde_json::from_str(text).map_err(|error| {
        Error::invalid(format!(r#"args must be a JSON object, such as {{"tries": 3}}: {error}"#))
    })?;
    Ok(Some(args))
}

/// Reads an optional word, which is empty if it was left out.
pub fn non_empty(word: &str) -> Option<String> {
    if word.is_empty() { None } else { Some(word.to_owned()) }
}
