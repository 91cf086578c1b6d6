//! A server as one session sees it.

use std::sync::Arc;

use cxagent_core::session::{Error, Result, Section};
use cxagent_core::tool::Tool;
use cxagent_protocol::{McpResult, McpServerInfo, McpStatus, McpToolInfo, code};
use serde_json::{Map, Value};

use super::catalog::{Catalog, Listed};
use super::failure::Failure;
use super::pool::Place;
use super::server::{Lease, Phase, State};
use super::server_spec::Route;
use super::tool::McpTool;
use super::{names, result, untrusted};

/// The server keeps running for as long as this lives.
pub struct SessionServer {
    pub name: String,
    /// The names of the session's other servers, whose tools share a namespace with its own.
    neighbours: Vec<String>,
    /// None if it is switched off. An error is the reason why it can't even be started.
    lease: Option<Result<Lease, String>>,
}

impl SessionServer {
    pub fn new(name: &str, place: &Place, lease: Option<Result<Lease, String>>) -> Self {
        let neighbours = place.servers.keys().filter(|other| *other != name).cloned().collect();
        Self { name: name.into(), neighbours, lease }
    }

    pub fn is_awaited(&self) -> bool {
        self.server().is_some_and(|server| server.state().is_awaited())
    }

    /// Waits for its tools, up to its timeout.
    pub async fn settled(&self) {
        if let Some(server) = self.server() {
            server.settled().await;
        }
    }

    pub fn is_in_trouble(&self) -> bool {
        matches!(self.status().0, McpStatus::Failed | McpStatus::NeedsLogin)
    }

    pub fn restart(&self) {
        self.server().inspect(|server| server.restart());
    }

    fn status(&self) -> (McpStatus, Option<String>) {
        let server = match &self.lease {
            None => return (McpStatus::Disabled, None),
            Some(Err(reason)) => return (McpStatus::Failed, Some(reason.clone())),
            Some(Ok(server)) => server,
        };
        let failure = match server.state() {
            State { challenge: Some(challenge), .. } => Failure::Unauthorized(challenge),
            State { phase: Phase::Ready(_), .. } => return (McpStatus::Ready, None),
            State { phase: Phase::Down { failure, .. }, .. } => failure,
            starting if starting.is_awaited() => return (McpStatus::Starting, None),
            _ => Failure::silent(server.recipe.timeout),
        };
        let needs_login = matches!(failure, Failure::Unauthorized(_)) && server.takes_logins();
        let status = if needs_login { McpStatus::NeedsLogin } else { McpStatus::Failed };
        let mut reason = server.explain(&failure);
        if matches!(&server.recipe.route, Route::Stdio(program) if program.is_moved) {
            reason +=
                &format!(" (if it needs this folder, which is not trusted, {})", untrusted::ADVICE);
        }
        (status, Some(reason))
    }

    pub fn info(&self) -> McpServerInfo {
        let (status, reason) = self.status();
        let catalog = self.catalog();
        let connection = self.server().and_then(|server| match server.state().phase {
            Phase::Ready(connection) => Some(connection),
            _ => None,
        });
        let describe = |(offered_as, tool): (String, &Arc<Listed>)| McpToolInfo {
            name: tool.name.clone(),
            offered_as,
            description: tool.description.clone(),
            input_schema: tool.input_schema.clone(),
        };
        let greeting = connection.as_ref().and_then(|connection| connection.info());
        McpServerInfo {
            name: self.name.clone(),
            status,
            reason,
            stderr: self.server().and_then(|server| server.stderr()),
            protocol_version: greeting.map(|greeting| greeting.protocol_version.to_string()),
            pid: connection.and_then(|connection| connection.pid()),
            instructions: catalog.instructions.clone(),
            tools: self.named(&catalog).map(describe).collect(),
            warnings: catalog.warnings.clone(),
        }
    }

    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let Some(server) = self.server() else { return Vec::new() };
        let offer = |(offered_as, listed): (String, &Arc<Listed>)| {
            Arc::new(McpTool::new(server.clone(), offered_as, listed.clone())) as _
        };
        self.named(&self.catalog()).map(offer).collect()
    }

    /// Its instructions, for the system prompt.
    pub fn section(&self) -> Option<Section> {
        let name = &self.name;
        let catalog = self.catalog();
        let text = format!(
            include_str!("instructions.md"),
            name = name,
            prefix = names::prefix(name),
            instructions = catalog.instructions.as_ref()?
        );
        Some(Section::new(format!("MCP server {name}"), &text))
    }

    /// What the user should know when a turn starts.
    pub fn warnings(&self) -> Vec<String> {
        let name = &self.name;
        let trouble = match self.status() {
            (McpStatus::Failed, Some(reason)) => {
                Some(format!("{reason}. `cxagent mcp` shows more"))
            }
            (_, reason) => reason,
        };
        let catalog = self.catalog();
        let warnings = trouble.iter().chain(&catalog.warnings);
        warnings.map(|warning| format!("MCP server {name}: {warning}.")).collect()
    }

    /// A call by hand, to a tool by either of its names.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<McpResult> {
        let server = self.usable()?;
        server.settled().await;
        let Some(catalog) = server.state().catalog else {
            return Err(self.failed(&self.status().1.unwrap_or_else(|| "it is starting".into())));
        };
        let by_offer = || self.named(&catalog).find(|(name, _)| name == tool).map(|(_, tool)| tool);
        let Some(listed) = catalog.tools.get(tool).or_else(by_offer) else {
            let name = &self.name;
            return Err(Error::not_found(format!(
                "the MCP server {name} has no tool {tool:?}; `cxagent mcp {name}` lists its tools"
            )));
        };
        match server.call(&listed.name, arguments).await {
            Ok(called) => result::for_clients(called).map_err(Error::internal),
            Err(failure) => Err(self.failed(&server.explain(&failure))),
        }
    }

    pub fn usable(&self) -> Result<&Lease> {
        match &self.lease {
            Some(lease) => lease.as_ref().map_err(|reason| self.failed(reason)),
            None => Err(Error::config(format!(
                "the MCP server {} is switched off; remove its \"enabled\": false",
                self.name
            ))),
        }
    }

    pub fn failed(&self, reason: &str) -> Error {
        let stderr = self.server().and_then(|server| server.stderr());
        let stderr = stderr.map(|text| format!("\nIts stderr ends:\n{text}")).unwrap_or_default();
        Error::new(code::MCP_FAILED, format!("MCP server {}: {reason}{stderr}", self.name))
    }

    fn server(&self) -> Option<&Lease> {
        self.lease.as_ref()?.as_ref().ok()
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.server().and_then(|server| server.state().catalog).unwrap_or_default()
    }

    fn named<'a>(&self, catalog: &'a Catalog) -> impl Iterator<Item = (String, &'a Arc<Listed>)> {
        let tools: Vec<_> = catalog.tools.keys().map(String::as_str).collect();
        names::offered(&self.name, &self.neighbours, &tools).into_iter().zip(catalog.tools.values())
    }
}
