//! A hook's `if`, which is one permission rule in Claude Code's spelling.

use std::path::Path;

use anyhow::Result;
use cxagent_core::agent::{AgentContext, CallInfo};
use cxagent_core::config::AgentType;
use cxagent_permission::{Access, covers, project_root};

/// Whether the rule covers a call that goes by these names. A pattern that makes no sense covers
/// every call of its tool, so that a guard doesn't vanish.
pub async fn holds(
    rule: &str,
    call: &CallInfo,
    names: &[String],
    agent: &AgentContext,
) -> Result<bool> {
    let (tool, pattern) = match rule.strip_suffix(')').and_then(|rest| rest.split_once('(')) {
        Some((tool, pattern)) => (tool.trim(), pattern.trim()),
        None => (rule, "*"),
    };
    let is_write = matches!(call.access, Access::Write { .. });
    let of_server = format!("{}__", tool.trim_end_matches("__*"));
    let is_named = names.iter().any(|name| name == tool || name.starts_with(&of_server));
    if !(is_named || (is_write && tool == "Edit")) {
        return Ok(false);
    }
    let path = || path_pattern(pattern, project_root(&agent.session.cwd()));
    let ours = match &call.access {
        _ if pattern == "*" => return Ok(true),
        Access::Command { .. } | Access::Input { .. } => format!("run_shell({pattern})"),
        Access::Read { .. } => format!("read_file({})", path()),
        Access::Write { .. } => format!("write_file({})", path()),
        Access::Web { .. } => format!("domain({})", pattern.trim_start_matches("domain:")),
        _ if call.tool == crate::tool_names::AGENT => {
            let given = call.args.get("type").and_then(|name| name.as_str());
            return Ok(given.unwrap_or(AgentType::DEFAULT).eq_ignore_ascii_case(pattern));
        }
        _ => return Ok(true),
    };
    let Ok(ours) = ours.parse() else { return Ok(true) };
    Ok(covers(ours, agent.policy()?, &call.tool, &call.access, &agent.env).await)
}

/// There, `//` starts at the file system's root, and `/` at the project's.
fn path_pattern(pattern: &str, project: &Path) -> String {
    match pattern.strip_prefix('/') {
        Some(absolute) if absolute.starts_with('/') => absolute.to_owned(),
        Some(relative) => project.join(relative).display().to_string(),
        None => pattern.to_owned(),
    }
}
