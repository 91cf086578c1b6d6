//! opencode's config: its permissions and its MCP servers.

use cxagent_protocol::Effect;
use serde_json::Value;

use super::translation::{Translation, command_rule, parse_json, rule};

pub(super) fn config(text: &str) -> Result<Translation, String> {
    let mut ours = Translation::default();
    for (key, value) in parse_json(text)? {
        match key.as_str() {
            "mcp" => _ = ours.settings.insert(key, value),
            "permission" if value.is_string() => permission(&mut ours, "*", value),
            "permission" => {
                for (tool, actions) in ours.fields(&key, value) {
                    permission(&mut ours, &tool, actions);
                }
            }
            // This is the older way to refuse a tool.
            "tools" => {
                for (tool, is_on) in ours.fields(&key, value) {
                    if is_on == false {
                        permission(&mut ours, &tool, "deny".into());
                    }
                }
            }
            _ => ours.ignore(&key),
        }
    }
    Ok(ours)
}

/// A tool has one action, or one for each pattern. There the last match wins, and here a guard does.
fn permission(ours: &mut Translation, tool: &str, actions: Value) {
    let actions: Vec<_> = match actions {
        Value::Object(actions) => actions.into_iter().collect(),
        action => vec![("*".to_owned(), action)],
    };
    for (index, (pattern, action)) in actions.iter().enumerate() {
        let original = format!("{tool} {pattern}");
        let Some(effect) = action.as_str().and_then(|action| action.parse::<Effect>().ok()) else {
            ours.note(format!("the rule {original:.200} has an unknown action"));
            continue;
        };
        let has_exceptions = actions[index + 1..].iter().any(|(_, later)| later == "allow");
        let rules = if pattern == "*" && effect != Effect::Allow && has_exceptions {
            Err("it would outrank its exceptions; what no rule allows asks here anyway".into())
        } else {
            translate(tool, pattern, effect)
        };
        ours.add_rules(effect, &original, rules);
    }
}

fn translate(tool: &str, pattern: &str, effect: Effect) -> Result<Vec<String>, String> {
    let names: &[&str] = match tool {
        "bash" => &["run_shell"],
        "read" => &["read_file"],
        "edit" | "write" | "patch" => &["write_file"],
        "external_directory" if pattern != "*" => &["read_file", "write_file"],
        "grep" | "glob" | "skill" | "todowrite" => &[tool],
        "webfetch" if effect == Effect::Allow => &["web_fetch"],
        "webfetch" => &["web_fetch", "http_request"],
        "task" => &["agent"],
        "question" => &["ask_user"],
        "external_directory" | "doom_loop" => return Err("cxagent has no such rule".into()),
        // opencode names an MCP server's tools as we do.
        _ if tool.contains('_') => &[tool],
        _ => return Err("cxagent has no such tool".into()),
    };
    let to_rule = |name: &&str| match *name {
        _ if pattern == "*" => Ok(name.to_string()),
        "run_shell" => command_rule(pattern),
        "read_file" | "write_file" => rule(name, &path_pattern(pattern)),
        "agent" if effect == Effect::Deny && !pattern.contains('*') => rule(name, pattern),
        _ => Err("such a rule takes no pattern here".into()),
    };
    names.iter().map(to_rule).collect()
}

/// In opencode a `*` also matches slashes.
fn path_pattern(pattern: &str) -> String {
    let parts = pattern.split('/').map(|part| match part {
        "$HOME" => "~".to_owned(),
        "*" | "**" => "**".to_owned(),
        _ if part.starts_with('*') => format!("**/*{}", part.trim_start_matches('*')),
        _ => part.to_owned(),
    });
    parts.collect::<Vec<_>>().join("/")
}
