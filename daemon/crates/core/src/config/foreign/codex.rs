//! Codex's `config.toml` and `hooks.json`.

use serde_json::Value;

use super::translation::{Translation, parse_json, parse_toml};

pub(super) fn config(text: &str) -> Result<Translation, String> {
    let mut ours = Translation::default();
    for (key, value) in parse_toml(text)? {
        match (key.as_str(), value.as_str()) {
            ("mcp_servers", _) => _ = ours.settings.insert("mcp".into(), value),
            ("hooks", _) => _ = ours.settings.insert(key, value),
            ("sandbox_workspace_write", _) => workspace(&mut ours, &key, value),
            // Codex then asks before every change.
            ("sandbox_mode", Some("read-only")) | ("approval_policy", Some("untrusted")) => {
                ours.set("permissions", "edits", "always-ask");
            }
            // These say what holds here anyway.
            ("sandbox_mode", Some("workspace-write")) | ("approval_policy", Some("on-request")) => {
            }
            _ => ours.ignore(&key),
        }
    }
    Ok(ours)
}

pub(super) fn hooks(text: &str) -> Result<Translation, String> {
    let mut ours = Translation::default();
    for (key, value) in parse_json(text)? {
        match key.as_str() {
            "hooks" => _ = ours.settings.insert(key, value),
            "description" => {}
            _ => ours.ignore(&key),
        }
    }
    Ok(ours)
}

fn workspace(ours: &mut Translation, section: &str, fields: Value) {
    for (key, value) in ours.fields(section, fields) {
        match key.as_str() {
            "writable_roots" => ours.set("sandbox", "writable", value),
            "network_access" => ours.set("sandbox", "network", value),
            _ => ours.ignore(&format!("{section}.{key}")),
        }
    }
}
