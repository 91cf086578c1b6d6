//! The methods on MCP servers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde_json::{Map, Value};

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

/// Whose servers a method is about. Give `sessionId` or `cwd`.
#[apply(params)]
pub struct McpPlace {
    pub session_id: Option<String>,
    /// Stands for a new session in this folder.
    pub cwd: Option<PathBuf>,
    /// By default the session's environment, else the daemon's.
    pub env: Option<Variables>,
}

/// Starts the MCP servers that don't run yet, and reports on each.
#[apply(params)]
pub struct ListMcpServers {
    #[serde(flatten)]
    pub place: McpPlace,
    /// Only this server.
    pub name: Option<String>,
    /// How long to wait for those that are starting. By default, up to their timeouts.
    pub wait_ms: Option<u64>,
}

/// Stops the MCP servers that the config no longer has, starts new and failed ones, and reports.
#[apply(params)]
pub struct ReloadMcpServers {
    #[serde(flatten)]
    pub place: McpPlace,
    /// This server starts afresh, even if it works.
    pub name: Option<String>,
    /// How long to wait for those that are starting. By default, up to their timeouts.
    pub wait_ms: Option<u64>,
}

#[apply(shape)]
pub struct McpReport {
    /// By name.
    pub servers: Vec<McpServerInfo>,
}

#[apply(shape)]
pub struct McpServerInfo {
    pub name: String,
    pub status: McpStatus,
    /// Why it is not ready.
    pub reason: Option<String>,
    /// The end of its stderr, along with any lines on stdout that were not messages.
    pub stderr: Option<String>,
    /// The revision of MCP that it speaks.
    pub protocol_version: Option<String>,
    pub pid: Option<u32>,
    pub instructions: Option<String>,
    /// Those that models are offered.
    pub tools: Vec<McpToolInfo>,
    /// Names each tool that is left out, and why.
    pub warnings: Vec<String>,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum McpStatus {
    #[default]
    Starting,
    Ready,
    NeedsLogin,
    Failed,
    Disabled,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[apply(shape)]
pub struct McpToolInfo {
    /// What the server calls it.
    pub name: String,
    /// What models and permission rules call it.
    pub offered_as: String,
    pub description: String,
    /// As the server sent it.
    pub input_schema: Value,
}

/// Calls a tool of an MCP server by hand. No permission rule applies.
#[apply(params)]
pub struct CallMcpTool {
    #[serde(flatten)]
    pub place: McpPlace,
    /// The server's.
    pub name: String,
    /// Either of the tool's names.
    pub tool: String,
    pub arguments: Option<Map<String, Value>>,
}

#[apply(shape)]
pub struct McpResult {
    /// What a model would read, without the cap.
    pub text: String,
    pub is_error: bool,
    /// MCP's content blocks.
    pub content: Vec<Value>,
    pub structured_content: Option<Value>,
}

/// Begins an OAuth login to an MCP server. The daemon completes it when the browser comes back.
#[apply(params)]
pub struct StartMcpLogin {
    #[serde(flatten)]
    pub place: McpPlace,
    pub name: String,
}

#[apply(shape)]
pub struct McpLogin {
    pub login_id: String,
    /// For the user to open in a browser.
    pub url: String,
}

/// Waits for the end of a login, which comes within ten minutes. A failed login is an error.
#[apply(params)]
pub struct WaitForMcpLogin {
    pub login_id: String,
}

/// Deletes the stored tokens of an MCP server.
#[apply(params)]
pub struct EndMcpLogin {
    #[serde(flatten)]
    pub place: McpPlace,
    pub name: String,
}
