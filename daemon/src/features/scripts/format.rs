//! What the tools and the slash commands of all kinds of script print and read alike.

use std::path::Path;
use std::sync::Arc;

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{ListScripts, ScriptInfo, ScriptKind, ScriptPlace};
use serde::de::DeserializeOwned;

use super::catalog::Catalog;
use super::methods::list;
use crate::daemon::Daemon;

/// For a model: the scripts, and the folders in which it may write one.
pub async fn listing(daemon: &Arc<Daemon>, kind: ScriptKind, cwd: &Path) -> Result<String> {
    let scripts = list(daemon.clone(), ListScripts { kind, cwd: cwd.into() }).await?.scripts;
    let lines = scripts.iter().map(|info| {
        let about = info.problem.as_ref().unwrap_or(&info.description);
        format!("{} ({}): {about}", info.name, standing(info))
    });
    let catalog = Catalog::of(&daemon.core, kind, cwd)?;
    let folder = |place| format!("The {place} folder: {}", catalog.folder(place).display());
    let folders = [ScriptPlace::Project, ScriptPlace::Personal].map(folder);
    Ok(Vec::from_iter(lines.chain(folders)).join("\n"))
}

/// Where a script is from, and what keeps it from running.
pub fn standing(info: &ScriptInfo) -> String {
    let obstacle = match info {
        ScriptInfo { problem: Some(_), .. } => ", invalid",
        ScriptInfo { approved: false, .. } => ", not approved",
        _ => "",
    };
    format!("{}{obstacle}", info.place)
}

/// Reads the arguments that a person or a model typed.
pub fn parse_args<T: DeserializeOwned>(text: &str) -> Result<Option<T>> {
    let parsed = (!text.trim().is_empty()).then(|| serde_json::from_str(text)).transpose();
    parsed.map_err(|error| {
        Error::invalid(format!(r#"args must be a JSON object, such as {{"tries": 3}}: {error}"#))
    })
}
