//! Logging in to a server. Its tokens then serve every session that has its URL.

mod callback;
mod flow;
mod tokens;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, anyhow};
use cxagent_core::session::{Error, Result, new_id};
use cxagent_protocol::code;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use reqwest::Url;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::flow::Flow;
pub use self::tokens::Tokens;
use super::pool::McpPool;
use super::server::Lease;
use super::server_spec::Endpoint;
use super::session_server::SessionServer;

const PATIENCE: Duration = Duration::from_mins(10);

/// The newest login for each server's URL.
#[derive(Default)]
pub struct Logins(Mutex<HashMap<Url, Login>>);

#[derive(Clone)]
pub struct Login {
    pub id: String,
    /// For the browser.
    pub url: String,
    pub outcome: Shared<BoxFuture<'static, Result<()>>>,
    replaced: CancellationToken,
}

impl McpPool {
    pub async fn log_in(&self, member: &SessionServer) -> Result<Login> {
        let (server, endpoint) = reached_by_login(member)?;
        // The earlier one may hold the port.
        let earlier = self.logins.0.lock().remove(&endpoint.url);
        if let Some(earlier) = earlier {
            earlier.replaced.cancel();
            _ = earlier.outcome.await;
        }
        server.settled().await;
        let challenge = server.state().challenge.filter(|challenge| !challenge.is_empty());
        let flow = Flow::begin(endpoint, challenge.as_deref(), &self.web.tokens).await;
        let flow = flow.map_err(|error| failed(server, &error))?;

        let url = flow.url.to_string();
        let replaced = CancellationToken::new();
        let outcome = self.clone().finish(flow, server.clone(), replaced.clone()).boxed().shared();
        tokio::spawn(outcome.clone());
        let login = Login { id: new_id(), url, outcome, replaced };
        self.logins.0.lock().insert(endpoint.url.clone(), login.clone());
        Ok(login)
    }

    async fn finish(self, flow: Flow, server: Lease, replaced: CancellationToken) -> Result<()> {
        let outcome = tokio::select! {
            () = replaced.cancelled() => Err(anyhow!("a newer one took its place")),
            finished = timeout(PATIENCE, flow.finish()) => {
                finished.context("the browser did not come back within ten minutes").flatten()
            }
        };
        outcome.map_err(|error| failed(&server, &error))?;
        server.recipe.endpoint().inspect(|endpoint| self.reconnect(&endpoint.url));
        Ok(())
    }

    pub fn login(&self, id: &str) -> Option<Login> {
        self.logins.0.lock().values().find(|login| login.id == id).cloned()
    }

    pub fn log_out(&self, member: &SessionServer) -> Result<()> {
        let (_, endpoint) = reached_by_login(member)?;
        let removed = self.web.tokens.remove(&endpoint.url);
        removed.map_err(|error| Error::new(code::STORAGE, format!("{error:#}")))?;
        self.reconnect(&endpoint.url);
        Ok(())
    }

    fn reconnect(&self, url: &Url) {
        let has_url = |endpoint: &Endpoint| endpoint.url == *url;
        let servers = self.select(|entry| entry.server.recipe.endpoint().is_some_and(has_url));
        for server in servers.iter() {
            server.restart();
        }
    }
}

fn reached_by_login(member: &SessionServer) -> Result<(&Lease, &Endpoint)> {
    let server = member.usable()?;
    let name = &member.name;
    let cause = match server.recipe.endpoint() {
        Some(endpoint) if server.takes_logins() => return Ok((server, endpoint)),
        Some(_) => "its config has an Authorization header; remove that first",
        None => "it is a command; give it its key in env",
    };
    Err(Error::config(format!("the MCP server {name} takes no login, as {cause}")))
}

fn failed(server: &Lease, error: &anyhow::Error) -> Error {
    let name = &server.recipe.name;
    let cause = server.recipe.secrets.hide(&format!("{error:#}"));
    Error::new(code::MCP_FAILED, format!("the login to {name} failed: {cause:.1000}"))
}
