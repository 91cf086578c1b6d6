//! The doctor's check of each MCP server in the config.

use std::path::PathBuf;

use cxagent_core::config::Config;
use cxagent_core::session::Result;
use cxagent_os::Env;
use cxagent_protocol::{Check, McpServerInfo, McpStatus};

use super::methods;
use super::session_server::SessionServer;
use crate::daemon::Daemon;
use crate::features::doctor::{failed, ok, warning};
use crate::params::real_folder;

pub async fn check_mcp_servers(
    daemon: &Daemon,
    config: &Config,
    cwd: Option<PathBuf>,
    env: Env,
) -> Result<Vec<Check>> {
    let cwd = real_folder(&cwd.unwrap_or_else(|| "/".into()))?;
    // Another check reports it if the trust can't be read.
    let is_trusted = methods::trusts(daemon, &cwd, None).unwrap_or(false);
    let members = daemon.mcp.members(&methods::place(config, None, cwd, is_trusted, env));
    // The user may have mended one since it last failed.
    members.iter().filter(|member| member.is_in_trouble()).for_each(SessionServer::restart);
    Ok(methods::report(&members, None).await.servers.into_iter().flat_map(checks).collect())
}

fn checks(server: McpServerInfo) -> Vec<Check> {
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
