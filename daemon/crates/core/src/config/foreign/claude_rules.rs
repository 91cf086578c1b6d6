//! Claude Code's names of tools, and its permission rules.

use cxagent_protocol::Effect;

use super::translation::{command_rule, rule};

/// Our tools for one of Claude Code's. The first is the one that rules go by.
pub(super) fn tools(name: &str) -> &'static [&'static str] {
    match name {
        "Bash" => &["run_shell", "job"],
        "BashOutput" | "KillShell" | "KillBash" => &["job"],
        "Read" => &["read_file"],
        "Write" => &["write_file"],
        "Edit" | "MultiEdit" | "NotebookEdit" => &["replace_in_file"],
        "Glob" | "LS" => &["glob"],
        "Grep" => &["grep"],
        "WebFetch" => &["web_fetch"],
        "Agent" | "Task" => &["agent"],
        "AskUserQuestion" => &["ask_user"],
        "TodoWrite" => &["todowrite"],
        "Skill" => &["skill"],
        _ => &[],
    }
}

/// Translates one rule into those that say the same here, or says why there are none. A path with
/// one slash at its start begins at `base`.
pub fn claude_rule(text: &str, effect: Effect, base: &str) -> Result<Vec<String>, String> {
    let text = text.trim();
    let (tool, pattern) = match text.split_once('(') {
        Some((tool, rest)) => {
            (tool.trim_end(), rest.strip_suffix(')').ok_or("it doesn't end with `)`")?.trim())
        }
        None => (text, ""),
    };
    let allows = effect == Effect::Allow;
    if matches!(pattern, "" | "*") {
        return whole_tool(tool, allows);
    }
    let for_path = |tool| rule(tool, &path_pattern(pattern, allows, base));
    let rules = match tool {
        "Bash" => match pattern.strip_suffix(":*") {
            Some(start) if allows => vec![rule("run_shell", &format!("{start} *"))?],
            // The gate reads this ending of a guard in both of the ways that people mean it.
            Some(_) => vec![rule("run_shell", pattern)?],
            None => vec![command_rule(pattern)?],
        },
        "Read" if effect == Effect::Deny => vec![for_path("read_file")?, for_path("write_file")?],
        "Read" => vec![for_path("read_file")?],
        "Edit" => vec![for_path("write_file")?],
        // Claude Code passes over these, but whoever wrote one meant to guard the path.
        "Write" | "MultiEdit" | "NotebookEdit" if !allows => vec![for_path("write_file")?],
        "Write" | "MultiEdit" | "NotebookEdit" => return Err("only Edit takes a path".into()),
        "Glob" | "Grep" => vec![for_path(tools(tool)[0])?],
        "WebFetch" => {
            let host = pattern.strip_prefix("domain:").ok_or("its pattern lacks `domain:`")?;
            web_rules(host.trim(), allows)?
        }
        "Agent" | "Task" if effect == Effect::Deny => vec![rule("agent", pattern)?],
        _ if tools(tool).is_empty() && !tool.starts_with("mcp__") => {
            return Err("cxagent has no such tool".into());
        }
        _ => return Err("such a rule takes no pattern here".into()),
    };
    Ok(rules)
}

fn whole_tool(tool: &str, allows: bool) -> Result<Vec<String>, String> {
    if let Some(name) = tool.strip_prefix("mcp__") {
        return Ok(vec![mcp_tool(name)?]);
    }
    let names: &[&str] = match (tool, tools(tool)) {
        ("Edit", _) => &["write_file"],
        ("WebFetch", _) if !allows => &["web_fetch", "http_request"],
        (_, []) => return Err("cxagent has no such tool".into()),
        (_, ours) => &ours[..1],
    };
    Ok(names.iter().map(ToString::to_string).collect())
}

/// Translates `SERVER`, `SERVER__*` or `SERVER__TOOL`.
fn mcp_tool(name: &str) -> Result<String, String> {
    let (server, tool) = name.split_once("__").unwrap_or((name, "*"));
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-*".contains(letter);
    let ours = format!("{server}_{tool}").replace(|letter| !is_plain(letter), "_");
    if cxagent_permission::COMPOUND_NAMES.contains(&ours.as_str()) {
        return Err("a built-in tool has that name here; /tools lists the server's".into());
    }
    if ours.parse::<cxagent_permission::Rule>().is_err() {
        return Err("a `*` can only stand for the rest of a name after `_`".into());
    }
    Ok(ours)
}

fn web_rules(host: &str, allows: bool) -> Result<Vec<String>, String> {
    if host == "*" {
        whole_tool("WebFetch", allows)
    } else if !allows {
        Ok(vec![rule("domain", host)?])
    } else if host.contains('*') {
        Err("an allow rule for web_fetch names one host".into())
    } else {
        Ok(vec![rule("web_fetch", &format!("https://{host}"))?])
    }
}

/// Translates a pattern as in `.gitignore`.
fn path_pattern(pattern: &str, allows: bool, base: &str) -> String {
    let is_bare =
        !pattern.trim_end_matches('/').contains('/') && !matches!(pattern, "." | ".." | "~" | "**");
    if pattern.starts_with("//") {
        pattern[1..].into()
    } else if pattern.starts_with('/') {
        format!("{base}{pattern}")
    } else if is_bare && allows {
        // A bare name counts at any depth, as it does anyway in a rule that guards.
        format!("**/{pattern}")
    } else {
        pattern.into()
    }
}
