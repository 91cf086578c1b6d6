//! The doctor's check of each MCP server in the config.

use std::path::PathBuf;

use cxagent_core::config::Config;
use cxagent_core::session::Result;
use cxagent_os::Env;
use cxagent_protocol::McpServerInfo;

use super::methods;
use crate::daemon::Daemon;
use crate::params::real_folder;

pub async fn check_mcp_servers(
    daemon: &Daemon,
    config: &Config,
    cwd: Option<PathBuf>,
    env: Env,
) -> Result<Vec<McpServerInfo>> {
    let cwd = real_folder(&cwd.unwrap_or_else(|| "/".into()))?;
    // Another check reports it if the trust can't be read.
    let is_trusted = methods::trusts(daemon, &cwd, None).unwrap_or(false);
    let servers = daemon.mcp.session_servers(&methods::place(config, None, cwd, is_trusted, env));
    // The user may have fixed a server since it last failed.
    for server in &servers {
        if server.needs_restart() {
            server.restart();
        }
    }
    Ok(methods::report(&servers, None).await.servers)
}
