//! An instance's address and credentials, with variables replaced.

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use cxagent_os::Env;
use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Url};

use crate::address::{self, Address};
use crate::cloud::Cloud;
use crate::codec::Format;
use crate::config::{AuthSetting, ProviderConfig};
use crate::credentials::chatgpt::{self, ChatGpt, TokenError};
use crate::credentials::source::{Credential, KeyCommand, Source};
use crate::error::fault::Fault;
use crate::error::{Failure, ProviderError, one_line};
use crate::http::Clients;
use crate::network::Network;
use crate::profile::ModelProfile;
use crate::secrets::{Secrets, names_a_secret};
use crate::template::Template;

const AWS_ADVICE: &str = "Export AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or install version 2 \
    of the AWS CLI and log in with it, as with `aws sso login`.";

/// Everything that an instance's config and a session's variables decide.
#[derive(PartialEq)]
pub struct Target {
    pub config: Arc<ProviderConfig>,
    pub format: Format,
    pub address: Address,
    pub profile: ModelProfile,
    source: Source,
    headers: HeaderMap,
    network: Network,
}

/// A target, with the HTTP client and the credential that it takes to reach it.
pub struct Connection {
    pub target: Target,
    client: Client,
    chatgpt: ChatGpt,
    credential: Mutex<Option<Credential>>,
    /// This is held while the key's command runs, so that a person is asked only once.
    key_command_lock: tokio::sync::Mutex<()>,
    /// The secrets of every credential so far, since one that was replaced may still work.
    keys: Mutex<Secrets>,
    /// Those, and whatever else in the URL and the headers may be a secret.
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
        let source = match Source::other_than_api_key(&config, env) {
            Some(source) => source,
            None => Source::Given(resolve_key(&config, env)?),
        };
        let address = resolve_address(&config, format, env)?;
        let profile = ModelProfile::choose(address.host(), &config.model);
        if config.auth == Some(AuthSetting::Aws) && profile.cloud != Some(Cloud::Bedrock) {
            let cause = "AWS credentials sign only requests to Bedrock";
            let example = "https://bedrock-mantle.us-east-1.api.aws";
            let fix =
                format!("Set {} to an address such as {example}.", config.key_path("baseUrl"));
            return Err(ProviderError::new(Failure::Config, &config, cause, &fix));
        }
        let network = Network::of(env).towards(address.base());
        Ok(Self { config, format, address, profile, source, headers, network })
    }
}

impl Connection {
    pub fn new(
        target: Target,
        clients: &Clients,
        chatgpt: &ChatGpt,
    ) -> Result<Self, ProviderError> {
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
        let connection = Self {
            target,
            client,
            chatgpt: chatgpt.clone(),
            credential: Mutex::default(),
            key_command_lock: Default::default(),
            keys: Mutex::default(),
            secrets: Mutex::new(secrets),
        };
        if let Source::Given(Some(credential)) = &connection.target.source {
            connection.adopt(credential.clone());
        }
        Ok(connection)
    }

    pub fn get(&self, url: Url) -> RequestBuilder {
        self.request(self.key(), Method::GET, url, &Bytes::new())
    }

    pub fn post(&self, url: Url, body: Bytes) -> RequestBuilder {
        self.post_as(self.key(), url, body)
    }

    /// Posts with this very credential, so that a refusal is known to be about it.
    pub fn post_as(&self, key: Option<Credential>, url: Url, body: Bytes) -> RequestBuilder {
        self.request(key, Method::POST, url, &body).body(body)
    }

    /// A request with the wire format's headers, the credential, and the headers from the config.
    fn request(
        &self,
        key: Option<Credential>,
        method: Method,
        url: Url,
        body: &Bytes,
    ) -> RequestBuilder {
        let Target { format, profile, headers, .. } = &self.target;
        let format = format.wire();
        let mut request = self.client.request(method.clone(), url.clone());
        request = request.header(CONTENT_TYPE, "application/json");
        for (name, value) in format.headers() {
            request = request.header(*name, *value);
        }
        match key {
            Some(Credential::Key(key)) => {
                let clouds_way = profile.cloud.and_then(|cloud| cloud.auth(key.as_bytes()));
                request = clouds_way.or(format.auth()).unwrap_or(profile.auth).apply(request, key);
            }
            Some(Credential::Aws(aws)) => match aws.sign(&method, &url, body, SystemTime::now()) {
                Ok(signature) => request = request.headers(signature),
                // Bedrock then refuses the request, and the user is sent to the credentials.
                Err(error) => tracing::warn!("cannot sign a request: {error:#}"),
            },
            None => {}
        }
        // The config's headers replace any of the same name.
        request.headers(headers.clone())
    }

    pub fn key(&self) -> Option<Credential> {
        self.credential.lock().clone()
    }

    /// Whether a credential that the server refuses can be replaced by a new one.
    pub fn can_renew_key(&self) -> bool {
        !matches!(self.target.source, Source::Given(_))
    }

