//! opencode's config: its permissions, MCP servers and agents, as versions 1 and 2 spell them.

use cxagent_protocol::Effect;
use serde_json::{Map, Value};

use super::agents;
use super::translation::{Translation, command_rule, parse_json, rule};
use crate::config::document::Document;

/// One of opencode's rules. There the last one that matches wins, and here a guard does.
struct TheirRule {
    tool: String,
    pattern: String,
    effect: Effect,
}

pub(super) fn config(text: &str) -> Result<Translation, String> {
    let mut ours = Translation::default();
    for (key, value) in parse_json(text)? {
        match key.as_str() {
            "mcp" => servers(&mut ours, value),
            "permission" | "permissions" | "tools" => {
                let mut rules = read_rules(&mut ours, &key, value);
                // To switch a tool on approves none of its calls.
                rules.retain(|rule| key != "tools" || rule.effect == Effect::Deny);
                add_rules(&mut ours, &rules);
            }
            "agent" | "agents" => {
                for (name, fields) in ours.fields(&key, value) {
                    let fields = ours.fields(&format!("{key}.{name}"), fields);
                    add_agent(&mut ours, &name, fields);
                }
            }
            _ => ours.ignore(&key),
        }
    }
    Ok(ours)
}

/// Translates the Markdown file of an agent, which has its file's name.
pub fn opencode_agent(name: &str, text: &str) -> Result<Translation, String> {
    let document = Document::parse(text).map_err(|error| error.to_string())?;
    let mut fields = Document::fields(text).map_err(|error| error.to_string())?;
    fields.insert("description".into(), document.header.description.into());
    fields.insert("prompt".into(), document.body.into());
    let mut ours = Translation::default();
    add_agent(&mut ours, name, fields);
    Ok(ours)
}

fn servers(ours: &mut Translation, value: Value) {
    for (name, entry) in ours.fields("mcp", value) {
        let is_server = entry["type"].is_string();
        match name.as_str() {
            "servers" if !is_server => {
                for (name, entry) in ours.fields("mcp.servers", entry) {
                    ours.set("mcp", &name, entry);
                }
            }
            "timeout" if !is_server => ours.ignore("mcp.timeout"),
            _ => ours.set("mcp", &name, entry),
        }
    }
}

/// Reads a list of rules, one action for all tools, or for each tool one action or one by pattern.
fn read_rules(ours: &mut Translation, key: &str, value: Value) -> Vec<TheirRule> {
    let mut written = Vec::new();
    match value {
        Value::Array(items) => {
            for item in items {
                let text = |field: &str| item[field].as_str().unwrap_or("*").to_owned();
                written.push((text("action"), text("resource"), item["effect"].clone()));
            }
        }
        Value::String(_) => written.push(("*".into(), "*".into(), value)),
        _ => {
            for (tool, actions) in ours.fields(key, value) {
                if let Value::Object(actions) = actions {
                    for (pattern, action) in actions {
                        written.push((tool.clone(), pattern, action));
                    }
                } else {
                    written.push((tool, "*".into(), actions));
                }
            }
        }
    }
    let mut rules = Vec::new();
    for (tool, pattern, action) in written {
        let effect = match action {
            Value::Bool(is_on) => Some(if is_on { Effect::Allow } else { Effect::Deny }),
            _ => action.as_str().and_then(|action| action.parse::<Effect>().ok()),
        };
        match effect {
            Some(effect) => rules.push(TheirRule { tool, pattern, effect }),
            None => ours.note(format!("the rule {tool:.80} {pattern:.120} has an unknown action")),
        }
    }
    rules
}

fn add_rules(ours: &mut Translation, rules: &[TheirRule]) {
    for (index, TheirRule { tool, pattern, effect }) in rules.iter().enumerate() {
        let is_exception = |later: &TheirRule| later.tool == *tool && later.effect == Effect::Allow;
        let has_exceptions = rules[index + 1..].iter().any(is_exception);
        let asks_anyway = matches!(tool.as_str(), "*" | "bash" | "shell" | "webfetch");
        let translated = match (tool.as_str(), pattern.as_str(), effect) {
            (_, "*", Effect::Ask | Effect::Deny) if has_exceptions => {
                Err("it would outrank its exceptions; what no rule allows asks here anyway".into())
            }
            // An ask rule would outrank every allow rule, and also the edit mode `contained`.
            (_, "*", Effect::Ask) if asks_anyway => {
                Err("what no rule allows asks here anyway".into())
            }
            ("edit", "*", Effect::Ask) => {
                ours.set("permissions", "edits", "always-ask");
                continue;
            }
            _ => translate(tool, pattern, *effect),
        };
        ours.add_rules(*effect, &format!("{tool} {pattern}"), translated);
    }
}

