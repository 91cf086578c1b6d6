//! The keys of an MCP server.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cxagent_provider::Template;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::section::Section;
use super::value::Checked;
use super::{mcp_dialects, value};

/// A session's own servers are serialised for the daemon that takes over at a restart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct McpConfig {
    /// A server that is switched off has no transport.
    pub transport: Option<McpTransport>,
    /// The limit for the server's start, and for each request.
    pub timeout: Duration,
    /// The names of the tools to offer, or with a leading `-` to leave out. The default is all.
    pub tools: Option<Vec<String>>,
    /// Whether a client gave the server for one session, so that its texts hold no variables.
    pub is_literal: bool,
    /// Whether it may use the project's files even while a contained agent can change them.
    pub trusts_project: bool,
    /// The root of the project whose settings have it. It starts there, wherever a session works.
    pub project: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum McpTransport {
    Stdio { command: Vec<Template>, cwd: Option<PathBuf>, env: Vec<(String, Template)> },
    Http { url: Template, headers: Vec<(String, Template)>, oauth: OAuthConfig },
}

/// What a login can't find out by itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OAuthConfig {
    pub client_id: Option<String>,
    pub client_secret: Option<Template>,
    pub client_metadata_url: Option<String>,
    pub issuer: Option<String>,
    pub callback_port: Option<u16>,
    pub scopes: Vec<String>,
}

impl McpConfig {
    pub const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
}

/// Reads the servers under `mcp`, and under `mcpServers`, which is where other agents have them.
pub fn servers(root: &mut Section) -> BTreeMap<String, Arc<McpConfig>> {
    let mut servers = BTreeMap::from_iter(root.sections("mcpServers", server));
    for (name, server) in root.sections("mcp", server) {
        if servers.insert(name.clone(), server).is_some() {
            root.warn("mcpServers", format!("has a server {name:?} as mcp has, which is ignored"));
        }
    }
    servers
}

pub fn server(name: &str, section: &mut Section) -> Arc<McpConfig> {
    mcp_dialects::translate(section);
    let is_enabled = section.get("enabled", value::boolean).unwrap_or(true);
    match (section.has("command"), section.has("url")) {
        (true, true) => section.error("url", "can't go with command; remove one of them"),
        (false, false) if is_enabled => section.error("command", "is missing; give it, or url"),
        (true, false) => warn_ignored(section, ["headers", "oauth"], "url"),
        (false, true) => warn_ignored(section, ["cwd", "env"], "command"),
        (false, false) => {}
    }
    if name.trim().is_empty() {
        section.error("command", "belongs to a server without a name; give it one");
    }
    let stdio = stdio(section);
    let http = http(section);
    let timeout = section.get("timeoutMs", value::timeout(Duration::from_millis(1)));
    let has_selection = section.has("tools");
    let tools = section.list("tools", value::text);
    Arc::new(McpConfig {
        tools: has_selection.then_some(tools),
        transport: if is_enabled { stdio.or(http) } else { None },
        timeout: timeout.unwrap_or(McpConfig::USUAL_TIMEOUT),
        is_literal: false,
        trusts_project: section.get("trustProject", value::boolean).unwrap_or(false),
        project: None,
    })
}

fn warn_ignored(section: &mut Section, keys: [&str; 2], needed: &str) {
    for key in keys {
        if section.has(key) {
            section.warn(key, format!("is ignored, because the server has no {needed}"));
        }
    }
}

fn stdio(section: &mut Section) -> Option<McpTransport> {
    let cwd = section.get("cwd", folder);
    let env = section.map("env", |name, text| template(value::variable(name, text)?));
    let command =
        section.get("command", |argv| value::argv(argv)?.into_iter().map(template).collect())?;
    Some(McpTransport::Stdio { command, cwd, env })
}

fn http(section: &mut Section) -> Option<McpTransport> {
    let headers = section.map("headers", value::header);
    let oauth = section.optional_section("oauth", oauth).unwrap_or_default();
    let url = section.get("url", value::url)?;
    Some(McpTransport::Http { url, headers, oauth })
}

fn oauth(section: &mut Section) -> OAuthConfig {
    if section.has("clientSecret") && !section.has("clientId") {
        section.error("clientId", "is missing; clientSecret needs it");
    }
    OAuthConfig {
        client_id: section.get("clientId", value::text),
        client_secret: section.get("clientSecret", value::template),
        client_metadata_url: section.get("clientMetadataUrl", value::text),
        issuer: section.get("issuer", value::text),
        callback_port: section.get("callbackPort", port),
        scopes: section.list("scopes", value::text),
    }
}

/// A program's text may be empty, and a `$NAME` in it may be meant for a shell.
fn template(text: String) -> Checked<Template> {
    let template = Template(text);
    if !template.is_well_formed() {
        return Err("must name a variable as ${NAME}, with letters, digits and _ in braces".into());
    }
    Ok(template)
}

/// A relative path starts at the session's folder.
fn folder(value: &Value) -> Checked<PathBuf> {
    let path = PathBuf::from(value::text(value)?);
    if path.starts_with("~") { value::folder(value) } else { Ok(path) }
}

fn port(value: &Value) -> Checked<u16> {
    let number: u32 = value::count(1)(value)?;
    u16::try_from(number).map_err(|_| "must be at most 65535".into())
}