    /// Makes the credential ready for a request, and returns it. It is renewed if it is running
    /// out, or if it is still the one that the server `refused`.
    pub async fn ensure_key(
        &self,
        refused: Option<&Credential>,
        env: &Env,
    ) -> Result<Option<Credential>, ProviderError> {
        match &self.target.source {
            Source::Given(_) => {}
            Source::Command(command) => self.run_if_due(command, refused, env).await?,
            Source::ChatGpt => {
                let token = self.chatgpt.token(&self.client, refused).await;
                let token = token.map_err(|error| self.explain_login(error))?;
                self.adopt(token.clone());
                return Ok(Some(token));
            }
        }
        Ok(self.key())
    }

    async fn run_if_due(
        &self,
        command: &KeyCommand,
        refused: Option<&Credential>,
        env: &Env,
    ) -> Result<(), ProviderError> {
        let _guard = self.key_command_lock.lock().await;
        if let Some(key) = self.key()
            && Some(&key) != refused
            && !key.is_running_out()
        {
            return Ok(());
        }
        let credential = command.run(env).await.map_err(|error| {
            let config = &self.target.config;
            let (what, fix) = if config.api_key_command.is_some() {
                (
                    "apiKeyCommand",
                    format!("Check that {} prints the key.", config.key_path("apiKeyCommand")),
                )
            } else {
                ("`aws configure export-credentials`", AWS_ADVICE.to_owned())
            };
            let cause = format!("{what} failed: {}", self.hide_secrets(&format!("{error:#}")));
            ProviderError::new(Failure::Auth, config, &one_line(&cause), &fix)
        })?;
        self.adopt(credential);
        Ok(())
    }

    fn adopt(&self, credential: Credential) {
        for secret in credential.secrets() {
            self.keys.lock().add(&secret);
            self.secrets.lock().add(&secret);
        }
        *self.credential.lock() = Some(credential);
    }

    pub fn keys(&self) -> Secrets {
        self.keys.lock().clone()
    }

    pub fn hide_secrets(&self, text: &str) -> String {
        self.secrets.lock().hide(text)
    }

    pub fn explain(&self, fault: Fault, url: &Url) -> ProviderError {
        let fault =
            if self.target.network.has_proxy_for(url) { fault.behind_proxy() } else { fault };
        fault.explain(&self.target.config, &address::without_credentials(url), &self.secrets.lock())
    }

    fn explain_login(&self, error: TokenError) -> ProviderError {
        let config = &self.target.config;
        // OpenAI's answer may repeat the refresh token.
        let mut secrets = self.secrets.lock().clone();
        for token in self.chatgpt.secrets() {
            secrets.add(&token);
        }
        match error {
            TokenError::Unavailable(fault) => fault.explain(config, chatgpt::TOKEN_URL, &secrets),
            TokenError::NeedsLogin(error) => {
                let cause = secrets.hide(&format!("{error:#}"));
                ProviderError::new(Failure::Auth, config, &cause, "Run `cxagent login chatgpt`.")
            }
        }
    }
}

pub fn resolve_address(
    config: &ProviderConfig,
    format: Format,
    env: &Env,
) -> Result<Address, ProviderError> {
    let text = match &config.base_url {
        Some(template) => expand(config, "baseUrl", template, env)?,
        None => format.wire().default_base_url().unwrap_or_default().to_owned(),
    };
    Address::parse(&text, format).ok_or_else(|| {
        let fix = format!("Set {}, as in http://127.0.0.1:8080/v1.", config.key_path("baseUrl"));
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
            let fix = format!("Correct {}.", config.key_path("headers"));
            ProviderError::new(Failure::Config, config, &cause, &fix)
        })?;
        headers.insert(name, value);
    }
    Ok(headers)
}

/// The value of `apiKey`, unless it is empty.
fn resolve_key(config: &ProviderConfig, env: &Env) -> Result<Option<Credential>, ProviderError> {
    let Some(template) = &config.api_key else { return Ok(None) };
    let text = expand(config, "apiKey", template, env)?;
    let key = header_value(config, "apiKey", &text)?;
    Ok(if key.is_empty() { None } else { Some(Credential::Key(key)) })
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

fn expand(
    config: &ProviderConfig,
    key: &str,
    template: &Template,
    env: &Env,
) -> Result<String, ProviderError> {
    template.expand(env).map_err(|variable| unset_variable_error(config, key, variable))
}

fn unset_variable_error(config: &ProviderConfig, key: &str, variable: &str) -> ProviderError {
    let key = config.key_path(key);
    let cause = format!("the variable {variable}, which {key} uses, is not set");
    let fix = format!("Export {variable} where you run cxagent, and try again.");
    ProviderError::new(Failure::Config, config, &cause, &fix)
}

fn header_value(
    config: &ProviderConfig,
    key: &str,
    text: &str,
) -> Result<HeaderValue, ProviderError> {
    let mut value = HeaderValue::try_from(text.trim()).map_err(|_| {
        let cause = format!("{} gives a line break or a control character", config.key_path(key));
        ProviderError::new(Failure::Config, config, &cause, "An HTTP header can't hold one.")
    })?;
    value.set_sensitive(true);
    Ok(value)
}
