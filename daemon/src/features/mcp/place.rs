//! Where a request for MCP servers comes from: a session, or a bare folder.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cxagent_core::config::McpConfig;
use cxagent_os::Env;

/// What decides which servers a session has, and how they start.
pub struct Place {
    pub cwd: PathBuf,
    pub is_trusted: bool,
    /// Whether the edit mode is `contained`, in which an agent changes the project unseen.
    pub is_contained: bool,
    pub env: Env,
    pub servers: BTreeMap<String, Arc<McpConfig>>,
    /// How long a server that starts now runs on without a session.
    pub idle: Duration,
}
