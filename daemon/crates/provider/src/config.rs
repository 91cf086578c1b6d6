//! The settings of one provider.

use std::collections::BTreeMap;
use std::time::Duration;

use cxagent_os::Env;
use cxagent_protocol::Effort;
use serde_json::{Map, Value};

use crate::pricing::Pricing;
use crate::template::Template;

/// From this many tokens on, a window has room for the full prompt.
const FULL_PROFILE_WINDOW: u64 = 64_000;

/// A named instance: one endpoint and one model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProviderConfig {
    pub name: String,
    pub origin: Origin,
    pub kind: ProviderKind,
    /// The name of the model. It may name variables, which [`ProviderConfig::model_in`] replaces.
    pub model: String,
    pub base_url: Option<Template>,
    pub api_key: Option<Template>,
    pub api_key_command: Option<Vec<String>>,
    pub auth: Option<AuthSetting>,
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

/// Where an instance comes from.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Origin {
    #[default]
    Config,
    /// Another model of the config's instance with this name.
    Instance(String),
    /// The service of this name, whose key is in the environment.
    Service(&'static str),
    /// An address that was given in place of a name.
    Address,
}

impl ProviderConfig {
    /// The instance `INSTANCE/MODEL`. It has all but what belongs to this instance's own model.
    pub fn with_model(&self, model: &str) -> Self {
        let instance = self.instance_name();
        let origin = match &self.origin {
            Origin::Config => Origin::Instance(instance.into()),
            origin => origin.clone(),
        };
        let separator = if origin == Origin::Address { '#' } else { '/' };
        Self {
            name: format!("{instance}{separator}{model}"),
            origin,
            model: model.into(),
            context_window: None,
            max_output_tokens: None,
            reasoning: None,
            pricing: None,
            ..self.clone()
        }
    }

    /// The name without the model that it may end in.
    pub fn instance_name(&self) -> &str {
        match &self.origin {
            Origin::Config => &self.name,
            Origin::Instance(name) => name,
            Origin::Service(name) => name,
            Origin::Address => self.name.split('#').next().unwrap_or_default(),
        }
    }

    /// Says, for messages, where one of this instance's keys is set. Mostly that is the config file.
    pub fn key_path(&self, key: &str) -> String {
        match (&self.origin, key) {
            (Origin::Instance(_) | Origin::Service(_) | Origin::Address, "model") => {
                "the model's name".into()
            }
            (Origin::Address, "apiKey") => "CXAGENT_API_KEY".into(),
            (Origin::Address, "baseUrl") => "--base-url".into(),
            (Origin::Service(name), "baseUrl") => format!("{}_BASE_URL", name.to_uppercase()),
            (Origin::Service(_), "apiKey") => {
                let mut templates =
                    self.api_key.iter().chain(self.headers.iter().map(|(_, value)| value));
                templates.find_map(|key| key.variables().next()).unwrap_or("the key").into()
            }
            (Origin::Address | Origin::Service(_), _)
            | (Origin::Instance(_), "contextWindow" | "maxOutputTokens" | "reasoning") => {
                format!("{key} in an instance of this model's own")
            }
            _ => format!("providers.{}.{key}", self.instance_name()),
        }
    }

    /// The reasoning that is asked for. A session's effort takes the place of the instance's setting.
    pub fn reasoning_at(&self, effort: Option<Effort>) -> Option<ReasoningSetting> {
        match effort {
            None | Some(Effort::Default | Effort::Unknown) => self.reasoning.clone(),
            Some(effort) => Some(ReasoningSetting::Effort(effort.to_string())),
        }
    }

    /// Whether getting the key may run a program.
    pub fn may_run_key_command(&self) -> bool {
        self.api_key_command.is_some() || self.auth == Some(AuthSetting::Aws)
    }

    /// The profile for a model with this window. OpenAI, Anthropic and Google have only large windows.
    pub fn profile_for(&self, window: Option<u64>) -> PromptProfile {
        let is_large = match window {
            Some(tokens) => tokens >= FULL_PROFILE_WINDOW,
            None => matches!(
                self.kind,
                ProviderKind::OpenAi | ProviderKind::Anthropic | ProviderKind::Gemini
            ),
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
    Gemini,
    Ollama,
    Mock,
}

impl ProviderKind {
    pub const ALL: [Self; 6] = [
        Self::OpenAiCompatible,
        Self::OpenAi,
        Self::Anthropic,
        Self::Gemini,
        Self::Ollama,
        Self::Mock,
    ];

    /// The value of `kind` in the file.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenAiCompatible => "openai-compatible",
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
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

/// The value of `auth`: what an instance uses in place of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthSetting {
    /// AWS credentials, which sign each request.
    Aws,
    /// The tokens that `cxagent login chatgpt` stored.
    ChatGpt,
}

impl std::fmt::Display for AuthSetting {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Aws => "aws",
            Self::ChatGpt => "chatgpt",
        })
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
