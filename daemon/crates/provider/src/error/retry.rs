//! How often and how soon a failed request is sent again.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

use super::ProviderError;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(8);
/// A server that asks for more than this is reported, not waited for.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Never,
    /// Once, with a fresh key from `apiKeyCommand`.
    NewKey,
    /// Once, without the reasoning that the provider no longer accepts.
    WithoutReasoning,
    /// Once, without the images that the model can't take.
    WithoutImages,
    Silent,
    Unreachable,
    Glitch,
    /// A rate limit or an overload, which pauses the whole endpoint.
    Busy,
}

impl ProviderError {
    /// The wait before the next attempt, if there is to be one. `jitter` lies between 0 and 1.
    pub(crate) fn delay(&self, retries_made: u32, jitter: f64) -> Option<Duration> {
        let allowed = match self.retry {
            Retry::Never | Retry::NewKey | Retry::WithoutReasoning | Retry::WithoutImages => 0,
            Retry::Silent => 1,
            Retry::Unreachable => 2,
            Retry::Glitch => 4,
            Retry::Busy => 7,
        };
        if retries_made >= allowed {
            return None;
        }
        match self.retry_after {
            Some(asked) => (asked <= LONGEST_RETRY_AFTER).then_some(asked),
            None => {
                let doubled = (FIRST_DELAY * (1 << retries_made)).min(LONGEST_DELAY);
                Some(doubled.mul_f64(1.0 - jitter / 2.0))
            }
        }
    }
}

/// The wait that a response asks for.
pub(super) fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name: &str, per_second: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
    };
    let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(now).ok();
    number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(date)
}
