//! A failed exchange with a server, and how it is explained to the user.

use std::error::Error;
use std::io;
use std::time::Duration;

use super::response::ErrorResponse;
use super::retry::Retry;
use super::told_wait::told_wait;
use super::{Failure, Outage, ProviderError, one_line};
use crate::config::ProviderConfig;
use crate::secrets::Secrets;

const PROXY_NOTE: &str = "(a proxy is set)";

/// A failed exchange, before it is classified. It may hold secrets.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the server reported an error")]
    Reported(ErrorResponse),
    #[error("no connection: {0}")]
    Unreachable(String),
    #[error("a broken reply: {0}")]
    Broken(String),
    #[error("silence for {0:?}")]
    Silent(Duration),
    #[error("only keep-alives for {0:?}")]
    Stalled(Duration),
    #[error("{0} over the limit")]
    Oversized(&'static str),
    #[error("a redirect to {0}")]
    Redirected(String),
}

impl Fault {
    /// An error that came with the status 200.
    pub fn reported(body: impl Into<String>) -> Self {
        let body = body.into();
        let retry_after = told_wait(&body);
        Self::Reported(ErrorResponse { body, retry_after, ..ErrorResponse::default() })
    }

    /// Whether the server is up, but not yet able to answer.
    pub fn is_loading(&self) -> bool {
        matches!(self, Self::Reported(response) if response.status == Some(503))
    }

    /// The same fault, on a connection that a proxy may have been chosen for.
    pub fn behind_proxy(self) -> Self {
        match self {
            Self::Unreachable(reason) => Self::Unreachable(format!("{reason} {PROXY_NOTE}")),
            other => other,
        }
    }

    /// Classifies the fault, and words its cause and its fix without any of the secrets.
    pub fn explain(self, config: &ProviderConfig, url: &str, secrets: &Secrets) -> ProviderError {
        let quote = |text: &str| one_line(&secrets.hide(text));
        let key = |name| config.key_path(name);
        let raise_timeout = format!("If the model is just slow, raise {}.", key("idleTimeoutMs"));
        let (kind, retry, cause, fix) = match &self {
            Self::Reported(response) => {
                let diagnosis = response.diagnose(config);
                let message = quote(&diagnosis.server_message);
                let cause = match response.status {
                    Some(status) => format!("{url} answered {status}: {message}"),
                    None => format!("{url} reported an error: {message}"),
                };
                (diagnosis.kind, diagnosis.retry, cause, diagnosis.fix)
            }
            Self::Unreachable(reason) => (
                Failure::Transient,
                Retry::Unreachable,
                format!("can't connect to {url}: {}", quote(reason)),
                connection_advice(reason, config),
            ),
            Self::Broken(reason) => (
                Failure::Transient,
                Retry::ServerError,
                format!("the reply from {url} broke off: {}", quote(reason)),
                format!("Look in the server's log, and check {}.", key("kind")),
            ),
            Self::Silent(time) => (
                Failure::Transient,
                Retry::Silent,
                format!("{url} sent nothing for {time:?}, so the request timed out"),
                raise_timeout,
            ),
            Self::Stalled(time) => (
                Failure::Transient,
                Retry::Silent,
                format!(
                    "{url} sent nothing but keep-alives for {time:?}, so the request timed out"
                ),
                raise_timeout,
            ),
            Self::Oversized(what) => (
                Failure::Rejected,
                Retry::Never,
                format!("{url} sent {what} that is too long (the limit is 16 MiB or 1,024 calls)"),
                format!("Check {}, or set {}.", key("baseUrl"), key("maxOutputTokens")),
            ),
            Self::Redirected(target) => (
                Failure::Config,
                Retry::Never,
                format!("{url} redirects to {}, and the request was not sent on", quote(target)),
                format!("If you trust that address, put it in {}.", key("baseUrl")),
            ),
        };
        let mut error = ProviderError::new(kind, config, &cause, &fix);
        error.retry = retry;
        error.symptom = self.symptom();
        if let Self::Reported(response) = &self {
            error.status = response.status;
            error.retry_after = response.retry_after;
        }
        let lacks_model = kind == Failure::Config && error.status.is_some();
        if lacks_model || matches!(kind, Failure::Transient | Failure::Quota) {
            error.outage = Some(Outage::Lasting);
        }
        error.may_pass = kind == Failure::Transient && (retry == Retry::Busy || self.is_gap());
        error
    }

    /// Whether the way to the model is broken. An error of the server itself may be its answer to
    /// this very request, and then would never pass.
    fn is_gap(&self) -> bool {
        match self {
            Self::Reported(response) => matches!(response.status, Some(408 | 502..)),
            _ => true,
        }
    }

    /// Says what happened in fixed words, which can't quote the request.
    fn symptom(&self) -> &'static str {
        match self {
            Self::Reported(_) => "error response",
            Self::Unreachable(_) => "no connection",
            Self::Broken(_) => "broken reply",
            Self::Silent(_) => "timeout",
            Self::Stalled(_) => "only keep-alives",
            Self::Oversized(_) => "oversized reply",
            Self::Redirected(_) => "redirect",
        }
    }
}

fn connection_advice(reason: &str, config: &ProviderConfig) -> String {
    let base_url = config.key_path("baseUrl");
    // A signature is bad where a trusted CA has the name of the real one, but another key.
    if reason.contains("UnknownIssuer") || reason.contains("BadSignature") {
        "No trusted CA signed its certificate. Name the file of your company's CA in \
         SSL_CERT_FILE, or the certificate itself if it signs itself."
            .into()
    } else if reason.contains("not valid for name") || reason.contains("NotValidForName") {
        format!("The host in {base_url} must be in the certificate's subjectAltName.")
    } else if reason.contains("invalid peer certificate") {
        "Check this machine's clock, or have the server's certificate replaced.".into()
    } else if reason.ends_with(PROXY_NOTE) {
        format!("Check the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY, and {base_url}.")
    } else {
        format!("Start the server, or correct {base_url}.")
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::Broken(error.to_string()))
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut root_cause: &dyn Error = &error;
        while let Some(source) = root_cause.source() {
            root_cause = source;
        }
        let reason = root_cause.to_string();
        if error.is_connect() { Self::Unreachable(reason) } else { Self::Broken(reason) }
    }
}
