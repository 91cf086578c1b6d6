//! What proves who sends a request, and where an instance gets it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cxagent_os::{Capture, Env};
use cxagent_protocol::Variables;
use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderValue;

use super::aws::{self, AwsCredentials};
use crate::config::{AuthSetting, ProviderConfig};
use crate::secrets::Secrets;

/// This is long enough for a person to unlock a password manager.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
/// A shell changes these as it goes, and they have no bearing on a key.
const SHELL_STATE: [&str; 6] = ["_", "COLUMNS", "LINES", "OLDPWD", "PWD", "SHLVL"];
/// A credential is renewed this long before its end, so that none runs out on its way.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone, PartialEq)]
pub enum Credential {
    /// An API key or a token.
    Key(HeaderValue),
    Aws(AwsCredentials),
}

#[derive(PartialEq)]
pub enum Source {
    /// The config or the environment holds the credential, if there is one.
    Given(Option<Credential>),
    Command(KeyCommand),
    ChatGpt,
}

#[derive(PartialEq)]
pub struct KeyCommand {
    argv: Vec<String>,
    prints_aws_credentials: bool,
    /// What it prints depends on its variables, so that is shared only where these agree.
    variables: Variables,
}

impl Credential {
    pub fn key(text: &str) -> Result<Self> {
        let key = HeaderValue::try_from(text.trim()).ok();
        let mut key = key.context("the key has a line break or a control character")?;
        key.set_sensitive(true);
        Ok(Self::Key(key))
    }

    pub fn secrets(&self) -> Vec<String> {
        match self {
            Self::Key(key) => vec![String::from_utf8_lossy(key.as_bytes()).into_owned()],
            Self::Aws(credentials) => credentials.secrets(),
        }
    }

    pub fn is_running_out(&self) -> bool {
        match self {
            Self::Key(_) => false,
            Self::Aws(credentials) => credentials.expiration.is_some_and(is_near),
        }
    }
}

/// Whether a credential that ends at this time is to be renewed.
pub fn is_near(end: Timestamp) -> bool {
    end.duration_since(Timestamp::now()) < RENEWAL_MARGIN
}

impl Source {
    /// The source that takes the place of `apiKey`, if the config names one.
    pub fn other_than_api_key(config: &ProviderConfig, env: &Env) -> Option<Self> {
        let is_aws = config.auth == Some(AuthSetting::Aws);
        let argv = match (config.auth, &config.api_key_command) {
            (Some(AuthSetting::ChatGpt), _) => return Some(Self::ChatGpt),
            (_, Some(argv)) => argv.clone(),
            (Some(AuthSetting::Aws), None) => match AwsCredentials::from_variables(env) {
                Some(found) => return Some(Self::Given(Some(Credential::Aws(found)))),
                None => aws::EXPORT_COMMAND.map(String::from).into(),
            },
            (None, None) => return None,
        };
        let variables = command_env(env, is_aws).variables().clone();
        Some(Self::Command(KeyCommand { argv, prints_aws_credentials: is_aws, variables }))
    }
}

impl KeyCommand {
    pub async fn run(&self, env: &Env) -> Result<Credential> {
        let env = command_env(env, self.prints_aws_credentials);
        let options = Capture { timeout: COMMAND_TIMEOUT, ..Capture::new(env) };
        let run = cxagent_os::capture(&self.argv, options).await?;
        // The command may print a file that was saved with a byte order mark.
        let (stdout, ..) = encoding_rs::UTF_8.decode(&run.stdout);
        let stderr = String::from_utf8_lossy(&run.stderr);
        // The key is the first line: a password manager may print notes after it.
        let first_line = stdout.trim_start().lines().next().unwrap_or_default();
        let credential = if self.prints_aws_credentials {
            AwsCredentials::from_output(&stdout).map(Credential::Aws)
        } else {
            Credential::key(first_line)
        };
        let mut secrets = Secrets::default();
        secrets.add(first_line);
        for secret in credential.iter().flat_map(Credential::secrets) {
            secrets.add(&secret);
        }
        ensure!(run.status.success(), "{} {}", run.status, secrets.hide(&stderr));
        ensure!(!first_line.is_empty(), "it printed nothing");
        credential
    }
}

fn command_env(env: &Env, is_aws: bool) -> Env {
    // The daemon's keys would outrank the profile that the session chose.
    let is_daemons_key =
        |name: &str| is_aws && aws::VARIABLES.contains(&name) && env.get(name).is_none();
    env.over_daemon().retain(|name, _| !SHELL_STATE.contains(&name) && !is_daemons_key(name))
}
