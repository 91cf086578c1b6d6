//! The methods on MCP servers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use macro_rules_attribute::apply;

use crate::Variables;

/// A session's own servers, by name. Each takes the place of the config's server of that name.
pub type McpServers = BTreeMap<String, McpServer>;

/// A server, with the keys that it would have in the config. `${NAME}` is not replaced here.
#[apply(params)]
pub struct McpServer {
    /// A program and its arguments. Give this or `url`.
    pub command: Option<Vec<String>>,
    /// Absolute, or relative to the session's folder.
    pub cwd: Option<PathBuf>,
    pub env: Option<Variables>,
    /// The address of a streamable HTTP server.
    pub url: Option<String>,
    pub headers: Option<BTreeMap<String, String>>,
    /// False, on its own, switches the config's server of this name off for the session.
    pub enabled: Option<bool>,
    pub timeout_ms: Option<u64>,
}
