//! The time as the log records it.

use jiff::Timestamp;

/// The current time, cut to the millisecond as events carry it.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}
