//! An instance's address and credentials, with variables replaced.

use std::sync::Arc;
use std::time::Duration;

use cxagent_os::{Capture, Env};
use cxagent_protocol::Variables;
use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Url};

use crate::address;
use crate::address::Address;
use crate::codec::{Dialect, Format};
use crate::config::{ProviderConfig, ProviderKind};
use crate::error::{Failure, Fault, ProviderError, one_line};
use crate::http::Clients;
use crate::network::Network;
use crate::secrets::{Secrets, names_a_secret};
use crate::template::Template;

/// Long enough for a person to unlock a password manager.
const KEY_COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
/// A shell changes these as it goes, and they have no bearing on a key.
const SHELL_STATE: [&str; 6] = ["_", "COLUMNS", "LINES", "OLDPWD", "PWD", "SHLVL"];

/// Everything that an instance's config and a session's variables decide.
#[derive(PartialEq)]
pub struct Target {
    pub config: Arc<ProviderConfig>,
    pub format: Format,
    pub address: Address,
    key: Option<HeaderValue>,
    headers: HeaderMap,
    network: Network,
    /// What `apiKeyCommand` prints depends on its variables, so its key is shared only where these agree.
    key_command_variables: Option<Variables>,
}

pub struct Connection {
    pub target: Target,
    client: Client,
    /// What `apiKeyCommand` last printed.
    printed_key: Mutex<Option<HeaderValue>>,
    /// Held while that command runs, so that a person is asked only once.
    key_command: tokio::sync::Mutex<()>,
    secrets: Mutex<Secrets>,
}

/// The mock has none.
pub fn format(config: &ProviderConfig) -> Option<Format> {
    match config.kind {
        ProviderKind::OpenAiCompatible => Some(Format::Chat),
        ProviderKind::OpenAi => Some(Format::Responses),
        ProviderKind::Anthropic => Some(Format::Messages),
        ProviderKind::Ollama => Some(Format::Ollama),
        ProviderKind::Mock => None,
    }
}

pub fn address(
    config: &ProviderConfig,
    format: Format,
    env: &Env,
) -> Result<Address, ProviderError> {
    let written = config.base_url.as_ref().map(|url| expand(config, "baseUrl", url, env));
    let written = written.transpose()?;
    let text = written.as_deref().or(Address::usual(format));
    text.and_then(|text| Address::parse(text, format)).ok_or_else(|| {
        let fix = format!("Set providers.{}.baseUrl, as in http://127.0.0.1:8080/v1.", config.name);
        ProviderError::new(Failure::Config, config, "it has no http:// or https:// URL", &fix)
    })
}

impl Target {
    pub fn resolve(
        config: Arc<ProviderConfig>,
        format: Format,
        env: &Env,
    ) -> Result<Self, ProviderError> {
        let config = with_model_replaced(config, env)?;
        let value_of =
            |key: &str, template| header_value(&config, key, &expand(&config, key, template, env)?);
        let mut headers = HeaderMap::new();
        for (name, template) in &config.headers {
            let mut value = value_of(&format!("headers.{name}"), template)?;
            value.set_sensitive(template.variables().next().is_some() || names_a_secret(name));
            let name = HeaderName::try_from(name).map_err(|_| {
                let fix = format!("Correct providers.{}.headers.", config.name);
                let cause = format!("{name:?} is no header name");
                ProviderError::new(Failure::Config, &config, &cause, &fix)
            })?;
            headers.insert(name, value);
        }
        let written_key = config.api_key.as_ref().filter(|_| config.api_key_command.is_none());
        let key = written_key.map(|key| value_of("apiKey", key)).transpose()?;
        let address = address(&config, format, env)?;
        let key = key.filter(|key| !key.is_empty());
        let network = Network::of(env).towards(address.base());
        let key_command_variables =
            config.api_key_command.as_ref().map(|_| key_command_env(env).variables().clone());
        Ok(Self { config, format, address, key, headers, network, key_command_variables })
    }
}

