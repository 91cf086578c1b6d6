//! The pool of MCP servers, which the sessions share.
//!
//! A server's config and a session's folder and environment make a [`ServerSpec`]. The pool has one
//! [`Server`] for each spec, which outlives its connections. A [`SessionServer`] is a server as one
//! session sees it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cxagent_core::config::{Config, McpConfig};
use cxagent_permission::project_root;
use cxagent_provider::Clients;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::connection::HttpClients;
use super::leases::SessionLeases;
use super::oauth::{Logins, Tokens};
use super::place::Place;
use super::server::{Lease, Server};
use super::server_spec::ServerSpec;
use super::session_server::{Availability, SessionServer};

#[derive(Clone)]
pub struct McpPool {
    pub servers: Arc<Mutex<Vec<Entry>>>,
    pub leases: Arc<SessionLeases>,
    pub logins: Arc<Logins>,
    pub http: Arc<HttpClients>,
    pub state_dir: Arc<Path>,
}

pub struct Entry {
    pub server: Arc<Server>,
    /// The config that the server was first made from.
    pub config: Arc<McpConfig>,
}

impl McpPool {
    pub fn new(state_dir: &Path) -> Self {
        let http = HttpClients { clients: Clients::default(), tokens: Tokens::new(state_dir) };
        Self {
            servers: Arc::default(),
            leases: Arc::default(),
            logins: Arc::default(),
            http: http.into(),
            state_dir: state_dir.into(),
        }
    }

    /// Gives the servers of a place, sorted by name, and starts those that don't run.
    pub fn session_servers(&self, place: &Place) -> Vec<SessionServer> {
        place.servers.keys().filter_map(|name| self.session_server(place, name)).collect()
    }

    pub fn session_server(&self, place: &Place, name: &str) -> Option<SessionServer> {
        let config = place.servers.get(name)?;
        let availability = match ServerSpec::new(name, config, place, &self.state_dir) {
            Ok(Some(spec)) => Availability::Leased(self.lease(spec, config, place.idle)),
            Ok(None) => Availability::Disabled,
            Err(error) => Availability::CannotStart { reason: error.to_string() },
        };
        Some(SessionServer::new(name, place, availability))
    }

    fn lease(&self, spec: ServerSpec, config: &Arc<McpConfig>, idle: Duration) -> Lease {
        let mut servers = self.servers.lock();
        let wanted = |entry: &&Entry| entry.server.spec == spec && !entry.server.is_stopped();
        if let Some(entry) = servers.iter().find(wanted) {
            entry.server.wake();
            return entry.server.lease();
        }
        let server = Server::start(spec, self.http.clone());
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
        // The server stays listed while its process lives, so that a shutdown waits for that.
        server.until_gone().await;
        self.servers.lock().retain(|entry| !Arc::ptr_eq(&entry.server, &server));
    }

    /// Stops the servers that were made from an earlier state of the person's config, or of the
    /// settings of this place's project.
    pub async fn stop_outdated(&self, personal: &Config, place: &Place) {
        let is_outdated = |entry: &Entry| {
            let current = match &entry.config.project {
                None => &personal.mcp,
                Some(root) if root == project_root(&place.cwd) => &place.servers,
                Some(_) => return false,
            };
            !entry.config.is_literal && current.get(&entry.server.spec.name) != Some(&entry.config)
        };
        self.stop(is_outdated).await;
    }

    pub async fn shutdown(&self) {
        self.stop(|_| true).await;
    }

    async fn stop(&self, is_chosen: impl Fn(&Entry) -> bool) {
        let chosen = self.select(is_chosen);
        for server in &chosen {
            server.stop();
        }
        join_all(chosen.iter().map(|server| server.until_gone())).await;
    }

    pub fn select(&self, is_chosen: impl Fn(&Entry) -> bool) -> Vec<Arc<Server>> {
        let servers = self.servers.lock();
        servers.iter().filter(|entry| is_chosen(entry)).map(|entry| entry.server.clone()).collect()
    }
}
