//! Turns the state of an MCP server into checks.

use cxagent_protocol::{Check, McpServerInfo, McpStatus};

use super::check::{failed, ok, warning};

pub fn checks(server: McpServerInfo) -> Vec<Check> {
    let McpServerInfo { name, status, reason, stderr, tools, warnings, .. } = server;
    let title = format!("mcp {name}");
    let reason = reason.unwrap_or_else(|| status.to_string());
    let main = match status {
        McpStatus::Ready => ok(&title, format!("it answers; tools: {}", tools.len())),
        McpStatus::Disabled => ok(&title, "switched off"),
        McpStatus::NeedsLogin => {
            failed(&title, "it needs a login", format!("Run `cxagent mcp login {name}`."))
        }
        _ => {
            let stderr = stderr.map(|end| format!("\nIts stderr ends:\n{end}")).unwrap_or_default();
            let fix = format!(
                "Mend the server or mcp.{name} in the config, or set its enabled to false."
            );
            failed(&title, reason + stderr.as_str(), fix)
        }
    };
    let left_out = warnings.iter().map(|text| warning(&title, text, "Tell the server's makers."));
    std::iter::once(main).chain(left_out).collect()
}