impl Connection {
    pub fn new(target: Target, clients: &Clients) -> Result<Self, ProviderError> {
        let client = clients.reaching(target.address.base(), &target.network).map_err(|error| {
            let cause = format!("its connection can't be set up: {error:#}");
            let fix = "Install the system's CA certificates, or correct SSL_CERT_FILE and the proxy variables.";
            ProviderError::new(Failure::Config, &target.config, &cause, fix)
        })?;
        let mut secrets = Secrets::default();
        for credential in address::url_credentials(target.address.base()) {
            secrets.add(&credential);
        }
        for value in target.headers.values().filter(|value| value.is_sensitive()).chain(&target.key)
        {
            secrets.add(&String::from_utf8_lossy(value.as_bytes()));
        }
        let (printed_key, key_command) = Default::default();
        Ok(Self { target, client, printed_key, key_command, secrets: secrets.into() })
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let Target { format, address, headers, .. } = &self.target;
        let mut request = self.client.request(method, url).header(CONTENT_TYPE, "application/json");
        if *format == Format::Messages {
            request = request.header("anthropic-version", "2023-06-01");
        }
        request = match (self.key(), format, address.dialect()) {
            (None, ..) => request,
            (Some(key), Format::Messages, _) => request.header("x-api-key", key),
            (Some(key), _, Dialect::Azure) => request.header("api-key", key),
            (Some(key), ..) => request.bearer_auth(String::from_utf8_lossy(key.as_bytes())),
        };
        // These replace any of the same name.
        request.headers(headers.clone())
    }

    pub fn key(&self) -> Option<HeaderValue> {
        self.printed_key.lock().clone().or_else(|| self.target.key.clone())
    }

    pub async fn ensure_key(&self, env: &Env) -> Result<(), ProviderError> {
        if self.key().is_some() { Ok(()) } else { self.replace_key(None, env).await }
    }

    /// Runs `apiKeyCommand`, unless another request has replaced the `refused` key already.
    pub async fn replace_key(
        &self,
        refused: Option<&HeaderValue>,
        env: &Env,
    ) -> Result<(), ProviderError> {
        let config = &self.target.config;
        let Some(argv) = &config.api_key_command else { return Ok(()) };
        let _running = self.key_command.lock().await;
        if self.key().as_ref() != refused {
            return Ok(());
        }
        let key = run_key_command(argv, env).await.map_err(|error| {
            let cause = format!("apiKeyCommand failed: {}", self.hide(&format!("{error:#}")));
            let fix = format!("Check that providers.{}.apiKeyCommand prints the key.", config.name);
            ProviderError::new(Failure::Auth, config, &one_line(&cause), &fix)
        })?;
        self.secrets.lock().add(&key);
        *self.printed_key.lock() = Some(header_value(config, "apiKeyCommand", &key)?);
        Ok(())
    }

    pub fn hide(&self, text: &str) -> String {
        self.secrets.lock().hide(text)
    }

    pub fn explain(&self, fault: Fault, url: &Url) -> ProviderError {
        fault.explain(&self.target.config, &address::shown(url), &self.secrets.lock())
    }
}

fn key_command_env(env: &Env) -> Env {
    env.over_daemon().retain(|name, _| !SHELL_STATE.contains(&name))
}

fn with_model_replaced(
    config: Arc<ProviderConfig>,
    env: &Env,
) -> Result<Arc<ProviderConfig>, ProviderError> {
    let model = config.model_in(env).map_err(|variable| unset(&config, "model", &variable))?;
    if model == config.model {
        return Ok(config);
    }
    Ok(Arc::new(ProviderConfig { model, ..ProviderConfig::clone(&config) }))
}

/// The key is the first line: a password manager may print notes after it.
async fn run_key_command(argv: &[String], env: &Env) -> anyhow::Result<String> {
    let options = Capture { timeout: KEY_COMMAND_TIMEOUT, ..Capture::new(key_command_env(env)) };
    let run = cxagent_os::capture(argv, options).await?;
    let stdout = String::from_utf8_lossy(&run.stdout);
    let stderr = String::from_utf8_lossy(&run.stderr);
    let key = stdout.trim_start().lines().next().unwrap_or_default();
    let mut secrets = Secrets::default();
    secrets.add(key);
    anyhow::ensure!(run.status.success(), "{} {}", run.status, secrets.hide(&stderr));
    anyhow::ensure!(!key.is_empty(), "it printed nothing");
    Ok(key.into())
}

fn expand(
    config: &ProviderConfig,
    key: &str,
    template: &Template,
    env: &Env,
) -> Result<String, ProviderError> {
    template.expand(env).map_err(|variable| unset(config, key, variable))
}

fn unset(config: &ProviderConfig, key: &str, variable: &str) -> ProviderError {
    let name = &config.name;
    let cause = format!("the variable {variable}, which providers.{name}.{key} uses, is not set");
    let fix = format!("Export {variable} where you run cxagent, and try again.");
    ProviderError::new(Failure::Config, config, &cause, &fix)
}

fn header_value(
    config: &ProviderConfig,
    key: &str,
    text: &str,
) -> Result<HeaderValue, ProviderError> {
    let mut value = HeaderValue::try_from(text.trim()).map_err(|_| {
        let name = &config.name;
        let cause = format!("providers.{name}.{key} gives a line break or a control character");
        ProviderError::new(Failure::Config, config, &cause, "An HTTP header can't hold one.")
    })?;
    value.set_sensitive(true);
    Ok(value)
}
