//! The methods on MCP servers.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cxagent_core::config::Config;
use cxagent_core::session::{Error, Result, SessionHandle};
use cxagent_os::Env;
use cxagent_protocol::{
    CallMcpTool, Done, EditMode, EndMcpLogin, ListMcpServers, McpLogin, McpPlace, McpReport,
    McpResult, ReloadMcpServers, StartMcpLogin, WaitForMcpLogin, code,
};
use futures_util::future::join_all;
use tokio::time::timeout;

use super::place::Place;
use super::session_server::SessionServer;
use crate::daemon::Daemon;
use crate::features::login::Login;
use crate::params::{check_env, real_folder};

pub async fn list_mcp_servers(daemon: Arc<Daemon>, request: ListMcpServers) -> Result<McpReport> {
    let place = resolve_place(&daemon, request.place)?;
    let servers = match &request.name {
        Some(name) => vec![find_server(&daemon, &place, name)?],
        None => daemon.mcp.session_servers(&place),
    };
    Ok(report(&servers, request.wait_ms).await)
}

pub async fn reload_mcp_servers(
    daemon: Arc<Daemon>,
    request: ReloadMcpServers,
) -> Result<McpReport> {
    let snapshot = daemon.core.reload_config();
    if !snapshot.errors.is_empty() {
        return Err(Error::config(snapshot.problems().join("\n")));
    }
    let place = resolve_place(&daemon, request.place)?;
    if let Some(name) = &request.name
        && !place.servers.contains_key(name)
    {
        return Err(no_such_server(&place, name));
    }
    daemon.mcp.stop_outdated(&snapshot.config, &place).await;
    let servers = daemon.mcp.session_servers(&place);
    for server in &servers {
        if request.name.as_ref() == Some(&server.name) || server.needs_restart() {
            server.restart();
        }
    }
    Ok(report(&servers, request.wait_ms).await)
}

pub async fn call_mcp_tool(daemon: Arc<Daemon>, request: CallMcpTool) -> Result<McpResult> {
    let server = find_server(&daemon, &resolve_place(&daemon, request.place)?, &request.name)?;
    server.call(&request.tool, request.arguments.unwrap_or_default()).await
}

pub async fn start_mcp_login(daemon: Arc<Daemon>, request: StartMcpLogin) -> Result<McpLogin> {
    let server = find_server(&daemon, &resolve_place(&daemon, request.place)?, &request.name)?;
    let Login { id, url, .. } = daemon.mcp.log_in(&server).await?;
    Ok(McpLogin { login_id: id, url })
}

pub async fn wait_for_mcp_login(daemon: Arc<Daemon>, request: WaitForMcpLogin) -> Result<Done> {
    let Some(login) = daemon.mcp.login(&request.login_id) else {
        return Err(Error::not_found("there is no such login; `mcp/login` begins one"));
    };
    login.outcome.await?;
    Ok(Done::default())
}

pub async fn end_mcp_login(daemon: Arc<Daemon>, request: EndMcpLogin) -> Result<Done> {
    let server = find_server(&daemon, &resolve_place(&daemon, request.place)?, &request.name)?;
    daemon.mcp.log_out(&server)?;
    Ok(Done::default())
}

fn resolve_place(daemon: &Daemon, requested: McpPlace) -> Result<Place> {
    let McpPlace { session_id, cwd, env } = requested;
    let snapshot = daemon.core.config();
    let env = env.map(check_env).transpose()?;
    if !snapshot.usable && !snapshot.errors.is_empty() {
        return Err(Error::config(snapshot.problems().join("\n")));
    }
    let (cwd, env, session) = match (session_id, cwd) {
        (Some(session_id), None) => {
            let session = daemon.open_top_level(&session_id)?;
            (session.cwd(), env.unwrap_or_else(|| session.env()), Some(session))
        }
        (None, Some(cwd)) => (real_folder(&cwd)?, env.unwrap_or_else(Env::of_requester), None),
        _ => return Err(Error::invalid("give either sessionId or cwd")),
    };
    let is_trusted = trusts(daemon, &cwd, session.as_deref())?;
    Ok(place(&daemon.core.config_in(&cwd).config, session.as_deref(), cwd, is_trusted, env))
}

pub fn trusts(daemon: &Daemon, folder: &Path, session: Option<&SessionHandle>) -> Result<bool> {
    let stored = daemon.core.folders.lookup(folder);
    let stored = stored.map_err(|error| Error::new(code::STORAGE, format!("{error:#}")))?;
    let own = session.and_then(|session| session.state().settings.trust);
    Ok(own.or(stored.trusted) == Some(true))
}

fn find_server(daemon: &Daemon, place: &Place, name: &str) -> Result<SessionServer> {
    daemon.mcp.session_server(place, name).ok_or_else(|| no_such_server(place, name))
}

/// Makes a place with the servers of the config, which the session's own servers override.
pub fn place(
    config: &Config,
    session: Option<&SessionHandle>,
    cwd: PathBuf,
    is_trusted: bool,
    env: Env,
) -> Place {
    let mut servers = config.mcp.clone();
    let mut edits = config.permissions.edits;
    if let Some(session) = session {
        edits = session.state().settings.edits.unwrap_or(edits);
        servers.extend(session.own_mcp_servers());
    }
    let is_contained = edits == EditMode::Contained;
    Place { cwd, is_trusted, is_contained, env, servers, idle: config.mcp_idle }
}

pub async fn report(servers: &[SessionServer], wait_ms: Option<u64>) -> McpReport {
    let wait = wait_ms.map_or(Duration::MAX, Duration::from_millis);
    // A server that is still starting after the wait is reported as starting.
    _ = timeout(wait, join_all(servers.iter().map(SessionServer::settled))).await;
    McpReport { servers: servers.iter().map(SessionServer::info).collect() }
}

fn no_such_server(place: &Place, name: &str) -> Error {
    let names: Vec<_> = place.servers.keys().map(String::as_str).collect();
    Error::not_found(match names[..] {
        [] => format!("there is no MCP server {name:?}; add it under mcp in the config"),
        _ => format!("there is no MCP server {name:?}; choose one of {}", names.join(", ")),
    })
}