/// Our tools for one of opencode's, as rules name them.
fn tools(tool: &str, effect: Effect) -> Vec<&str> {
    match tool {
        "bash" | "shell" => vec!["run_shell"],
        "read" => vec!["read_file"],
        "edit" | "write" | "patch" => vec!["write_file"],
        "grep" | "glob" | "skill" | "todowrite" => vec![tool],
        "webfetch" if effect == Effect::Allow => vec!["web_fetch"],
        "webfetch" => vec!["web_fetch", "http_request"],
        "task" | "subagent" => vec!["agent"],
        "question" => vec!["ask_user"],
        _ => Vec::new(),
    }
}

fn translate(tool: &str, pattern: &str, effect: Effect) -> Result<Vec<String>, String> {
    let names = match tool {
        "external_directory" if pattern != "*" => vec!["read_file", "write_file"],
        "external_directory" | "doom_loop" => return Err("cxagent has no such rule".into()),
        // opencode names an MCP server's tools as we do.
        _ if tool.contains('_') => vec![tool],
        _ => tools(tool, effect),
    };
    if names.is_empty() {
        return Err("cxagent has no such tool".into());
    }
    let to_rule = |name: &str| match name {
        _ if pattern == "*" => Ok(name.to_string()),
        "run_shell" => command_rule(pattern),
        "read_file" | "write_file" => rule(name, &path_pattern(pattern)),
        "agent" if effect == Effect::Deny && !pattern.contains('*') => rule(name, pattern),
        _ => Err("such a rule takes no pattern here".into()),
    };
    names.into_iter().map(to_rule).collect()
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

fn add_agent(ours: &mut Translation, name: &str, fields: Map<String, Value>) {
    let is_off = ["disable", "disabled"].iter().any(|key| fields.get(*key) == Some(&true.into()));
    if is_off || !(fields.contains_key("prompt") || fields.contains_key("system")) {
        return ours.note(format!("the agent {name:.80} is left out: it is off, or has no prompt"));
    }
    let mut agent = Map::new();
    let mut rules = Vec::new();
    for (key, value) in fields {
        match key.as_str() {
            "description" => _ = agent.insert(key, value),
            "prompt" | "system" => _ = agent.insert("briefing".into(), value),
            "steps" | "maxSteps" => _ = agent.insert("maxTurns".into(), value),
            "permission" | "permissions" | "tools" => rules.extend(read_rules(ours, &key, value)),
            "name" | "disable" | "disabled" => {}
            "mode" if value != "primary" => {}
            "mode" => ours.note(format!("the primary agent {name:.80} is a sub-agent here")),
            _ => ours.ignore(&format!("{key} of the agent {name}")),
        }
    }
    select_tools(ours, name, &mut agent, &rules);
    agents::add(ours, name, agent);
}

/// A type of agent has no rules of its own here. It can only have a whole tool, or lack it.
fn select_tools(
    ours: &mut Translation,
    name: &str,
    agent: &mut Map<String, Value>,
    rules: &[TheirRule],
) {
    let mut terms: Vec<String> = Vec::new();
    let mut starts_empty = false;
    for TheirRule { tool, pattern, effect } in rules {
        let mut names = tools(tool, *effect);
        if names == ["write_file"] {
            names.push("replace_in_file");
        }
        match (tool.as_str(), pattern.as_str(), effect) {
            ("*", "*", Effect::Deny) => {
                terms.clear();
                starts_empty = true;
            }
            (_, "*", Effect::Deny) if !names.is_empty() => {
                terms.extend(names.iter().map(|name| format!("-{name}")));
            }
            (_, "*", Effect::Allow) if !starts_empty => {}
            (_, "*", _) if starts_empty && !names.is_empty() => {
                terms.extend(names.into_iter().map(String::from));
            }
            _ => ours.ignore(&format!("the {effect} rule {tool} {pattern} of the agent {name}")),
        }
    }
    if starts_empty {
        // A list of only `-` terms would start from all tools.
        if terms.iter().all(|term| term.starts_with('-')) {
            terms.clear();
        }
        agent.insert("mcp".into(), Value::Array(Vec::new()));
    }
    if starts_empty || !terms.is_empty() {
        agent.insert("tools".into(), terms.into());
    }
}
