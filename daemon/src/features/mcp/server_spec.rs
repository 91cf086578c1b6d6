//! All that goes into starting a server. Sessions share a server when their specs are equal.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use cxagent_core::config::{McpConfig, McpTransport, OAuthConfig};
use cxagent_protocol::Variables;
use cxagent_protocol::repository::repository_root;
use cxagent_provider::{Network, Secrets, Template, names_a_secret, url_credentials};
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

use super::place::Place;
use super::stdio::Program;
use super::{contained, untrusted};

/// What a program gets of the session's environment. More would keep terminals from sharing it.
const BASE_VARIABLES: [&str; 5] = ["PATH", "HOME", "USER", "LANG", "TMPDIR"];
/// These are passed on in upper and in lower case.
const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
/// A proxy that inspects TLS is of no use without its certificate, which each runtime finds its own
/// way.
const CA_VARIABLES: [&str; 7] = [
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

/// Entries that were written for Claude Code name the project's root by this variable.
const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

#[derive(PartialEq)]
pub struct ServerSpec {
    pub name: String,
    pub timeout: Duration,
    pub transport: Transport,
    /// These are hidden in all that is said about the server.
    pub secrets: Secrets,
}

#[derive(PartialEq)]
pub enum Transport {
    Stdio(Program),
    Http(Box<Endpoint>),
}

#[derive(PartialEq)]
pub struct Endpoint {
    pub url: Url,
    pub headers: HashMap<HeaderName, HeaderValue>,
    pub oauth: OAuthConfig,
    /// The secret of `oauth`, with its variables replaced.
    pub client_secret: Option<String>,
    pub network: Network,
}

impl ServerSpec {
    /// Gives `None` for a server that is switched off. An error is the reason why it can't start.
    pub fn new(
        name: &str,
        config: &McpConfig,
        place: &Place,
        state_dir: &Path,
    ) -> Result<Option<Self>> {
        let Some(transport) = &config.transport else { return Ok(None) };
        let mut expander =
            Expander { place, is_literal: config.is_literal, secrets: Secrets::default() };
        let transport = match transport {
            McpTransport::Stdio { command, cwd, env } => {
                // Approval is enough for a project's server to start in an untrusted folder.
                let folder = match (&config.project, cwd) {
                    (Some(root), Some(cwd)) => Some(root.join(cwd)),
                    (Some(folder), None) | (None, Some(folder)) => Some(folder.clone()),
                    (None, None) => None,
                };
                let folder = folder.as_deref();
                let mut program = expander.program(command, folder, env)?;
                if !place.is_trusted {
                    untrusted::isolate(&mut program, name, folder, &place.cwd, state_dir)?;
                } else if place.is_contained && !config.trusts_project {
                    contained::isolate(&mut program, name, cwd.is_some(), &place.cwd, state_dir)?;
                }
                Transport::Stdio(program)
            }
            McpTransport::Http { url, headers, oauth } => {
                Transport::Http(Box::new(expander.endpoint(url, headers, oauth)?))
            }
        };
        Ok(Some(Self {
            name: name.into(),
            timeout: config.timeout,
            transport,
            secrets: expander.secrets,
        }))
    }

    pub fn endpoint(&self) -> Option<&Endpoint> {
        match &self.transport {
            Transport::Http(endpoint) => Some(endpoint),
            Transport::Stdio(_) => None,
        }
    }
}

/// Fills in variables, and notes the secrets that it comes across.
struct Expander<'a> {
    place: &'a Place,
    is_literal: bool,
    secrets: Secrets,
}

impl Expander<'_> {
    fn program(
        &mut self,
        command: &[Template],
        cwd: Option<&Path>,
        added: &[(String, Template)],
    ) -> Result<Program> {
        let offered = self.place.env.over_daemon();
        let base = offered.iter().filter(|(name, _)| is_base_variable(name));
        let mut env: Variables = base.map(|(name, value)| (name.clone(), value.clone())).collect();
        for (name, value) in added {
            let value = self.expand_named(name, value)?;
            env.insert(name.clone(), self.with_home(value));
        }
        let mut argv = Vec::new();
        for word in command {
            let word = self.expand(word)?;
            argv.push(self.with_home(word));
        }
        let cwd = match cwd {
            Some(cwd) => self.place.cwd.join(cwd),
            None => self.place.cwd.clone(),
        };
        Ok(Program { argv, cwd, env, hint: None })
    }

    /// Replaces a leading `~/`, as the shell that the line was first tried in did.
    fn with_home(&self, word: String) -> String {
        if !self.is_literal
            && let Some(below) = word.strip_prefix("~/")
            && let Some(home) = self.place.env.lookup("HOME")
        {
            return format!("{home}/{below}");
        }
        word
    }

    fn endpoint(
        &mut self,
        url: &Template,
        headers: &[(String, Template)],
        oauth: &OAuthConfig,
    ) -> Result<Endpoint> {
        let url = match Url::parse(&self.expand(url)?) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => bail!("its url is not an http:// or https:// URL"),
        };
        for credential in url_credentials(&url) {
            self.secrets.add(&credential);
        }
        let headers = headers.iter().map(|(name, value)| self.header(name, value));
        let headers = headers.collect::<Result<_, _>>()?;
        let client_secret = match &oauth.client_secret {
            Some(secret) => Some(self.expand_named("secret", secret)?),
            None => None,
        };
        let network = Network::of(&self.place.env).towards(&url);
        Ok(Endpoint { url, headers, oauth: oauth.clone(), client_secret, network })
    }

    fn header(&mut self, name: &str, value: &Template) -> Result<(HeaderName, HeaderValue)> {
        let value = self.expand_named(name, value)?;
        match (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) {
            (Ok(name), Ok(value)) => Ok((name, value)),
            _ => bail!("its header {name:?} has a character that HTTP doesn't allow"),
        }
    }

    fn expand_named(&mut self, name: &str, value: &Template) -> Result<String> {
        let value = self.expand(value)?;
        if names_a_secret(name) {
            self.secrets.add(&value);
        }
        Ok(value)
    }

    fn expand(&mut self, text: &Template) -> Result<String> {
        if self.is_literal {
            return Ok(text.0.clone());
        }
        let env = &self.place.env;
        for name in text.variables() {
            if !BASE_VARIABLES.contains(&name)
                && let Some(value) = env.lookup(name)
            {
                self.secrets.add(&value);
            }
        }
        let mut env = env.clone();
        if text.variables().any(|name| name == PROJECT_VARIABLE) {
            if !self.place.is_trusted {
                bail!("it needs this folder, which is not trusted; run `cxagent trust`");
            }
            let root = repository_root(&self.place.cwd).unwrap_or(&self.place.cwd);
            env = env.with(PROJECT_VARIABLE, &root.to_string_lossy());
        }
        text.expand(&env).map_err(|name| anyhow!("its config uses ${{{name}}}, which is not set"))
    }
}

fn is_base_variable(name: &str) -> bool {
    BASE_VARIABLES.contains(&name)
        || CA_VARIABLES.contains(&name)
        || PROXY_VARIABLES.iter().any(|proxy| proxy.eq_ignore_ascii_case(name))
}
