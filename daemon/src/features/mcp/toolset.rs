//! Gives an agent the tools and instructions of its MCP servers.

use std::collections::HashSet;
use std::time::Duration;

use cxagent_core::agent::{AgentContext, Toolset};
use cxagent_core::session::Result;
use cxagent_protocol::{EditMode, Level};
use futures_util::future::join_all;
use tokio::time::timeout;

use super::place::Place;
use super::session_server::SessionServer;
use super::{methods, on_demand};
use crate::daemon::Daemon;

/// A shorter wait is not worth a notice.
const UNNOTICED_WAIT: Duration = Duration::from_millis(500);

pub async fn add_mcp_servers(
    daemon: &Daemon,
    agent: &AgentContext,
    window: Option<u64>,
    toolset: &mut Toolset,
) -> Result<()> {
    if agent.role.is_read_only {
        return Ok(());
    }
    let owner = &agent.root().session;
    let cwd = agent.session.cwd();
    let is_trusted = agent.folder()?.trusted == Some(true);
    let mut place = methods::place(agent.config(), Some(owner), cwd, is_trusted, agent.env.clone());
    // A prompt may set the mode for its turn alone.
    place.is_contained |= agent.root().settings().edits == Some(EditMode::Contained);
    let names = server_names(agent, &place, &mut toolset.warnings);
    let servers: Vec<_> =
        names.iter().filter_map(|name| daemon.mcp.session_server(&place, name)).collect();
    wait_for(&servers, agent).await?;
    if let Some(warning) = owner.mcp_warning() {
        toolset.warnings.push(warning.into());
    }
    let first_tool = toolset.tools.len();
    for server in &servers {
        add_tools(server, toolset);
        if let Some(section) = server.section() {
            toolset.sections.push(section);
        }
        toolset.warnings.extend(server.warnings());
    }
    if !servers.is_empty() {
        on_demand::defer_if_large(toolset, first_tool, window, agent.max_tools());
    }
    // A sub-agent's tools keep their servers for as long as it runs, which is enough.
    if agent.parent.is_none() {
        daemon.mcp.leases.keep(agent.session.id.clone(), servers);
    }
    Ok(())
}

/// A sub-agent gets the servers that its type chooses, and none that an agent above it lacks.
fn server_names<'a>(
    agent: &AgentContext,
    place: &'a Place,
    warnings: &mut Vec<String>,
) -> Vec<&'a String> {
    for name in agent.role.mcp_servers.iter().flatten() {
        if !place.servers.contains_key(name) {
            warnings.push(format!(
                "A type of sub-agent names the MCP server {name:?}, which doesn't exist."
            ));
        }
    }
    let mut names: Vec<_> = place.servers.keys().collect();
    for chosen in agent.lineage().filter_map(|agent| agent.role.mcp_servers.as_ref()) {
        names.retain(|name| chosen.contains(name));
    }
    names
}

/// Adds a server's tools, except one whose name is taken, as it can be by a plugin's tool.
fn add_tools(server: &SessionServer, toolset: &mut Toolset) {
    let taken: HashSet<_> = toolset.tools.iter().map(|tool| tool.name().to_owned()).collect();
    for tool in server.tools() {
        if taken.contains(tool.name()) {
            let server = &server.name;
            let name = tool.name();
            let warning =
                format!("MCP server {server}: {name} is left out, as another tool has that name.");
            toolset.warnings.push(warning);
        } else {
            toolset.tools.push(tool);
        }
    }
}

async fn wait_for(servers: &[SessionServer], agent: &AgentContext) -> Result<()> {
    let all_settled = || join_all(servers.iter().map(SessionServer::settled));
    if timeout(UNNOTICED_WAIT, all_settled()).await.is_ok() {
        return Ok(());
    }
    let awaited = servers.iter().filter(|server| server.is_awaited());
    let names: Vec<_> = awaited.map(|server| server.name.as_str()).collect();
    if agent.turn_id().is_some() && !names.is_empty() {
        let text = format!("Waiting for MCP servers: {}.", names.join(", "));
        agent.transaction()?.notice(Level::Info, text)?;
    }
    all_settled().await;
    Ok(())
}
