//! Notices a model that goes in circles.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::calls::ParsedCall;

const REPEATING_AT_COUNT: u32 = 3;
const STUCK_AT_COUNT: u32 = 6;

#[derive(Default)]
pub struct RepetitionTracker {
    /// For each call of the last step, how often in a row it has been made with the same result.
    /// The key is a hash of the call and its result.
    counts: HashMap<u64, u32>,
}

pub enum Repetition {
    None,
    /// The model should be told that it repeats itself.
    Repeating,
    /// The turn should end.
    Stuck,
}

impl RepetitionTracker {
    /// Takes in the calls of one step with their results.
    pub fn observe(&mut self, calls: &[ParsedCall], results: &[String]) -> Repetition {
        let previous_counts = std::mem::take(&mut self.counts);
        let mut repeats_previous_step = false;
        for (ParsedCall { call, .. }, result) in calls.iter().zip(results) {
            let mut hasher = DefaultHasher::new();
            (&call.name, &call.arguments, result).hash(&mut hasher);
            let key = hasher.finish();
            let previous_count = previous_counts.get(&key).copied().unwrap_or(0);
            *self.counts.entry(key).or_insert(previous_count) += 1;
            if previous_count > 0 {
                repeats_previous_step = true;
            }
        }
        // The lowest count decides, because a step that also did something new makes progress.
        let count = self.counts.values().copied().min().unwrap_or(0);
        if count >= STUCK_AT_COUNT && repeats_previous_step {
            Repetition::Stuck
        } else if count >= REPEATING_AT_COUNT {
            Repetition::Repeating
        } else {
            Repetition::None
        }
    }
}
