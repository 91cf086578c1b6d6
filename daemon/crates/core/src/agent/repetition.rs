//! Notices a model that goes in circles.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::calls::ParsedCall;

const NUDGE_AT: u32 = 3;
const STUCK_AT: u32 = 6;

pub enum Trend {
    Moving,
    Repeating,
    Stuck,
}

/// For each call of the last step, how often in a row it has been made with the same result.
#[derive(Default)]
pub struct Repetition(HashMap<u64, u32>);

impl Repetition {
    pub fn observe(&mut self, calls: &[ParsedCall], results: &[String]) -> Trend {
        let before = std::mem::take(&mut self.0);
        let mut was_most = 0;
        for (ParsedCall { call, .. }, result) in calls.iter().zip(results) {
            let mut hasher = DefaultHasher::new();
            (&call.name, &call.arguments, result).hash(&mut hasher);
            let earlier = before.get(&hasher.finish()).copied().unwrap_or(0);
            *self.0.entry(hasher.finish()).or_insert(earlier) += 1;
            was_most = was_most.max(earlier);
        }
        // A step that also did something new is not part of a circle.
        match self.0.values().copied().min().unwrap_or(0) {
            STUCK_AT.. if was_most > 0 => Trend::Stuck,
            NUDGE_AT.. => Trend::Repeating,
            _ => Trend::Moving,
        }
    }
}
