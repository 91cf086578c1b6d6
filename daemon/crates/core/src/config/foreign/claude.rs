//! Claude Code's settings and its list of MCP servers.

use cxagent_protocol::Effect;
use serde_json::{Map, Value, json};

use super::claude_rules::claude_rule;
use super::translation::{Translation, parse_json, rule};

pub(super) fn settings(text: &str, base: &str) -> Result<Translation, String> {
    let fields = parse_json(text)?;
    let are_hooks_off = fields.get("disableAllHooks") == Some(&Value::Bool(true));
    let mut ours = Translation::default();
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("permissions", Value::Object(fields)) => permissions(&mut ours, fields, base)?,
            ("permissions", _) => return Err("permissions must be an object, in { }".into()),
            ("sandbox", value) => sandbox(&mut ours, value, base),
            ("hooks", hooks) if !are_hooks_off => _ = ours.settings.insert(key, hooks),
            ("disableAllHooks", _) if are_hooks_off => {
                ours.note("disableAllHooks switches off only this file's hooks");
            }
            ("hooks" | "disableAllHooks", _) => {}
            ("disabledMcpjsonServers", names) => {
                for name in ours.strings(&key, &names) {
                    ours.set("mcp", &name, json!({"enabled": false}));
                }
            }
            ("enableAllProjectMcpServers" | "enabledMcpjsonServers", _) => {
                ours.note(format!("{key} is no approval; `cxagent project approve` gives that"));
            }
            _ => ours.ignore(&key),
        }
    }
    Ok(ours)
}

pub(super) fn servers(text: &str) -> Result<Translation, String> {
    let mut ours = Translation::default();
    for (key, value) in parse_json(text)? {
        if key == "mcpServers" {
            ours.settings.insert("mcp".into(), value);
        } else {
            ours.ignore(&key);
        }
    }
    Ok(ours)
}

fn permissions(
    ours: &mut Translation,
    fields: Map<String, Value>,
    base: &str,
) -> Result<(), String> {
    for (name, value) in fields {
        let key = format!("permissions.{name}");
        match (name.as_str(), name.parse::<Effect>()) {
            _ if value.is_null() => {}
            ("deny" | "ask", _) if !value.is_array() => {
                return Err(format!("{key} must be a list, in [ ]"));
            }
            (_, Ok(effect)) => {
                for rule in ours.strings(&key, &value) {
                    ours.add_rules(effect, &rule, claude_rule(&rule, effect, base));
                }
            }
            ("additionalDirectories", _) => {
                for folder in ours.strings(&key, &value) {
                    let pattern = plain_path(&folder, base);
                    let rules = ["read_file", "write_file"].map(|tool| rule(tool, &pattern));
                    ours.add_rules(Effect::Allow, &folder, rules.into_iter().collect());
                }
            }
            ("defaultMode", _) => match value.as_str() {
                Some("default") => ours.set("permissions", "edits", "always-ask"),
                Some("acceptEdits") => ours.set("permissions", "edits", "accept-edits"),
                mode => ours.ignore(&format!("{key} {:.30}", mode.unwrap_or_default())),
            },
            _ => ours.ignore(&key),
        }
    }
    Ok(())
}

fn sandbox(ours: &mut Translation, sandbox: Value, base: &str) {
    for (name, value) in ours.fields("sandbox", sandbox) {
        let key = format!("sandbox.{name}");
        match name.as_str() {
            "enabled" if value == true => ours.set("sandbox", "mode", "always"),
            "enabled" => {}
            "network" | "filesystem" => {
                for (name, value) in ours.fields(&key, value) {
                    sandbox_list(ours, &format!("{key}.{name}"), &value, base);
                }
            }
            _ => ours.ignore(&key),
        }
    }
}

fn sandbox_list(ours: &mut Translation, key: &str, list: &Value, base: &str) {
    let deny = |ours: &mut Translation, tool: &str, pattern: &str| {
        ours.add_rules(Effect::Deny, key, rule(tool, pattern).map(|rule| vec![rule]));
    };
    let add: &dyn Fn(&mut Translation, &str) = match key {
        "sandbox.network.allowedDomains" => &|ours, host| ours.push("sandbox", "domains", host),
        "sandbox.network.deniedDomains" => &|ours, host| deny(ours, "domain", host),
        "sandbox.filesystem.allowWrite" => &|ours, path| ours.push("sandbox", "writable", path),
        "sandbox.filesystem.denyRead" => {
            &|ours, path| deny(ours, "read_file", &plain_path(path, base))
        }
        "sandbox.filesystem.denyWrite" => {
            &|ours, path| deny(ours, "write_file", &plain_path(path, base))
        }
        _ => return ours.ignore(key),
    };
    for item in ours.strings(key, list) {
        add(ours, &item);
    }
}

/// Outside rules, a path with one slash at its start is absolute too.
fn plain_path(path: &str, base: &str) -> String {
    if path.starts_with("//") {
        path[1..].into()
    } else if path.starts_with(['/', '~']) {
        path.into()
    } else {
        format!("{base}/{}", path.strip_prefix("./").unwrap_or(path))
    }
}
