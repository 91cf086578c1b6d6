//! Logs in to the pool's servers, and out of them.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::code;
use reqwest::Url;

use super::oauth::Flow;
use super::pool::McpPool;
use super::server::Lease;
use super::server_spec::Endpoint;
use super::session_server::SessionServer;
use crate::features::login::Login;

impl McpPool {
    pub async fn log_in(&self, session_server: &SessionServer) -> Result<Login> {
        let (server, endpoint) = login_endpoint(session_server)?;
        // An earlier login may hold the port.
        let earlier = self.logins.lock().remove(&endpoint.url);
        if let Some(earlier) = earlier {
            earlier.give_way().await;
        }
        server.settled().await;
        let challenge = server.state().challenge.filter(|challenge| !challenge.is_empty());
        let flow = Flow::begin(endpoint, challenge.as_deref(), &self.http.tokens).await;
        let flow = flow.map_err(|error| failed(server, &error))?;

        let url = flow.url.to_string();
        let finishing = self.clone().finish(flow, server.clone());
        let server = server.clone();
        let login = Login::start(url, finishing, move |error| failed(&server, &error));
        self.logins.lock().insert(endpoint.url.clone(), login.clone());
        Ok(login)
    }

    async fn finish(self, flow: Flow, server: Lease) -> anyhow::Result<()> {
        flow.finish().await?;
        if let Some(endpoint) = server.spec.endpoint() {
            self.reconnect(&endpoint.url);
        }
        Ok(())
    }

    pub fn login(&self, id: &str) -> Option<Login> {
        self.logins.lock().values().find(|login| login.id == id).cloned()
    }

    pub fn log_out(&self, session_server: &SessionServer) -> Result<()> {
        let (_, endpoint) = login_endpoint(session_server)?;
        let removed = self.http.tokens.remove(&endpoint.url);
        removed.map_err(|error| Error::new(code::STORAGE, format!("{error:#}")))?;
        self.reconnect(&endpoint.url);
        Ok(())
    }

    fn reconnect(&self, url: &Url) {
        let has_url = |endpoint: &Endpoint| endpoint.url == *url;
        let servers = self.select(|entry| entry.server.spec.endpoint().is_some_and(has_url));
        for server in servers {
            server.restart();
        }
    }
}

fn login_endpoint(session_server: &SessionServer) -> Result<(&Lease, &Endpoint)> {
    let server = session_server.usable()?;
    let name = &session_server.name;
    let cause = match server.spec.endpoint() {
        Some(endpoint) if server.takes_logins() => return Ok((server, endpoint)),
        Some(_) => "its config has an Authorization header; remove that first",
        None => "it is a command; give it its key in env",
    };
    Err(Error::config(format!("the MCP server {name} takes no login, as {cause}")))
}

fn failed(server: &Lease, error: &anyhow::Error) -> Error {
    let name = &server.spec.name;
    let cause = server.spec.secrets.hide(&format!("{error:#}"));
    Error::new(code::MCP_FAILED, format!("the login to {name} failed: {cause:.1000}"))
}
