//! AWS credentials, and the signature that they give a request.

use std::time::SystemTime;

use anyhow::{Context, Result};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use cxagent_os::Env;
use jiff::Timestamp;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, Url};
use serde::Deserialize;

use crate::cloud::AwsScope;

pub const VARIABLES: [&str; 3] =
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
/// The AWS CLI knows profiles, single sign-on and roles, and prints what they come to.
pub const EXPORT_COMMAND: [&str; 5] =
    ["aws", "configure", "export-credentials", "--format", "process"];

/// The fields are those that AWS prescribes for the output of a `credential_process`.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AwsCredentials {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    pub expiration: Option<Timestamp>,
}

impl AwsCredentials {
    /// The session's keys, or the daemon's if the session chooses no account. The two never mix.
    pub fn from_variables(env: &Env) -> Option<Self> {
        let chooses = env.get("AWS_ACCESS_KEY_ID").is_some() || env.get("AWS_PROFILE").is_some();
        let env = if chooses { env.clone() } else { Env::of_daemon() };
        let [id, secret, session_token] = VARIABLES.map(|name| {
            let value = env.get(name)?.trim();
            if value.is_empty() { None } else { Some(value.to_owned()) }
        });
        Some(Self {
            access_key_id: id?,
            secret_access_key: secret?,
            session_token,
            expiration: None,
        })
    }

    pub fn from_output(output: &str) -> Result<Self> {
        // The parser's error is dropped, since it may quote a secret.
        let credentials = serde_json::from_str(output).ok();
        credentials.context("it printed no JSON with AccessKeyId and SecretAccessKey")
    }

    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = vec![self.access_key_id.clone(), self.secret_access_key.clone()];
        secrets.extend(self.session_token.clone());
        secrets
    }

    /// The headers that sign a request.
    pub fn sign(
        &self,
        method: &Method,
        url: &Url,
        body: &[u8],
        now: SystemTime,
    ) -> Result<HeaderMap> {
        let scope = AwsScope::of(url.host_str().unwrap_or_default());
        let scope = scope.context("the host is not Bedrock's")?;
        let token = self.session_token.clone();
        let identity =
            Credentials::new(&self.access_key_id, &self.secret_access_key, token, None, "cxagent")
                .into();
        let params = SigningParams::builder()
            .identity(&identity)
            .region(scope.region)
            .name(scope.service)
            .time(now)
            .settings(SigningSettings::default())
            .build()?;
        let body = SignableBody::Bytes(body);
        let request =
            SignableRequest::new(method.as_str(), url.as_str(), std::iter::empty(), body)?;
        let (instructions, _signature) = sign(request, &params.into())?.into_parts();

        let mut headers = HeaderMap::new();
        for header in instructions.into_parts().0 {
            let mut value = HeaderValue::from_str(header.value())?;
            value.set_sensitive(true);
            headers.insert(header.name(), value);
        }
        Ok(headers)
    }
}
