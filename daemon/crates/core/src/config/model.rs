//! The configuration as the rest of the daemon sees it: checked, and with defaults filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::{SandboxMode, ScriptKind, UiConfig};
use cxagent_provider::ProviderConfig;

use super::agents::AgentType;
use super::mcp::McpConfig;
use super::skills::SkillsConfig;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub providers: BTreeMap<String, Arc<ProviderConfig>>,
    pub default_provider: Option<String>,
    pub classifier: Option<String>,
    /// Steps in one turn; 0 is no cap.
    pub max_turns: u32,
    pub compress_threshold: Option<u64>,
    /// The outermost tool selection. Each term is well-formed.
    pub tools: Option<Vec<String>>,
    pub agents: Vec<Arc<AgentType>>,
    pub permissions: Permissions,
    pub sandbox: SandboxConfig,
    pub skills: SkillsConfig,
    pub notify: Option<Vec<String>>,
    pub shell_timeout: Duration,
    /// Set only if the user has chosen a time.
    pub retention: Option<Duration>,
    /// How long an unused session stays in memory.
    pub idle_unload: Duration,
    /// The kinds of script that are switched on.
    pub experimental: Vec<ScriptKind>,
    pub ui: UiConfig,
    pub dump_requests: bool,
    pub mcp: BTreeMap<String, Arc<McpConfig>>,
    /// How long an MCP server runs on without a session.
    pub mcp_idle: Duration,
}

impl Config {
    /// An empty name is the default type. Models and people get the letter case wrong.
    pub fn agent_type(&self, name: &str) -> Result<Arc<AgentType>, String> {
        let name = Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or(AgentType::DEFAULT);
        let exact = self.agents.iter().find(|it| it.name == name);
        let found =
            exact.or_else(|| self.agents.iter().find(|it| it.name.eq_ignore_ascii_case(name)));
        found.cloned().ok_or_else(|| {
            let names: Vec<_> = self.agents.iter().map(|it| it.name.as_str()).collect();
            format!("there is no agent type `{name:.80}`; the types are {}", names.join(", "))
        })
    }
}

/// The key under `experimental` for a kind of script.
pub fn experimental_key(kind: ScriptKind) -> &'static str {
    match kind {
        ScriptKind::Workflow => "workflows",
        ScriptKind::Automation => "automations",
        _ => "luaPlugins",
    }
}

/// Rules for every folder. Each is known to parse.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Permissions {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub reviewable: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SandboxConfig {
    pub mode: SandboxMode,
    pub writable: Vec<PathBuf>,
    pub network: bool,
    /// Variables that an unapproved command gets although they are named like credentials.
    pub env: Vec<String>,
}
