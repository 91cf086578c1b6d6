//! Notices a model that goes in circles.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::calls::ParsedCall;

const REPEATING_AT_COUNT: usize = 3;
const STUCK_AT_COUNT: usize = 6;
const MAX_CYCLE_STEPS: usize = 32;

#[derive(Default)]
pub struct RepetitionTracker {
    /// For each call of the last step, how often in a row it has been made with the same result.
    /// The key is a hash of the call and its result.
    counts: HashMap<u64, usize>,
    /// The hashes of the latest steps, the newest first.
    steps: VecDeque<u64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Repetition {
    None,
    /// The model should be told that it repeats itself.
    Repeating,
    /// The turn should end.
    Stuck,
}

impl RepetitionTracker {
    /// Takes in the calls of one step with the gists of their results. A result without one is
    /// progress, which no circle has.
    pub fn observe(&mut self, calls: &[ParsedCall], gists: &[Option<String>]) -> Repetition {
        let mut keys = Vec::new();
        for (ParsedCall { call, .. }, gist) in calls.iter().zip(gists) {
            let Some(gist) = gist else {
                *self = Self::default();
                return Repetition::None;
            };
            keys.push(hash((&call.name, &call.arguments, gist)));
        }
        keys.sort_unstable();
        self.count_calls(&keys).max(self.count_laps(hash(&keys)))
    }

    /// Notices calls that are made in every step.
    fn count_calls(&mut self, keys: &[u64]) -> Repetition {
        let previous_counts = std::mem::take(&mut self.counts);
        let mut repeats_previous_step = false;
        for key in keys {
            let previous_count = previous_counts.get(key).copied().unwrap_or(0);
            *self.counts.entry(*key).or_insert(previous_count) += 1;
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

    /// Notices a cycle of several steps, at the end of each of its laps.
    fn count_laps(&mut self, step: u64) -> Repetition {
        self.steps.push_front(step);
        self.steps.truncate(MAX_CYCLE_STEPS * STUCK_AT_COUNT);
        for length in 2..=MAX_CYCLE_STEPS {
            let pairs = self.steps.iter().zip(self.steps.iter().skip(length));
            let repeated = pairs.take_while(|(step, earlier)| step == earlier).count();
            let laps = 1 + repeated / length;
            if laps >= STUCK_AT_COUNT {
                return Repetition::Stuck;
            }
            if laps >= REPEATING_AT_COUNT && repeated.is_multiple_of(length) {
                return Repetition::Repeating;
            }
        }
        Repetition::None
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
