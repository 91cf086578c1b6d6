//! The methods on MCP servers.

mod doctor;
mod equipment;
mod own;

use std::path::{Path, PathBuf};
use std::time::Duration;

use cxagent_protocol::*;
use futures_util::future::join_all;
use tokio::time::timeout;

pub use self::own::OwnServers;

use super::sessions::real_folder;
use super::settings::check_env;
use super::{Error, Result, Service};
use crate::config::Config;
use crate::mcp::{Login, Member, Place};
use crate::process::Env;
use crate::session::Handle;

impl Service {
    pub async fn list_mcp_servers(&self, request: ListMcpServers) -> Result<McpReport> {
        let place = self.mcp_place(request.place)?;
        let members = match &request.name {
            Some(name) => vec![self.mcp_member(&place, name)?],
            None => self.mcp.members(&place),
        };
        Ok(report(&members, request.wait_ms).await)
    }

    pub async fn reload_mcp_servers(&self, request: ReloadMcpServers) -> Result<McpReport> {
        let snapshot = self.host.reload_config();
        if !snapshot.errors.is_empty() {
            return Err(Error::config(snapshot.problems().join("\n")));
        }
        let place = self.mcp_place(request.place)?;
        if let Some(name) = request.name.as_ref().filter(|name| !place.servers.contains_key(*name))
        {
            return Err(no_such_server(&place, name));
        }
        self.mcp.stop_outdated(&snapshot.config).await;
        let members = self.mcp.members(&place);
        for member in &members {
            if request.name.as_ref() == Some(&member.name) || member.is_in_trouble() {
                member.restart();
            }
        }
        Ok(report(&members, request.wait_ms).await)
    }

    pub async fn call_mcp_tool(&self, request: CallMcpTool) -> Result<McpResult> {
        let member = self.mcp_member(&self.mcp_place(request.place)?, &request.name)?;
        member.call(&request.tool, request.arguments.unwrap_or_default()).await
    }

    pub async fn start_mcp_login(&self, request: StartMcpLogin) -> Result<McpLogin> {
        let member = self.mcp_member(&self.mcp_place(request.place)?, &request.name)?;
        let Login { id, url, .. } = self.mcp.log_in(&member).await?;
        Ok(build!(McpLogin { login_id: id, url }))
    }

    pub async fn wait_for_mcp_login(&self, request: WaitForMcpLogin) -> Result<Done> {
        let Some(login) = self.mcp.login(&request.login_id) else {
            return Err(Error::not_found("there is no such login; `mcp/login` begins one"));
        };
        login.outcome.await.map(|()| Done::default())
    }

    pub async fn end_mcp_login(&self, request: EndMcpLogin) -> Result<Done> {
        let member = self.mcp_member(&self.mcp_place(request.place)?, &request.name)?;
        self.mcp.log_out(&member).map(|()| Done::default())
    }

    fn mcp_place(&self, McpPlace { session_id, cwd, env, .. }: McpPlace) -> Result<Place> {
        let (snapshot, env) = (self.host.config(), env.map(check_env).transpose()?);
        if !snapshot.usable && !snapshot.errors.is_empty() {
            return Err(Error::config(snapshot.problems().join("\n")));
        }
        let (cwd, env, session) = match (session_id, cwd) {
            (Some(session_id), None) => {
                let session = self.open_top_level(&session_id)?;
                (session.cwd.clone(), env.unwrap_or_else(|| session.env()), Some(session))
            }
            (None, Some(cwd)) => (real_folder(&cwd)?, env.unwrap_or_else(Env::of_requester), None),
            _ => return Err(Error::invalid("give either sessionId or cwd")),
        };
        let is_trusted = self.trusts(&cwd, session.as_deref())?;
        Ok(place(&snapshot.config, session.as_deref(), cwd, is_trusted, env))
    }

    fn trusts(&self, folder: &Path, session: Option<&Handle>) -> Result<bool> {
        let stored = self.host.folders.lookup(folder);
        let stored = stored.map_err(|error| Error::new(code::STORAGE, format!("{error:#}")))?;
        let own = session.and_then(|session| session.state().settings.trust);
        Ok(own.or(stored.trusted) == Some(true))
    }

    fn mcp_member(&self, place: &Place, name: &str) -> Result<Member> {
        self.mcp.member(place, name).ok_or_else(|| no_such_server(place, name))
    }
}

/// The servers of the config, and over them those of `session`.
fn place(
    config: &Config,
    session: Option<&Handle>,
    cwd: PathBuf,
    is_trusted: bool,
    env: Env,
) -> Place {
    let mut servers = config.mcp.clone();
    servers.extend(session.into_iter().flat_map(Handle::own_mcp_servers));
    Place { cwd, is_trusted, env, servers, idle: config.mcp_idle }
}

async fn report(members: &[Member], wait_ms: Option<u64>) -> McpReport {
    let patience = wait_ms.map_or(Duration::MAX, Duration::from_millis);
    // Those that are still starting are reported as that.
    _ = timeout(patience, join_all(members.iter().map(Member::settled))).await;
    build!(McpReport { servers: members.iter().map(Member::info).collect() })
}

fn no_such_server(place: &Place, name: &str) -> Error {
    let names: Vec<_> = place.servers.keys().map(String::as_str).collect();
    Error::not_found(match names[..] {
        [] => format!("there is no MCP server {name:?}; add it under mcp in the config"),
        _ => format!("there is no MCP server {name:?}; choose one of {}", names.join(", ")),
    })
}
