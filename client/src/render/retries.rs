//! Words the retries of a request, and keeps a long outage from filling the screen.

use cxagent_protocol::{Event, EventBody};
use jiff::SignedDuration;

use super::format::{duration, parked};

#[derive(Default)]
pub struct Retries {
    /// Whether the last event was a parked retry.
    is_parked: bool,
}

impl Retries {
    /// Takes every event, and returns the line for a retry that is news.
    pub fn observe(&mut self, event: &Event) -> Option<String> {
        let was_parked = std::mem::take(&mut self.is_parked);
        let EventBody::StepRetrying(retry) = &event.body else { return None };
        let Some(parking) = &retry.parked else {
            if retry.delay_ms == 0 {
                return Some(format!("Trying again: {}", retry.reason));
            }
            let delay = duration(SignedDuration::from_millis(retry.delay_ms as i64));
            return Some(format!("Trying again in {delay}: {}", retry.reason));
        };
        self.is_parked = true;
        if was_parked { None } else { Some(format!("Parked, {}", parked(parking, event.time))) }
    }
}
