//! The configuration as the rest of the daemon sees it: checked, and with defaults filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cxagent_protocol::SandboxMode;
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub providers: BTreeMap<String, Arc<ProviderConfig>>,
    pub default_provider: Option<String>,
    pub classifier: Option<String>,
    /// Steps in one turn; 0 is no cap.
    pub max_turns: u32,
    pub compress_threshold: Option<u64>,
    pub permissions: Permissions,
    pub sandbox: SandboxConfig,
    pub notify: Option<Vec<String>>,
    pub shell_timeout: Duration,
    pub retention: Duration,
    /// How long an unused session stays in memory.
    pub idle_unload: Duration,
    pub dump_requests: bool,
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
}

/// A named instance: one endpoint and one model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProviderConfig {
    pub name: String,
    pub kind: ProviderKind,
    pub model: String,
    pub base_url: Option<Template>,
    pub api_key: Option<Template>,
    pub api_key_command: Option<Vec<String>>,
    pub headers: Vec<(String, Template)>,
    pub context_window: Option<u64>,
    pub concurrency: Concurrency,
    /// Starts a local server, with `env` added to the daemon's environment.
    pub command: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
    pub max_output_tokens: Option<u64>,
    pub reasoning: Option<ReasoningSetting>,
    pub extra_body: Map<String, Value>,
    pub idle_timeout: Option<Duration>,
    pub pricing: Option<Pricing>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProviderKind {
    #[default]
    OpenAiCompatible,
    OpenAi,
    Anthropic,
    Ollama,
    Mock,
}

/// `maxConcurrentAgents`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Concurrency {
    #[default]
    Unlimited,
    /// The server's slot count.
    Auto,
    Limit(u32),
}

/// `reasoning`: a switch, an effort, or a token budget.
#[derive(Clone, Debug, PartialEq)]
pub enum ReasoningSetting {
    Off,
    On,
    Effort(String),
    Budget(u64),
}

/// Prices per million tokens. The two cache prices default to `input`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pricing {
    pub input: f64,
    pub output: f64,
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
}

/// Text in which `${NAME}` is replaced when it is used.
#[derive(Clone, PartialEq)]
pub struct Template(pub String);

impl Template {
    /// Fails with the name of a variable that is not set.
    pub fn expand(&self, env: &crate::process::Env) -> Result<String, &str> {
        let mut expanded = String::new();
        let mut rest = self.0.as_str();
        while let Some((before, name, after)) = split_at_variable(rest) {
            expanded.push_str(before);
            expanded.push_str(&env.lookup(name).ok_or(name)?);
            rest = after;
        }
        Ok(expanded + rest)
    }
}

fn split_at_variable(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("${")?;
    let (name, after) = rest.split_once('}')?;
    Some((before, name, after))
}

impl std::fmt::Debug for Template {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // It may be a key, written out.
        formatter.write_str("Template(..)")
    }
}
