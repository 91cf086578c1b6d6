//! The doctor's check of each MCP server in the config.

use std::path::PathBuf;

use cxagent_protocol::{Check, McpServerInfo, McpStatus};

use crate::config::Config;
use crate::mcp::Member;
use crate::process::Env;
use crate::service::doctor::{failed, ok, warning};
use crate::service::sessions::real_folder;
use crate::service::{Result, Service};

impl Service {
    pub(in crate::service) async fn check_mcp_servers(
        &self,
        config: &Config,
        cwd: Option<PathBuf>,
        env: Env,
    ) -> Result<Vec<Check>> {
        let cwd = real_folder(&cwd.unwrap_or_else(|| "/".into()))?;
        // Another check reports it if the trust can't be read.
        let is_trusted = self.trusts(&cwd, None).unwrap_or(false);
        let members = self.mcp.members(&super::place(config, None, cwd, is_trusted, env));
        // The user may have mended one since it last failed.
        members.iter().filter(|member| member.is_in_trouble()).for_each(Member::restart);
        Ok(super::report(&members, None).await.servers.into_iter().flat_map(checks).collect())
    }
}

fn checks(server: McpServerInfo) -> Vec<Check> {
    let McpServerInfo { name, status, reason, stderr, tools, warnings, .. } = server;
    let (title, reason) = (format!("mcp {name}"), reason.unwrap_or_else(|| status.to_string()));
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
