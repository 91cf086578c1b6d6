//! Files that each define one type of sub-agent.

use serde_json::{Map, Value};

use super::claude_rules::tools;
use super::translation::{Translation, parse_toml};
use crate::config::agents::AgentType;
use crate::config::document::Document;

pub(super) fn claude(text: &str) -> Result<Translation, String> {
    let document = Document::parse(text).map_err(|error| error.to_string())?;
    let mut ours = Translation::default();
    let Some(name) = document.header.name else {
        ours.note("it has no name in its frontmatter, so it defines no agent");
        return Ok(ours);
    };
    let mut agent = Map::new();
    agent.insert("description".into(), document.header.description.into());
    agent.insert("briefing".into(), document.body.into());
    let mut fields = Document::fields(text).map_err(|error| error.to_string())?;
    let allowed = fields.shift_remove("tools").map(|names| tool_names(&mut ours, &names));
    let refused = fields.shift_remove("disallowedTools").map(|names| tool_names(&mut ours, &names));
    let allowed = allowed.filter(|names| !names.is_empty() && names != &["*"]);
    select_tools(&mut ours, &mut agent, allowed, refused.unwrap_or_default());
    for (key, value) in fields {
        match key.as_str() {
            "name" | "description" => {}
            "model" if value == "inherit" => {}
            "model" => ours.note("model is not supported, so the agent uses its parent's"),
            "maxTurns" => _ = agent.insert(key, value),
            "permissionMode" if value == "plan" => _ = agent.insert("readOnly".into(), true.into()),
            _ => ours.ignore(&key),
        }
    }
    add(&mut ours, &name, agent);
    Ok(ours)
}

pub(super) fn codex(text: &str) -> Result<Translation, String> {
    let mut fields = parse_toml(text)?;
    let Some(Value::String(name)) = fields.shift_remove("name") else {
        return Err("name is missing".into());
    };
    let mut ours = Translation::default();
    let mut agent = Map::new();
    for (key, value) in fields {
        match key.as_str() {
            "description" => _ = agent.insert(key, value),
            "developer_instructions" => _ = agent.insert("briefing".into(), value),
            "sandbox_mode" if value == "read-only" => {
                agent.insert("readOnly".into(), true.into());
            }
            _ => ours.ignore(&key),
        }
    }
    add(&mut ours, &name, agent);
    Ok(ours)
}

/// Adds the agent under a name that a model can call, and that no shipped type has.
pub(super) fn add(ours: &mut Translation, name: &str, mut agent: Map<String, Value>) {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    let mut own = name.replace(|letter| !is_plain(letter), "-");
    if AgentType::is_shipped_name(&own) {
        own = format!("custom-{own}");
    }
    if own != name {
        ours.note(format!("the name {name:.80} can't be used, so the type is called {own:.80}"));
    }
    agent.retain(|_, value| !value.is_null());
    ours.set("agents", &own, agent);
}

/// Reads a list of names, or one string of them. A pattern after a name is left out.
fn tool_names(ours: &mut Translation, names: &Value) -> Vec<String> {
    let mut outside_brackets = String::new();
    let mut depth = 0;
    let listed = ours.strings("tools", names).join(",");
    for letter in listed.chars() {
        match letter {
            '(' => depth += 1,
            ')' => depth -= 1,
            _ if depth == 0 => outside_brackets.push(letter),
            _ => {}
        }
    }
    if listed.contains('(') {
        ours.note("a pattern after a tool's name is not supported, so the whole tool is meant");
    }
    outside_brackets.split([',', ' ']).filter(|name| !name.is_empty()).map(String::from).collect()
}

/// Without `allowed`, the agent inherits its tools.
fn select_tools(
    ours: &mut Translation,
    agent: &mut Map<String, Value>,
    allowed: Option<Vec<String>>,
    refused: Vec<String>,
) {
    let mut terms: Vec<String> = Vec::new();
    let mut servers: Vec<&str> = Vec::new();
    let signed = allowed.iter().flatten().map(|name| ("", name));
    for (sign, name) in signed.chain(refused.iter().map(|name| ("-", name))) {
        if let (Some(qualified), "") = (name.strip_prefix("mcp__"), sign) {
            let (server, tool) = qualified.split_once("__").unwrap_or((qualified, "*"));
            if !servers.contains(&server) {
                servers.push(server);
                if tool != "*" {
                    ours.note(format!("the agent gets all tools of the server {server:.80}"));
                }
            }
        } else if tools(name).is_empty() {
            ours.ignore(&format!("the tool {name}"));
        }
        for term in tools(name).iter().map(|tool| format!("{sign}{tool}")) {
            if !terms.contains(&term) {
                terms.push(term);
            }
        }
    }
    if allowed.is_some() || !terms.is_empty() {
        agent.insert("tools".into(), terms.into());
    }
    if allowed.is_some() {
        agent.insert("mcp".into(), servers.into());
    }
}
