//! Decides how long a request waits after each failure, and when it gives up. It reads no clock.

use std::time::Duration;

use crate::error::{Outage, ProviderError};
use crate::message::Patience;

const FIRST_DELAY: Duration = Duration::from_millis(500);
/// The longest wait between the few retries that every request gets.
const LONGEST_QUICK_DELAY: Duration = Duration::from_secs(8);
/// A turn notices within this time that an outage is over.
const LONGEST_DELAY: Duration = Duration::from_secs(15);
/// Once the quick retries are used up, a shorter wait than this is not taken at its word.
const SHORTEST_TOLD_DELAY: Duration = Duration::from_secs(1);
/// A wait that is over sooner is a hiccup, and doesn't change the session's status.
const PARK_AFTER: Duration = Duration::from_secs(2);
const RETRIES_BEFORE_FALLBACK: u32 = 2;

/// What is known when an attempt has failed.
#[derive(Clone, Copy)]
pub struct Setback<'a> {
    pub error: &'a ProviderError,
    pub patience: Patience,
    /// Whether the server has ever given a reply, which shows that its address is right.
    pub has_answered: bool,
    pub retries_made: u32,
    /// The time since the first failure.
    pub waited: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Retry(Duration),
    Park {
        delay: Duration,
        time_left: Duration,
    },
    /// The outage is the error's own, unless waiting has shown more about it.
    GiveUp(Option<Outage>),
}

impl Next {
    pub fn delay(self) -> Option<Duration> {
        match self {
            Self::Retry(delay) | Self::Park { delay, .. } => Some(delay),
            Self::GiveUp(_) => None,
        }
    }
}

impl Setback<'_> {
    /// `jitter` lies between 0 and 1.
    pub fn next(self, jitter: f64) -> Next {
        let Self { error, patience, retries_made, waited, .. } = self;
        let time_left = patience.max_wait.saturating_sub(waited);
        let may_wait = !patience.max_wait.is_zero();
        let quick_retries = error.retry.quick_retries();
        let is_quick = retries_made < quick_retries;
        let is_patient = may_wait && self.has_answered && error.may_pass;
        if quick_retries == 0 {
            return Next::GiveUp(error.outage);
        }
        if may_wait && time_left.is_zero() {
            return Next::GiveUp(Some(Outage::Outlasted));
        }
        let told = error.retry_after;
        let is_told_too_long = told.is_some_and(|told| told > time_left.max(LONGEST_QUICK_DELAY));
        if is_told_too_long || !(is_quick || is_patient) {
            return Next::GiveUp(error.outage);
        }

        let longest = if is_quick { LONGEST_QUICK_DELAY } else { LONGEST_DELAY };
        let doubled = FIRST_DELAY.saturating_mul(2_u32.saturating_pow(retries_made));
        let mut own_delay = doubled.min(longest).mul_f64(1.0 - jitter / 2.0);
        if may_wait {
            own_delay = own_delay.min(time_left);
        }
        let delay = match told {
            Some(told) if is_quick || told >= SHORTEST_TOLD_DELAY => told,
            // A server that keeps asking for no wait at all must not be flooded.
            Some(told) => told.max(own_delay),
            None => own_delay,
        };

        if patience.has_fallback {
            if is_quick && retries_made < RETRIES_BEFORE_FALLBACK && delay <= LONGEST_QUICK_DELAY {
                return Next::Retry(delay);
            }
            return Next::GiveUp(if is_patient { Some(Outage::Passing) } else { error.outage });
        }
        let is_long = waited.saturating_add(delay) >= PARK_AFTER;
        if is_long && (is_patient || (may_wait && told.is_some())) {
            Next::Park { delay, time_left }
        } else {
            Next::Retry(delay)
        }
    }
}
