//! The configuration as the rest of the daemon sees it: checked, and with defaults filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use cxagent_os::sandbox::Limits;
use cxagent_permission::Domain;
use cxagent_protocol::{EditMode, SandboxMode, ScriptKind, UiConfig};
use cxagent_provider::ProviderConfig;

use super::agents::AgentType;
use super::hooks::Hooks;
use super::mcp::McpConfig;
use super::skills::{BuiltInSkill, SkillsConfig};

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub providers: BTreeMap<String, Arc<ProviderConfig>>,
    pub default_provider: Option<String>,
    pub classifier: Option<String>,
    /// The most steps in one turn, or 0 for no cap.
    pub max_turns: u32,
    pub compress_threshold: Option<u64>,
    /// How long a request waits for a provider that has answered before.
    pub max_wait: Duration,
    /// What all sessions together may spend on one calendar day.
    pub cost_per_day: Option<f64>,
    /// The outermost tool selection. Each term is well-formed.
    pub tools: Option<Vec<String>>,
    pub agents: Vec<Arc<AgentType>>,
    pub permissions: Permissions,
    pub sandbox: SandboxConfig,
    pub skills: SkillsConfig,
    pub hooks: Hooks,
    pub notify: Option<Vec<String>>,
    pub shell_timeout: Duration,
    /// The shell command that prepares a new worktree.
    pub worktree_setup: Option<String>,
    /// How long an unused session is kept, if the user has chosen a time.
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
    /// Finds a type of sub-agent. An empty name stands for the default type.
    pub fn agent_type(&self, name: &str) -> Result<Arc<AgentType>> {
        let name = match name.trim() {
            "" => AgentType::DEFAULT,
            name => name,
        };
        let exact = self.agents.iter().find(|agent| agent.name == name);
        // Models and people get the letter case wrong.
        let in_any_case = self.agents.iter().find(|agent| agent.name.eq_ignore_ascii_case(name));
        if let Some(found) = exact.or(in_any_case) {
            return Ok(found.clone());
        }
        let names: Vec<_> = self.agents.iter().map(|agent| agent.name.as_str()).collect();
        bail!("there is no agent type `{name:.80}`; the types are {}", names.join(", "))
    }

    /// The built-in skills that are switched on, and whose kind of script is too.
    pub fn built_in_skills(&self) -> impl Iterator<Item = &'static BuiltInSkill> {
        let switched_on = self.skills.switched_on.iter().copied();
        switched_on.filter(|skill| skill.needs.is_none_or(|kind| self.experimental.contains(&kind)))
    }
}

/// The key under `experimental` for a kind of script.
pub fn experimental_key(kind: ScriptKind) -> &'static str {
    match kind {
        ScriptKind::Workflow => "workflows",
        ScriptKind::Automation => "automations",
        ScriptKind::Plugin | ScriptKind::Unknown => "luaPlugins",
    }
}

/// Rules for every folder. Each is known to parse.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Permissions {
    /// The edit mode of a new session.
    pub edits: EditMode,
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub ask: Vec<String>,
    pub reviewable: Vec<String>,
    /// The other agents whose personal deny rules are no longer read from their own files.
    pub imported: Vec<&'static str>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SandboxConfig {
    pub mode: SandboxMode,
    /// The user vouches that a container holds commands, where the kernel's sandbox can't.
    pub in_container: bool,
    pub writable: Vec<PathBuf>,
    pub network: bool,
    pub domains: Vec<Domain>,
    /// Variables that an unapproved command gets although they are named like credentials.
    pub env: Vec<String>,
    pub limits: Limits,
}
