//! What makes loops end: counts over the last hour, and back-off.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// For all automations of a session together. A workflow counts as one, since its result is.
pub const TURNS_PER_HOUR: usize = 20;
/// In a row. The automation is then disarmed.
pub const MAX_FAILURES: u32 = 10;
const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// When something happened in the last hour, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LastHour(VecDeque<Timestamp>);

impl LastHour {
    pub fn add(&mut self, now: Timestamp) {
        self.0.retain(|time| now < later(*time, HOUR));
        self.0.push_back(now);
    }

    /// How many more `limit` allows now.
    pub fn left(&self, limit: usize, now: Timestamp) -> usize {
        limit.saturating_sub(self.0.iter().filter(|time| now < later(**time, HOUR)).count())
    }

    /// The time before which `limit` allows no more.
    pub fn full_until(&self, limit: usize) -> Option<Timestamp> {
        self.0.get(self.0.len().checked_sub(limit)?).map(|time| later(*time, HOUR))
    }
}

/// A minute after the first failure, doubling up to an hour.
pub fn back_off(failures: u32) -> SignedDuration {
    SignedDuration::from_mins(1 << (failures.clamp(1, 7) - 1)).min(HOUR)
}

pub fn later(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
