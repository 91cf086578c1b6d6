//! All that goes into starting a server. Sessions share a server when their recipes are equal.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cxagent_core::config::{McpConfig, McpTransport, OAuthConfig};
use cxagent_protocol::Variables;
use cxagent_provider::{Network, Secrets, Template, names_a_secret, url_credentials};
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

use super::pool::Place;
use super::untrusted;

/// What a program gets of the session's environment. More would keep terminals from sharing it.
const BASE_VARIABLES: [&str; 5] = ["PATH", "HOME", "USER", "LANG", "TMPDIR"];
/// These count in either case.
const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
/// A proxy that inspects TLS is of no use without its certificate, which each runtime finds its own way.
const CA_VARIABLES: [&str; 7] = [
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

#[derive(PartialEq)]
pub struct ServerSpec {
    pub name: String,
    pub timeout: Duration,
    pub route: Route,
    /// To be hidden in what is said about the server.
    pub secrets: Secrets,
}

#[derive(PartialEq)]
pub enum Route {
    Stdio(Program),
    Http(Box<Endpoint>),
}

#[derive(PartialEq)]
pub struct Program {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: Variables,
    /// Whether `cwd` stands in for a folder that is not trusted.
    pub is_moved: bool,
}

#[derive(PartialEq)]
pub struct Endpoint {
    pub url: Url,
    pub headers: HashMap<HeaderName, HeaderValue>,
    pub oauth: OAuthConfig,
    /// That of `oauth`, with its variables replaced.
    pub client_secret: Option<String>,
    pub network: Network,
}

impl ServerSpec {
    /// None for a server that is switched off. An error is the reason why it can't start.
    pub fn new(
        name: &str,
        config: &McpConfig,
        place: &Place,
        state_dir: &Path,
    ) -> Option<Result<Self, String>> {
        let mut cook = Cook { place, is_literal: config.is_literal, secrets: Secrets::default() };
        let route = match config.transport.as_ref()? {
            McpTransport::Stdio { command, cwd, env } => {
                cook.program(command, cwd.as_ref(), env).and_then(|mut program| {
                    if !place.is_trusted {
                        untrusted::keep_away(
                            &mut program,
                            name,
                            cwd.as_deref(),
                            &place.cwd,
                            state_dir,
                        )?;
                    }
                    Ok(Route::Stdio(program))
                })
            }
            McpTransport::Http { url, headers, oauth } => cook.endpoint(url, headers, oauth),
        };
        let name = name.into();
        let timeout = config.timeout;
        let secrets = cook.secrets;
        Some(route.map(|route| Self { name, timeout, route, secrets }))
    }

    pub fn endpoint(&self) -> Option<&Endpoint> {
        match &self.route {
            Route::Http(endpoint) => Some(endpoint),
            Route::Stdio(_) => None,
        }
    }
}

/// Fills in variables, and notes the secrets that it comes across.
struct Cook<'a> {
    place: &'a Place,
    is_literal: bool,
    secrets: Secrets,
}

impl Cook<'_> {
    fn program(
        &mut self,
        command: &[Template],
        cwd: Option<&PathBuf>,
        added: &[(String, Template)],
    ) -> Result<Program, String> {
        let offered = self.place.env.over_daemon();
        let base = offered.iter().filter(|(name, _)| is_base_variable(name));
        let mut env: Variables = base.map(|(name, value)| (name.clone(), value.clone())).collect();
        for (name, value) in added {
            env.insert(name.clone(), self.expand_named(name, value)?);
        }
        let argv = command.iter().map(|word| self.expand(word)).collect::<Result<_, _>>()?;
        let cwd = cwd.map_or_else(|| self.place.cwd.clone(), |cwd| self.place.cwd.join(cwd));
        Ok(Program { argv, cwd, env, is_moved: false })
    }

    fn endpoint(
        &mut self,
        url: &Template,
        headers: &[(String, Template)],
        oauth: &OAuthConfig,
    ) -> Result<Route, String> {
        let url = Url::parse(&self.expand(url)?).ok();
        let url = (url.filter(|url| matches!(url.scheme(), "http" | "https")))
            .ok_or("its url is not an http:// or https:// URL")?;
        for credential in url_credentials(&url) {
            self.secrets.add(&credential);
        }
        let headers = headers.iter().map(|(name, value)| self.header(name, value));
        let headers = headers.collect::<Result<_, _>>()?;
        let secret = oauth.client_secret.as_ref();
        let client_secret = secret.map(|secret| self.expand_named("secret", secret)).transpose()?;
        let network = Network::of(&self.place.env).towards(&url);
        Ok(Route::Http(
            Endpoint { url, headers, oauth: oauth.clone(), client_secret, network }.into(),
        ))
    }

    fn header(
        &mut self,
        name: &str,
        value: &Template,
    ) -> Result<(HeaderName, HeaderValue), String> {
        let value = HeaderValue::try_from(self.expand_named(name, value)?.trim());
        (HeaderName::try_from(name).ok().zip(value.ok()))
            .ok_or_else(|| format!("its header {name:?} has a character that HTTP doesn't allow"))
    }

    fn expand_named(&mut self, name: &str, value: &Template) -> Result<String, String> {
        let value = self.expand(value)?;
        if names_a_secret(name) {
            self.secrets.add(&value);
        }
        Ok(value)
    }

    fn expand(&mut self, text: &Template) -> Result<String, String> {
        if self.is_literal {
            return Ok(text.0.clone());
        }
        let env = &self.place.env;
        let private = text.variables().filter(|name| !BASE_VARIABLES.contains(name));
        for value in private.filter_map(|name| env.lookup(name)) {
            self.secrets.add(&value);
        }
        text.expand(env).map_err(|name| format!("its config uses ${{{name}}}, which is not set"))
    }
}

fn is_base_variable(name: &str) -> bool {
    BASE_VARIABLES.contains(&name)
        || CA_VARIABLES.contains(&name)
        || PROXY_VARIABLES.iter().any(|proxy| proxy.eq_ignore_ascii_case(name))
}
