//! What can go wrong with a request, whether to try again, and what to tell the user.

pub mod fault;
pub mod response;
pub mod retry;
#[cfg(test)]
mod tests;

use std::time::Duration;

use self::retry::Retry;
use crate::config::ProviderConfig;

/// The most characters of a provider's own words that an error repeats.
const MAX_QUOTE_CHARS: usize = 600;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    pub kind: Failure,
    /// The cause and the fix. It holds no key, but the server's words may quote the request.
    pub message: String,
    pub cause: String,
    pub fix: String,
    pub(crate) retry: Retry,
    /// How long the server asked us to wait.
    retry_after: Option<Duration>,
    /// What happened, in fixed words for the daemon's log.
    symptom: &'static str,
    /// The HTTP status, if it showed the failure.
    status: Option<u16>,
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
    /// The request may work later.
    Transient,
}

impl ProviderError {
    /// Makes an error after which the request is not sent again.
    pub fn new(kind: Failure, config: &ProviderConfig, cause: &str, fix: &str) -> Self {
        let cause = cause.trim_end_matches('.');
        let message = format!("Provider \"{}\": {cause}. {fix}", config.name);
        Self {
            kind,
            message: message.trim_end().into(),
            cause: cause.into(),
            fix: fix.into(),
            retry: Retry::Never,
            retry_after: None,
            symptom: "not sent",
            status: None,
        }
    }

    /// The wait before the next attempt, if there is to be one. `jitter` lies between 0 and 1.
    pub(crate) fn delay(&self, retries_made: u32, jitter: f64) -> Option<Duration> {
        self.retry.delay(retries_made, self.retry_after, jitter)
    }

    /// Describes the error for the daemon's log. The server's words are left out, because they may
    /// quote a prompt or a file.
    pub(crate) fn log_summary(&self) -> String {
        match self.status {
            Some(status) => format!("HTTP {status} ({:?})", self.kind),
            None => format!("{} ({:?})", self.symptom, self.kind),
        }
    }
}

/// Makes foreign text short, and safe to print.
pub fn one_line(text: &str) -> String {
    let is_gap = |character: char| character.is_whitespace() || character.is_control();
    let words: Vec<_> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
    let mut line = words.join(" ");
    if let Some((cut, _)) = line.char_indices().nth(MAX_QUOTE_CHARS) {
        line.replace_range(cut.., "…");
    }
    line
}
