//! Turns the state of an MCP server into checks.

use cxagent_protocol::{Check, McpServerInfo, McpStatus};

use super::check::{failed, ok, warning};

pub fn checks(server: McpServerInfo) -> Vec<Check> {
    let McpServerInfo { name, status, reason, stderr, tools, warnings, .. } = server;
    let title = format!("mcp {name}");
    let main = match status {
        McpStatus::Ready => ok(&title, format!("it answers; tools: {}", tools.len())),
        McpStatus::Disabled => ok(&title, "switched off"),
        McpStatus::NeedsLogin => {
            failed(&title, "it needs a login", format!("Run `cxagent mcp login {name}`."))
        }
        _ => {
            let mut detail = reason.unwrap_or_else(|| status.to_string());
            if let Some(stderr) = stderr {
                detail += &format!("\nIts stderr ends:\n{stderr}");
            }
            let fix = format!(
                "Mend the server or mcp.{name} in the config, or set its enabled to false."
            );
            failed(&title, detail, fix)
        }
    };
    let mut checks = vec![main];
    for text in warnings {
        checks.push(warning(&title, text, "Tell the server's makers."));
    }
    checks
}
