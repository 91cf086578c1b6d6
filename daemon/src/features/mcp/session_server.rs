//! A server as one session sees it.

use std::sync::Arc;

use cxagent_core::session::{Error, Result, Section};
use cxagent_core::tool::Tool;
use cxagent_protocol::{McpResult, McpServerInfo, McpStatus, McpToolInfo, code};
use serde_json::{Map, Value};

use super::catalog::{Catalog, ListedTool};
use super::failure::Failure;
use super::place::Place;
use super::server::{Lease, Phase, State};
use super::server_spec::Transport;
use super::tool::McpTool;
use super::{choice, names, result};

/// The server keeps running for as long as this lives.
pub struct SessionServer {
    pub name: String,
    /// The names of the session's other servers, whose tools share a namespace with its own.
    other_servers: Vec<String>,
    /// The config's choice among the server's tools.
    chosen: Option<Vec<String>>,
    availability: Availability,
}

pub enum Availability {
    /// The config switches the server off.
    Disabled,
    /// The server's config can't be used in this place.
    CannotStart {
        reason: String,
    },
    Leased(Lease),
}

impl SessionServer {
    pub fn new(name: &str, place: &Place, availability: Availability) -> Self {
        let other_servers = place.servers.keys().filter(|other| *other != name).cloned().collect();
        let chosen = place.servers.get(name).and_then(|config| config.tools.clone());
        Self { name: name.into(), other_servers, chosen, availability }
    }

    pub fn is_awaited(&self) -> bool {
        self.server().is_some_and(|server| server.state().is_awaited())
    }

    /// Waits for the server's tools, up to its timeout.
    pub async fn settled(&self) {
        if let Some(server) = self.server() {
            server.settled().await;
        }
    }

    pub fn needs_restart(&self) -> bool {
        matches!(self.status().0, McpStatus::Failed | McpStatus::NeedsLogin)
    }

    pub fn restart(&self) {
        if let Some(server) = self.server() {
            server.restart();
        }
    }

    /// Gives the status, and the reason if something is wrong.
    fn status(&self) -> (McpStatus, Option<String>) {
        let server = match &self.availability {
            Availability::Disabled => return (McpStatus::Disabled, None),
            Availability::CannotStart { reason } => {
                return (McpStatus::Failed, Some(reason.clone()));
            }
            Availability::Leased(server) => server,
        };
        let failure = match server.state() {
            State { challenge: Some(challenge), .. } => Failure::Unauthorized(challenge),
            State { phase: Phase::Ready(_), .. } => return (McpStatus::Ready, None),
            State { phase: Phase::Down { failure, .. }, .. } => failure,
            starting if starting.is_awaited() => return (McpStatus::Starting, None),
            _ => Failure::silent(server.spec.timeout),
        };
        let needs_login = matches!(failure, Failure::Unauthorized(_)) && server.takes_logins();
        let status = if needs_login { McpStatus::NeedsLogin } else { McpStatus::Failed };
        let mut reason = server.explain(&failure);
        if let Transport::Stdio(program) = &server.spec.transport
            && let Some(hint) = &program.hint
        {
            reason += &format!(" ({hint})");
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
        let describe = |(offered_as, tool): (String, &Arc<ListedTool>)| McpToolInfo {
            name: tool.name.clone(),
            offered_as,
            description: tool.description.clone(),
            input_schema: tool.input_schema.clone(),
        };
        let peer = connection.as_ref().and_then(|connection| connection.info());
        McpServerInfo {
            name: self.name.clone(),
            status,
            reason,
            stderr: self.server().and_then(|server| server.stderr()),
            protocol_version: peer.map(|peer| peer.protocol_version.to_string()),
            pid: connection.and_then(|connection| connection.pid()),
            instructions: catalog.instructions.clone(),
            tools: self.named(&catalog).map(describe).collect(),
            warnings: self.warnings_about(&catalog),
        }
    }

    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let Some(server) = self.server() else { return Vec::new() };
        let catalog = self.catalog();
        let mut tools: Vec<Arc<dyn Tool>> = Vec::new();
        for (offered_as, listed) in self.named(&catalog) {
            let names = [listed.name.as_str(), offered_as.as_str()];
            if self.chosen.as_ref().is_none_or(|terms| choice::offers(terms, names)) {
                tools.push(Arc::new(McpTool::new(server.clone(), offered_as, listed.clone())));
            }
        }
        tools
    }

    /// Gives the server's instructions, for the system prompt.
    pub fn section(&self) -> Option<Section> {
        let name = &self.name;
        let catalog = self.catalog();
        let text = format!(
            include_str!("prompts/instructions.md"),
            name = name,
            prefix = names::prefix(name),
            instructions = catalog.instructions.as_ref()?
        );
        Some(Section::new(format!("MCP server {name}"), &text))
    }

    /// What the user should know when a turn starts.
    pub fn warnings(&self) -> Vec<String> {
        let name = &self.name;
        let mut warnings = Vec::new();
        match self.status() {
            (McpStatus::Failed, Some(reason)) => {
                warnings.push(format!("{reason}. `cxagent mcp` shows more"));
            }
            (_, Some(reason)) => warnings.push(reason),
            (_, None) => {}
        }
        warnings.extend(self.warnings_about(&self.catalog()));
        warnings.iter().map(|warning| format!("MCP server {name}: {warning}.")).collect()
    }

    /// A misspelt name in `tools` would leave a tool out, or in, without a word.
    fn warnings_about(&self, catalog: &Catalog) -> Vec<String> {
        let mut warnings = catalog.warnings.clone();
        let Some(terms) = &self.chosen else { return warnings };
        let tools: Vec<_> = self.named(catalog).collect();
        for term in terms {
            let is_used = tools.iter().any(|(offered_as, listed)| {
                choice::matches(term, [listed.name.as_str(), offered_as.as_str()])
            });
            if !is_used && !tools.is_empty() {
                warnings.push(format!("{term:?} in its key tools names none of its tools"));
            }
        }
        warnings
    }

    /// Calls a tool for a client, by the server's name for it or by the one that models see.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<McpResult> {
        let server = self.usable()?;
        server.settled().await;
        let Some(catalog) = server.state().catalog else {
            let (_, reason) = self.status();
            return Err(self.failed(reason.as_deref().unwrap_or("it is starting")));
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
        match &self.availability {
            Availability::Leased(server) => Ok(server),
            Availability::CannotStart { reason } => Err(self.failed(reason)),
            Availability::Disabled => Err(Error::config(format!(
                "the MCP server {} is switched off; remove its \"enabled\": false",
                self.name
            ))),
        }
    }

    fn failed(&self, reason: &str) -> Error {
        let stderr = self.server().and_then(|server| server.stderr());
        let stderr = stderr.map(|text| format!("\nIts stderr ends:\n{text}")).unwrap_or_default();
        Error::new(code::MCP_FAILED, format!("MCP server {}: {reason}{stderr}", self.name))
    }

    fn server(&self) -> Option<&Lease> {
        match &self.availability {
            Availability::Leased(server) => Some(server),
            Availability::Disabled | Availability::CannotStart { .. } => None,
        }
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.server().and_then(|server| server.state().catalog).unwrap_or_default()
    }

    /// Pairs each tool with the name under which it is offered.
    fn named<'a>(
        &self,
        catalog: &'a Catalog,
    ) -> impl Iterator<Item = (String, &'a Arc<ListedTool>)> {
        let tools: Vec<_> = catalog.tools.keys().map(String::as_str).collect();
        names::offered(&self.name, &self.other_servers, &tools)
            .into_iter()
            .zip(catalog.tools.values())
    }
}
