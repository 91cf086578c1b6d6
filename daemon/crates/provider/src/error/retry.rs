//! Whether a failed request is sent again, and the wait that its headers ask for.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::HeaderMap;

/// Whether and why a failed request is worth sending again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Never,
    /// Once, with a renewed key, token or AWS credentials.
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
    /// How often the same request is sent again where no outage is waited for.
    pub fn quick_retries(self) -> u32 {
        match self {
            Self::Never | Self::NewKey | Self::WithoutReasoning | Self::WithoutImages => 0,
            Self::Silent => 1,
            Self::Unreachable => 2,
            Self::ServerError => 4,
            Self::Busy => 7,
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
