//! What can go wrong with a request, whether to try again, and what to tell the user.

pub mod fault;
pub mod response;
pub mod retry;
#[cfg(test)]
mod tests;
mod told_wait;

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
    /// Set if the provider is down, lacks the model or is out of quota, so that another may serve.
    pub outage: Option<Outage>,
    pub(crate) retry: Retry,
    /// Whether this is a network gap, an overload or a rate limit, which time alone can mend.
    pub(crate) may_pass: bool,
    /// How long the server asked us to wait.
    pub(crate) retry_after: Option<Duration>,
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
    /// The server can't use one of the images.
    BadImage,
    /// The server takes fewer images in a request, or only smaller ones when there are so many.
    TooManyImages,
    /// The model wrote a call that the server could not accept.
    BadCall,
    /// The request may work later.
    Transient,
}

/// What waiting can do about a provider that doesn't serve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outage {
    /// Waiting would not help.
    Lasting,
    /// The request would have waited, if it had had no fallback.
    Passing,
    /// The request has waited as long as it may.
    Outlasted,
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
            outage: None,
            retry: Retry::Never,
            may_pass: false,
            retry_after: None,
            symptom: "not sent",
            status: None,
        }
    }

    /// The same error as the end of a request's retries.
    pub(crate) fn given_up(mut self, outage: Option<Outage>, waited: Duration) -> Self {
        self.outage = outage;
        if outage == Some(Outage::Outlasted) {
            self.message += &format!(
                " The turn has waited {waited:.0?}, which is all that orchestrator.maxWaitSeconds allows."
            );
        }
        self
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
