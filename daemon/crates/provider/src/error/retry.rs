//! How often and how soon a failed request is sent again.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::HeaderMap;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(8);
/// A server that asks for more than this is reported, not waited for.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);

/// Whether and why a failed request is worth sending again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Never,
    /// Once, with a fresh key from `apiKeyCommand`.
    NewKey,
    /// Once, without the reasoning that the provider refuses.
    WithoutReasoning,
    /// Once, without the images that the model can't take.
    WithoutImages,
    Silent,
    Unreachable,
    /// An internal error of the server, or a reply that broke off.
    ServerError,
    /// A rate limit or an overload, which pauses the whole endpoint.
    Busy,
}

impl Retry {
    /// The wait before the same request is sent again, if it is to be.
    pub fn delay(
        self,
        retries_made: u32,
        retry_after: Option<Duration>,
        jitter: f64,
    ) -> Option<Duration> {
        let allowed = match self {
            Self::Never | Self::NewKey | Self::WithoutReasoning | Self::WithoutImages => 0,
            Self::Silent => 1,
            Self::Unreachable => 2,
            Self::ServerError => 4,
            Self::Busy => 7,
        };
        if retries_made >= allowed {
            return None;
        }
        match retry_after {
            Some(asked) if asked > LONGEST_RETRY_AFTER => None,
            Some(asked) => Some(asked),
            None => {
                let doubled = FIRST_DELAY * 2_u32.pow(retries_made);
                Some(doubled.min(LONGEST_DELAY).mul_f64(1.0 - jitter / 2.0))
            }
        }
    }
}

/// The wait that a response asks for, in milliseconds, in seconds or as a date.
pub fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    if let Some(text) = header(headers, "retry-after-ms")
        && let Ok(milliseconds) = text.parse::<f64>()
        && let Ok(wait) = Duration::try_from_secs_f64(milliseconds / 1000.0)
    {
        return Some(wait);
    }
    let text = header(headers, "retry-after")?;
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = DateTimeParser::new().parse_timestamp(text).ok()?;
    Duration::try_from(date.duration_since(now)).ok()
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let value = headers.get(name)?.to_str().ok()?;
    Some(value.trim())
}
