//! The servers that a client gives for one session.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use cxagent_core::config::{McpConfig, McpTransport};
use cxagent_core::session::{Error, Result, SessionHandle};
use cxagent_protocol::{McpServer, McpServers, Variables};
use cxagent_provider::Template;

use crate::params::check_env;

const MAX_SERVERS: usize = 100;

/// The `mcp` parameter of a request, checked before anything is changed.
pub struct OwnServers(Option<BTreeMap<String, Arc<McpConfig>>>);

impl OwnServers {
    pub fn check(servers: Option<McpServers>) -> Result<Self> {
        let Some(servers) = servers else { return Ok(Self(None)) };
        if servers.len() > MAX_SERVERS {
            return Err(Error::invalid(format!("mcp can hold at most {MAX_SERVERS} servers")));
        }
        let mut checked = BTreeMap::new();
        for (name, server) in servers {
            let config = check(&name, server)
                .map_err(|error| Error::invalid(format!("the MCP server {name:?}: {error}")))?;
            checked.insert(name, Arc::new(config));
        }
        Ok(Self(Some(checked)))
    }

    pub fn give_to(self, session: Arc<SessionHandle>) -> Result<Arc<SessionHandle>> {
        if let Some(servers) = self.0 {
            session.transaction()?.set_mcp_servers(servers)?;
        }
        Ok(session)
    }
}

fn check(name: &str, server: McpServer) -> anyhow::Result<McpConfig> {
    let McpServer { command, cwd, env, url, headers, enabled, timeout_ms } = server;
    if name.trim().is_empty() {
        bail!("give it a name");
    }
    let timeout = match timeout_ms.map(u32::try_from) {
        None => McpConfig::USUAL_TIMEOUT,
        Some(Ok(milliseconds @ 1..)) => Duration::from_millis(milliseconds.into()),
        Some(_) => bail!("timeoutMs must be from 1 to {}", u32::MAX),
    };
    let env = env.unwrap_or_default();
    let headers = headers.unwrap_or_default();
    let transport = match (command, url) {
        _ if enabled == Some(false) => None,
        (Some(command), None) if !command.is_empty() && headers.is_empty() => {
            check_env(env.clone()).map_err(|error| anyhow!(error.message))?;
            let command = command.into_iter().map(Template).collect();
            Some(McpTransport::Stdio { command, cwd, env: texts(env) })
        }
        (None, Some(url)) if cwd.is_none() && env.is_empty() => {
            let url = Template(url);
            let headers = texts(headers);
            Some(McpTransport::Http { url, headers, oauth: Default::default() })
        }
        _ => bail!("give it a command, with any cwd and env, or a url with any headers"),
    };
    Ok(McpConfig {
        transport,
        timeout,
        tools: None,
        is_literal: true,
        trusts_project: false,
        project: None,
    })
}

fn texts(values: Variables) -> Vec<(String, Template)> {
    values.into_iter().map(|(name, value)| (name, Template(value))).collect()
}
