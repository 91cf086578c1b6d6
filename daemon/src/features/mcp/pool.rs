//! MCP servers, which the sessions share.
//!
//! A server's config and a session's folder and environment make a `ServerSpec`. The [`McpPool`] has one
//! `Server` for each recipe, which outlives its `Connection`s. A [`SessionServer`] is a server as one
//! session sees it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cxagent_core::config::{Config, McpConfig};
use cxagent_os::Env;
use cxagent_provider::Clients;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::leases::SessionLeases;
use super::oauth::{Logins, Tokens};
use super::server::{Lease, Server};
use super::server_spec::ServerSpec;
use super::session_server::SessionServer;

#[derive(Clone)]
pub struct McpPool {
    pub servers: Arc<Mutex<Vec<Entry>>>,
    pub leases: Arc<SessionLeases>,
    pub logins: Arc<Logins>,
    pub web: Arc<Web>,
    pub state_dir: Arc<Path>,
}

pub struct Entry {
    pub server: Arc<Server>,
    /// What it was first made from.
    pub config: Arc<McpConfig>,
}

/// What it takes to reach servers over HTTP.
pub struct Web {
    pub clients: Clients,
    pub tokens: Tokens,
}

/// What decides which servers a session has, and how they start.
pub struct Place {
    pub cwd: PathBuf,
    pub is_trusted: bool,
    pub env: Env,
    pub servers: BTreeMap<String, Arc<McpConfig>>,
    /// How long a server that starts now runs on without a session.
    pub idle: Duration,
}

impl McpPool {
    pub fn new(state_dir: &Path) -> Self {
        let web = Web { clients: Clients::default(), tokens: Tokens::new(state_dir) };
        Self {
            servers: Arc::default(),
            leases: Arc::default(),
            logins: Arc::default(),
            web: web.into(),
            state_dir: state_dir.into(),
        }
    }

    /// The servers of a place, by name. Those that don't run begin to start.
    pub fn members(&self, place: &Place) -> Vec<SessionServer> {
        place.servers.keys().filter_map(|name| self.member(place, name)).collect()
    }

    pub fn member(&self, place: &Place, name: &str) -> Option<SessionServer> {
        let config = place.servers.get(name)?;
        let lease = ServerSpec::new(name, config, place, &self.state_dir)
            .map(|recipe| recipe.map(|recipe| self.lease(recipe, config, place.idle)));
        Some(SessionServer::new(name, place, lease))
    }

    pub fn lease(&self, recipe: ServerSpec, config: &Arc<McpConfig>, idle: Duration) -> Lease {
        let mut servers = self.servers.lock();
        let wanted = |entry: &&Entry| entry.server.recipe == recipe && !entry.server.is_stopped();
        if let Some(entry) = servers.iter().find(wanted) {
            entry.server.wake();
            return entry.server.lease();
        }
        let server = Server::start(recipe, self.web.clone());
        let lease = server.lease();
        servers.push(Entry { server: server.clone(), config: config.clone() });
        tokio::spawn(self.clone().retire_when_idle(server, idle));
        lease
    }

    async fn retire_when_idle(self, server: Arc<Server>, idle: Duration) {
        while !server.is_stopped() {
            server.until_unused().await;
            tokio::select! {
                () = server.until_leased() => {}
                () = sleep(idle) => {
                    // Leases are taken under this lock.
                    let _servers = self.servers.lock();
                    if server.is_unused() {
                        server.stop();
                    }
                }
            }
        }
        // It stays listed while its process lives, so that a shutdown waits for that.
        server.until_gone().await;
        self.servers.lock().retain(|entry| !Arc::ptr_eq(&entry.server, &server));
    }

    /// Stops the servers that were made from an earlier state of the config.
    pub async fn stop_outdated(&self, config: &Config) {
        let is_current =
            |entry: &Entry| config.mcp.get(&entry.server.recipe.name) == Some(&entry.config);
        self.stop(|entry| !entry.config.is_literal && !is_current(entry)).await;
    }

    pub async fn shutdown(&self) {
        self.stop(|_| true).await;
    }

    pub async fn stop(&self, is_chosen: impl Fn(&Entry) -> bool) {
        let chosen = self.select(is_chosen);
        for server in chosen.iter() {
            server.stop();
        }
        join_all(chosen.iter().map(|server| server.until_gone())).await;
    }

    pub fn select(&self, is_chosen: impl Fn(&Entry) -> bool) -> Vec<Arc<Server>> {
        let servers = self.servers.lock();
        servers.iter().filter(|entry| is_chosen(entry)).map(|entry| entry.server.clone()).collect()
    }
}
