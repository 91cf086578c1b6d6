//! The limits that make loops end: counts over the last hour, and back-off after failures.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// This limit is for all automations of a session together. A workflow counts as a turn, since its
/// result starts one.
pub const MAX_TURNS_PER_HOUR: usize = 20;
/// After this many failures in a row, an automation is disarmed.
pub const MAX_FAILURES: u32 = 10;
const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// The times at which something happened in the last hour, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LastHour(VecDeque<Timestamp>);

impl LastHour {
    pub fn add(&mut self, now: Timestamp) {
        self.0.retain(|time| now < time_after(*time, HOUR));
        self.0.push_back(now);
    }

    /// Returns how many more `limit` allows now.
    pub fn remaining(&self, limit: usize, now: Timestamp) -> usize {
        let recent = self.0.iter().filter(|time| now < time_after(**time, HOUR));
        limit.saturating_sub(recent.count())
    }

    /// Returns the time before which `limit` allows no more, if it has been reached.
    pub fn full_until(&self, limit: usize) -> Option<Timestamp> {
        let index = self.0.len().checked_sub(limit)?;
        let oldest_that_counts = self.0.get(index)?;
        Some(time_after(*oldest_that_counts, HOUR))
    }
}

/// The wait is a minute after the first failure, and doubles up to an hour.
pub fn back_off(failures: u32) -> SignedDuration {
    let doublings = failures.clamp(1, 7) - 1;
    SignedDuration::from_mins(1 << doublings).min(HOUR)
}

pub fn time_after(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
