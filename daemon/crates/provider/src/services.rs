//! The services whose key is in a usual variable, and the instances that need no config.

use std::sync::Arc;

use cxagent_os::Env;
use url::Url;

use crate::catalogue;
use crate::config::{Origin, ProviderConfig, ProviderKind};
use crate::error::{Failure, ProviderError};
use crate::template::Template;

/// The only key that is sent to an address which the config doesn't name.
const OWN_KEY_VARIABLE: &str = "CXAGENT_API_KEY";
/// Anthropic's API takes this one as a bearer, rather than in its header for keys.
const BEARER_VARIABLE: &str = "ANTHROPIC_AUTH_TOKEN";

pub struct Service {
    pub name: &'static str,
    kind: ProviderKind,
    url: &'static str,
    /// The first of these that is set holds the key.
    key_variables: &'static [&'static str],
}

/// The first whose key is set is used when there is no config.
pub static SERVICES: [Service; 9] = [
    Service {
        name: "anthropic",
        kind: ProviderKind::Anthropic,
        url: "https://api.anthropic.com/v1",
        key_variables: &[BEARER_VARIABLE, "ANTHROPIC_API_KEY"],
    },
    Service {
        name: "openai",
        kind: ProviderKind::OpenAi,
        url: "https://api.openai.com/v1",
        key_variables: &["OPENAI_API_KEY"],
    },
    Service::chat("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"]),
    Service {
        name: "gemini",
        kind: ProviderKind::Gemini,
        url: "https://generativelanguage.googleapis.com/v1beta",
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    },
    Service::chat("deepseek", "https://api.deepseek.com/v1", &["DEEPSEEK_API_KEY"]),
    Service::chat("mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"]),
    Service::chat("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"]),
    Service::chat("xai", "https://api.x.ai/v1", &["XAI_API_KEY"]),
    Service::chat("moonshot", "https://api.moonshot.ai/v1", &["MOONSHOT_API_KEY"]),
];

impl Service {
    const fn chat(
        name: &'static str,
        url: &'static str,
        key_variables: &'static [&'static str],
    ) -> Self {
        Self { name, kind: ProviderKind::OpenAiCompatible, url, key_variables }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        SERVICES.iter().find(|service| service.name == name)
    }

    /// The service that offers a model under exactly this name.
    pub fn offering(model: &str) -> Option<&'static Self> {
        let offers = |service: &&Self| {
            catalogue::models_at(service.host()).iter().any(|entry| entry.name == model)
        };
        SERVICES.iter().find(offers)
    }

    pub fn has_key(&self, env: &Env) -> bool {
        self.key_variables.iter().any(|name| variable(env, name).is_some())
    }

    /// The host of its own address, even if a variable leads elsewhere.
    pub fn host(&self) -> &'static str {
        self.url.split('/').nth(2).unwrap_or_default()
    }

    /// An instance of this model, or else of the best one for an agent. Its address and its key
    /// are left for the turn's environment to decide.
    pub fn instance(&self, model: Option<&str>) -> ProviderConfig {
        let best = || catalogue::models_at(self.host()).first().map(|entry| entry.name);
        let model = model.or_else(best).unwrap_or_default();
        ProviderConfig {
            name: format!("{}/{model}", self.name),
            origin: Origin::Service(self.name),
            kind: self.kind,
            model: model.into(),
            ..ProviderConfig::default()
        }
    }

    /// Gives an instance the service's address and key, as they would be written in the config.
    /// The error says which variable is missing.
    pub fn connect(&self, mut config: ProviderConfig, env: &Env) -> Result<ProviderConfig, String> {
        let Some(key) = self.key_variables.iter().find(|name| variable(env, name).is_some()) else {
            return Err(format!("{} is not set", self.key_variables.join(" or ")));
        };
        if *key == BEARER_VARIABLE {
            config.headers.push(("Authorization".into(), Template(format!("Bearer ${{{key}}}"))));
        } else {
            config.api_key = Some(Template(format!("${{{key}}}")));
        }
        config.base_url = Some(Template(self.url.into()));
        let address_variable = format!("{}_BASE_URL", self.name.to_uppercase());
        if let Some(address) = variable(env, &address_variable) {
            // The address stays a variable like its key, so that the two change together.
            config.base_url = Some(Template(format!("${{{address_variable}}}")));
            // Most servers that stand in for OpenAI lack its Responses API.
            if self.kind == ProviderKind::OpenAi && !address.starts_with("https://api.openai.com") {
                config.kind = ProviderKind::OpenAiCompatible;
            }
        }
        Ok(config)
    }
}

/// The instance that is named `URL#MODEL`. The error says what is wrong with the URL.
pub fn instance_at(url: &str, model: &str) -> Result<ProviderConfig, &'static str> {
    let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let parsed = parsed.ok_or("must be an http:// or https:// URL")?;
    // The name is stored with the session, and shown.
    let has_login = !parsed.username().is_empty() || parsed.password().is_some();
    if has_login || parsed.query().is_some() || url.contains("${") {
        return Err("can't hold a login, a query or a variable; put the key in CXAGENT_API_KEY");
    }
    let has_own_api = |service: &&Service| {
        matches!(service.kind, ProviderKind::Anthropic | ProviderKind::OpenAi)
            && parsed.host_str() == Some(service.host())
    };
    Ok(ProviderConfig {
        name: format!("{url}#{model}"),
        origin: Origin::Address,
        kind: SERVICES.iter().find(has_own_api).map(|service| service.kind).unwrap_or_default(),
        model: model.into(),
        base_url: Some(Template(url.into())),
        ..ProviderConfig::default()
    })
}

/// Completes an instance that is not in the config from a turn's environment.
pub(crate) fn completed(
    config: Arc<ProviderConfig>,
    env: &Env,
) -> Result<Arc<ProviderConfig>, ProviderError> {
    if config.origin == Origin::Address && variable(env, OWN_KEY_VARIABLE).is_some() {
        let api_key = Some(Template(format!("${{{OWN_KEY_VARIABLE}}}")));
        return Ok(Arc::new(ProviderConfig { api_key, ..ProviderConfig::clone(&config) }));
    }
    let Origin::Service(name) = config.origin else { return Ok(config) };
    let Some(service) = Service::named(name) else { return Ok(config) };
    let connected = service.connect(ProviderConfig::clone(&config), env).map_err(|cause| {
        let fix = "Export it where you run cxagent, or run `cxagent setup`.";
        ProviderError::new(Failure::Config, &config, &cause, fix)
    })?;
    Ok(Arc::new(connected))
}

/// The variables that may hold the key of an instance which the config doesn't name.
pub(crate) fn key_variables(has_config: bool) -> impl Iterator<Item = &'static str> {
    let services = SERVICES.iter().filter(move |_| !has_config);
    services.flat_map(|service| service.key_variables).copied().chain([OWN_KEY_VARIABLE])
}

/// A variable that is blank counts as not set.
pub fn variable(env: &Env, name: &str) -> Option<String> {
    let value = env.lookup(name)?.trim().to_owned();
    if value.is_empty() { None } else { Some(value) }
}
