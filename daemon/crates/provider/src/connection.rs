//! An instance's address and credentials, with variables replaced.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use cxagent_os::{Capture, Env};
use cxagent_protocol::Variables;
use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, RequestBuilder, Url};

use crate::address::{self, Address};
use crate::codec::Format;
use crate::config::ProviderConfig;
use crate::error::fault::Fault;
use crate::error::{Failure, ProviderError, one_line};
use crate::http::Clients;
use crate::network::Network;
use crate::profile::ModelProfile;
use crate::secrets::{Secrets, names_a_secret};
use crate::template::Template;

/// This is long enough for a person to unlock a password manager.
const KEY_COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
/// A shell changes these as it goes, and they have no bearing on a key.
const SHELL_STATE: [&str; 6] = ["_", "COLUMNS", "LINES", "OLDPWD", "PWD", "SHLVL"];

/// Everything that an instance's config and a session's variables decide.
#[derive(PartialEq)]
pub struct Target {
    pub config: Arc<ProviderConfig>,
    pub format: Format,
    pub address: Address,
    pub profile: ModelProfile,
    key: Option<HeaderValue>,
    headers: HeaderMap,
    network: Network,
    /// What `apiKeyCommand` prints depends on its variables, so its key is shared only where these agree.
    key_command_variables: Option<Variables>,
}

/// A target, with the HTTP client and the key that it takes to reach it.
pub struct Connection {
    pub target: Target,
    client: Client,
    /// What `apiKeyCommand` last printed.
    printed_key: Mutex<Option<HeaderValue>>,
    /// This is held while that command runs, so that a person is asked only once.
    key_command_lock: tokio::sync::Mutex<()>,
    secrets: Mutex<Secrets>,
}

impl Target {
    pub fn resolve(
        config: Arc<ProviderConfig>,
        format: Format,
        env: &Env,
    ) -> Result<Self, ProviderError> {
        let config = with_model_replaced(config, env)?;
        let headers = resolve_headers(&config, env)?;
        let key = resolve_key(&config, env)?;
        let address = resolve_address(&config, format, env)?;
        let profile = ModelProfile::choose(address.host(), &config.model);
        let network = Network::of(env).towards(address.base());
        let mut key_command_variables = None;
        if config.api_key_command.is_some() {
            key_command_variables = Some(key_command_env(env).variables().clone());
        }
        Ok(Self { config, format, address, profile, key, headers, network, key_command_variables })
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
        for value in target.headers.values() {
            if value.is_sensitive() {
                secrets.add(&String::from_utf8_lossy(value.as_bytes()));
            }
        }
        if let Some(key) = &target.key {
            secrets.add(&String::from_utf8_lossy(key.as_bytes()));
        }
        Ok(Self {
            target,
            client,
            printed_key: Mutex::default(),
            key_command_lock: Default::default(),
            secrets: Mutex::new(secrets),
        })
    }

    pub fn get(&self, url: Url) -> RequestBuilder {
        self.with_headers(self.client.get(url))
    }

    pub fn post(&self, url: Url, body: Bytes) -> RequestBuilder {
        self.with_headers(self.client.post(url).body(body))
    }

    /// Adds the wire format's headers, the key, and the headers from the config.
    fn with_headers(&self, mut request: RequestBuilder) -> RequestBuilder {
        let format = self.target.format.wire();
        request = request.header(CONTENT_TYPE, "application/json");
        for (name, value) in format.headers() {
            request = request.header(*name, *value);
        }
        if let Some(key) = self.key() {
            let auth = format.auth().unwrap_or(self.target.profile.auth);
            request = auth.apply(request, key);
        }
        // The config's headers replace any of the same name.
        request.headers(self.target.headers.clone())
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
        let _guard = self.key_command_lock.lock().await;
        if self.key().as_ref() != refused {
            return Ok(());
        }
        let key = run_key_command(argv, env).await.map_err(|error| {
            let cause =
                format!("apiKeyCommand failed: {}", self.hide_secrets(&format!("{error:#}")));
            let fix = format!("Check that providers.{}.apiKeyCommand prints the key.", config.name);
            ProviderError::new(Failure::Auth, config, &one_line(&cause), &fix)
        })?;
        self.secrets.lock().add(&key);
        *self.printed_key.lock() = Some(header_value(config, "apiKeyCommand", &key)?);
        Ok(())
    }

    pub fn hide_secrets(&self, text: &str) -> String {
        self.secrets.lock().hide(text)
    }

    pub fn explain(&self, fault: Fault, url: &Url) -> ProviderError {
        fault.explain(&self.target.config, &address::without_credentials(url), &self.secrets.lock())
    }
}

pub fn resolve_address(
    config: &ProviderConfig,
    format: Format,
    env: &Env,
) -> Result<Address, ProviderError> {
    let format = format.wire();
    let text = match &config.base_url {
        Some(template) => expand(config, "baseUrl", template, env)?,
        None => format.default_base_url().unwrap_or_default().to_owned(),
    };
    Address::parse(&text, format).ok_or_else(|| {
        let fix = format!("Set providers.{}.baseUrl, as in http://127.0.0.1:8080/v1.", config.name);
        ProviderError::new(Failure::Config, config, "it has no http:// or https:// URL", &fix)
    })
}

fn resolve_headers(config: &ProviderConfig, env: &Env) -> Result<HeaderMap, ProviderError> {
    let mut headers = HeaderMap::new();
    for (name, template) in &config.headers {
        let key = format!("headers.{name}");
        let text = expand(config, &key, template, env)?;
        let mut value = header_value(config, &key, &text)?;
        let has_variable = template.variables().next().is_some();
        value.set_sensitive(has_variable || names_a_secret(name));
        let name = HeaderName::try_from(name).map_err(|_| {
            let cause = format!("{name:?} is no header name");
            let fix = format!("Correct providers.{}.headers.", config.name);
            ProviderError::new(Failure::Config, config, &cause, &fix)
        })?;
        headers.insert(name, value);
    }
    Ok(headers)
}

/// The value of `apiKey`, unless it is empty or `apiKeyCommand` takes its place.
fn resolve_key(config: &ProviderConfig, env: &Env) -> Result<Option<HeaderValue>, ProviderError> {
    if config.api_key_command.is_some() {
        return Ok(None);
    }
    let Some(template) = &config.api_key else { return Ok(None) };
    let text = expand(config, "apiKey", template, env)?;
    let key = header_value(config, "apiKey", &text)?;
    Ok(if key.is_empty() { None } else { Some(key) })
}

fn key_command_env(env: &Env) -> Env {
    env.over_daemon().retain(|name, _| !SHELL_STATE.contains(&name))
}

fn with_model_replaced(
    config: Arc<ProviderConfig>,
    env: &Env,
) -> Result<Arc<ProviderConfig>, ProviderError> {
    let model = config
        .model_in(env)
        .map_err(|variable| unset_variable_error(&config, "model", &variable))?;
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
    template.expand(env).map_err(|variable| unset_variable_error(config, key, variable))
}

fn unset_variable_error(config: &ProviderConfig, key: &str, variable: &str) -> ProviderError {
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
