//! Gives an agent the tools and instructions of its MCP servers.

use std::collections::HashSet;
use std::time::Duration;

use cxagent_core::agent::{AgentContext, Toolset};
use cxagent_core::session::Result;
use cxagent_protocol::Level;
use futures_util::future::join_all;
use tokio::time::timeout;

use super::methods;
use super::session_server::SessionServer;
use crate::daemon::Daemon;

/// A shorter wait is not worth a notice.
const UNNOTICED_WAIT: Duration = Duration::from_millis(500);

pub async fn add_mcp_servers(
    daemon: &Daemon,
    agent: &AgentContext,
    toolset: &mut Toolset,
) -> Result<()> {
    if agent.role.is_read_only {
        return Ok(());
    }
    let owner = &agent.root().session;
    let cwd = agent.session.cwd();
    let is_trusted = agent.folder()?.trusted == Some(true);
    let place = methods::place(agent.config(), Some(owner), cwd, is_trusted, agent.env.clone());
    let members = daemon.mcp.members(&place);
    wait_for(&members, agent).await?;
    toolset.warnings.extend(owner.mcp_warning().map(Into::into));
    for member in &members {
        add_tools(member, toolset);
        toolset.sections.extend(member.section());
        toolset.warnings.extend(member.warnings());
    }
    // A sub-agent's tools keep their servers for as long as it runs, which is enough.
    if agent.parent.is_none() {
        daemon.mcp.leases.keep(agent.session.id.clone(), members);
    }
    Ok(())
}

/// A plugin's tool may have any name.
fn add_tools(member: &SessionServer, toolset: &mut Toolset) {
    let taken: HashSet<_> = toolset.tools.iter().map(|tool| tool.name().to_owned()).collect();
    for tool in member.tools() {
        if taken.contains(tool.name()) {
            let server = &member.name;
            let name = tool.name();
            let warning =
                format!("MCP server {server}: {name} is left out, as another tool has that name.");
            toolset.warnings.push(warning);
        } else {
            toolset.tools.push(tool);
        }
    }
}

async fn wait_for(members: &[SessionServer], agent: &AgentContext) -> Result<()> {
    let all_settled = || join_all(members.iter().map(SessionServer::settled));
    if timeout(UNNOTICED_WAIT, all_settled()).await.is_ok() {
        return Ok(());
    }
    let awaited = members.iter().filter(|member| member.is_awaited());
    let names: Vec<_> = awaited.map(|member| member.name.as_str()).collect();
    if agent.turn_id().is_some() && !names.is_empty() {
        let text = format!("Waiting for MCP servers: {}.", names.join(", "));
        agent.transaction()?.notice(Level::Info, text)?;
    }
    all_settled().await;
    Ok(())
}
