//! What can go wrong with a request, whether to try again, and what to tell the user.

mod response;
mod retry;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::io;
use std::time::Duration;

pub use self::response::ErrorResponse;
pub use self::retry::Retry;
use crate::config::ProviderConfig;
use crate::secrets::Secrets;

/// The most characters of a provider's own words that an error repeats.
const MAX_QUOTE: usize = 600;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    pub kind: Failure,
    /// The cause and the fix. It holds no secret.
    pub message: String,
    pub cause: String,
    pub fix: String,
    pub(super) retry: Retry,
    /// How long the server asked us to wait.
    pub(super) retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Auth,
    Quota,
    /// The conversation doesn't fit the window.
    Overflow,
    Config,
    /// The same request would fail again.
    Rejected,
    /// It may work later, but the retries have run out.
    Transient,
}

impl ProviderError {
    pub(super) fn new(kind: Failure, config: &ProviderConfig, cause: &str, fix: &str) -> Self {
        let cause = cause.trim_end_matches('.').to_owned();
        let message = format!("Provider \"{}\": {cause}. {fix}", config.name).trim_end().into();
        Self { kind, message, cause, fix: fix.into(), retry: Retry::Never, retry_after: None }
    }
}

/// A failed exchange, before it is judged. It may hold secrets.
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
        Self::Reported(ErrorResponse { body: body.into(), ..ErrorResponse::default() })
    }

    pub fn explain(self, config: &ProviderConfig, url: &str, secrets: &Secrets) -> ProviderError {
        let quote = |words: &str| one_line(&secrets.hide(words));
        let key = |name: &str| format!("providers.{}.{name}", config.name);
        let mut retry_after = None;
        let (kind, retry, cause, fix) = match self {
            Self::Reported(error_response) => {
                retry_after = error_response.retry_after;
                let verdict = error_response.judge(config);
                let cause = match error_response.status {
                    Some(status) => format!("{url} answered {status}: {}", quote(&verdict.words)),
                    None => format!("{url} reported an error: {}", quote(&verdict.words)),
                };
                (verdict.kind, verdict.retry, cause, verdict.fix)
            }
            Self::Unreachable(reason) => (
                Failure::Transient,
                Retry::Unreachable,
                format!("can't connect to {url}: {}", quote(&reason)),
                format!("Start the server, or correct {}.", key("baseUrl")),
            ),
            Self::Broken(reason) => (
                Failure::Transient,
                Retry::Glitch,
                format!("the reply from {url} broke off: {}", quote(&reason)),
                format!("Look in the server's log, and check {}.", key("kind")),
            ),
            Self::Silent(time) => (
                Failure::Transient,
                Retry::Silent,
                format!("{url} sent nothing for {time:?}, so the request timed out"),
                format!("If the model is just slow, raise {}.", key("idleTimeoutMs")),
            ),
            Self::Stalled(time) => (
                Failure::Transient,
                Retry::Silent,
                format!(
                    "{url} sent nothing but keep-alives for {time:?}, so the request timed out"
                ),
                format!("If the model is just slow, raise {}.", key("idleTimeoutMs")),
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
                format!("{url} redirects to {}, and the request was not sent on", quote(&target)),
                format!("If you trust that address, put it in {}.", key("baseUrl")),
            ),
        };
        ProviderError { retry, retry_after, ..ProviderError::new(kind, config, &cause, &fix) }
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
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let root = causes.last().map(ToString::to_string).unwrap_or_default();
        if error.is_connect() { Self::Unreachable(root) } else { Self::Broken(root) }
    }
}

/// Makes foreign text short, and safe to print.
pub fn one_line(text: &str) -> String {
    let is_gap = |character: char| character.is_whitespace() || character.is_control();
    let mut line = text.split(is_gap).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    if let Some((cut, _)) = line.char_indices().nth(MAX_QUOTE) {
        line.replace_range(cut.., "…");
    }
    line
}
