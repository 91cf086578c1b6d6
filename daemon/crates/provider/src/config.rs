//! The settings of one provider.

use std::collections::BTreeMap;
use std::time::Duration;

use cxagent_os::Env;
use cxagent_protocol::Currency;
use serde_json::{Map, Value};

use crate::template::Template;

/// From this many tokens on, a window has room for the full prompt.
const FULL_PROFILE_WINDOW: u64 = 64_000;

/// A named instance: one endpoint and one model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProviderConfig {
    pub name: String,
    pub kind: ProviderKind,
    /// The name of the model. It may name variables, which [`ProviderConfig::model_in`] replaces.
    pub model: String,
    pub base_url: Option<Template>,
    pub api_key: Option<Template>,
    pub api_key_command: Option<Vec<String>>,
    pub headers: Vec<(String, Template)>,
    pub context_window: Option<u64>,
    pub profile: Option<PromptProfile>,
    pub concurrency: Concurrency,
    /// Starts a local server, with `env` added to the daemon's environment.
    pub command: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
    pub max_output_tokens: Option<u64>,
    pub reasoning: Option<ReasoningSetting>,
    pub cache_ttl: Option<CacheTtl>,
    pub extra_body: Map<String, Value>,
    pub idle_timeout: Option<Duration>,
    pub pricing: Option<Pricing>,
    /// The instances that take over a turn, in this order, when this one is down or out of quota.
    pub fallback: Vec<String>,
}

impl ProviderConfig {
    /// The full name of one of this instance's keys in the config file, for messages.
    pub(crate) fn key_path(&self, key: &str) -> String {
        format!("providers.{}.{key}", self.name)
    }

    /// The profile for a model with this window. OpenAI and Anthropic have only large windows.
    pub fn profile_for(&self, window: Option<u64>) -> PromptProfile {
        let is_large = match window {
            Some(tokens) => tokens >= FULL_PROFILE_WINDOW,
            None => matches!(self.kind, ProviderKind::OpenAi | ProviderKind::Anthropic),
        };
        self.profile.unwrap_or(if is_large { PromptProfile::Full } else { PromptProfile::Small })
    }

    /// The name of the model with its variables replaced. The error is a variable that is not set.
    pub fn model_in(&self, env: &Env) -> Result<String, String> {
        let template = Template(self.model.clone());
        let model = template.expand(env)?;
        Ok(model.trim().into())
    }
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

impl ProviderKind {
    pub const ALL: [Self; 5] =
        [Self::OpenAiCompatible, Self::OpenAi, Self::Anthropic, Self::Ollama, Self::Mock];

    /// The value of `kind` in the file.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenAiCompatible => "openai-compatible",
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Ollama => "ollama",
            Self::Mock => "mock",
        }
    }
}

impl std::fmt::Display for ProviderKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

/// The value of `profile`: how much the system prompt and the tools' descriptions say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptProfile {
    Small,
    Full,
}

impl std::fmt::Display for PromptProfile {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Small => "small",
            Self::Full => "full",
        })
    }
}

/// The value of `cacheTtl`: how long Claude keeps a prompt in its cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheTtl {
    FiveMinutes,
    OneHour,
}

impl CacheTtl {
    /// The value in the file, and in a request.
    pub fn name(self) -> &'static str {
        match self {
            Self::FiveMinutes => "5m",
            Self::OneHour => "1h",
        }
    }
}

impl std::fmt::Display for CacheTtl {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

/// The value of `maxConcurrentAgents`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Concurrency {
    #[default]
    Unlimited,
    /// The server's slot count.
    Auto,
    Limit(u32),
}

/// The value of `reasoning`: a switch, an effort, or a token budget.
#[derive(Clone, Debug, PartialEq)]
pub enum ReasoningSetting {
    Off,
    On,
    Effort(String),
    Budget(u64),
}

/// Prices per million tokens. The two cache prices default to `input`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pricing {
    pub input: f64,
    pub output: f64,
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
    pub currency: Currency,
}
