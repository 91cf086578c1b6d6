//! The forms of reasoning that a model takes, and the nearest of them to what was asked for.

use cxagent_protocol::Effort;

use crate::config::ReasoningSetting;

/// The efforts from the lowest, each with the budget in tokens that stands for it.
const LEVELS: [(Effort, u64); 6] = [
    (Effort::Minimal, 1_024),
    (Effort::Low, 4_096),
    (Effort::Medium, 12_000),
    (Effort::High, 24_000),
    (Effort::Xhigh, 32_000),
    (Effort::Max, 48_000),
];

/// A set of efforts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Efforts([bool; LEVELS.len()]);

impl Efforts {
    pub const NONE: Self = Self([false; LEVELS.len()]);
    /// Low, medium and high, which nearly every model with efforts takes.
    pub const USUAL: Self = Self([false, true, true, true, false, false]);

    /// Words that are no effort are passed over.
    pub fn named<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        let efforts = words.into_iter().filter_map(|word| word.parse::<Effort>().ok());
        efforts.fold(Self::NONE, |all, effort| all.with(effort, true))
    }

    pub fn with(mut self, effort: Effort, is_taken: bool) -> Self {
        if let Some(level) = level_of(effort) {
            self.0[level] = is_taken;
        }
        self
    }

    /// Of two that are equally near, this gives the higher.
    pub fn nearest(self, wanted: Effort) -> Option<Effort> {
        let wanted = level_of(wanted)?;
        let taken = (0..LEVELS.len()).rev().filter(|level| self.0[*level]);
        taken.min_by_key(|level| level.abs_diff(wanted)).map(|level| LEVELS[level].0)
    }

    pub fn list(self) -> impl Iterator<Item = Effort> {
        LEVELS.into_iter().zip(self.0).filter(|(_, is_taken)| *is_taken).map(|(level, _)| level.0)
    }
}

/// The forms of reasoning that a model takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thinking {
    pub efforts: Efforts,
    pub can_stop: bool,
    /// It can be told to think as much as it likes. Claude calls this adaptive.
    pub takes_on: bool,
    pub takes_budget: bool,
    /// Claude's Messages API turns it off with `between_tools` rather than `disabled`.
    pub stops_between_tools: bool,
    /// Claude thinks unasked, and hides what it says between calls unless a summary is asked for.
    pub is_on_by_default: bool,
    /// On Chat Completions, the field `thinking` turns it on and off.
    pub has_chat_switch: bool,
}

impl Thinking {
    pub const NEVER: Self = Self {
        efforts: Efforts::NONE,
        can_stop: false,
        takes_on: false,
        takes_budget: false,
        stops_between_tools: false,
        is_on_by_default: false,
        has_chat_switch: false,
    };

    /// A model of which nothing is known is sent what was asked for.
    pub const ANY: Self = Self {
        efforts: Efforts([true; LEVELS.len()]),
        can_stop: true,
        takes_on: true,
        takes_budget: true,
        ..Self::NEVER
    };

    /// How a Claude model reasons, going by the family and the version in its plain name.
    pub fn of_claude(name: &str) -> Option<Self> {
        let (_, name) = name.split_once("claude-")?;
        let mut numbers = name.split('-').filter_map(|part| part.parse::<u8>().ok());
        let version = (numbers.next()?, numbers.next().unwrap_or(0));
        let is = |family: &str| name.contains(family);
        if version < (3, 7) {
            return Some(Self::NEVER);
        }
        let efforts = if version >= (4, 6) {
            Efforts::USUAL.with(Effort::Max, true).with(Effort::Xhigh, version >= (4, 7))
        } else if is("opus") && version == (4, 5) {
            Efforts::USUAL
        } else {
            Efforts::NONE
        };
        Some(Self {
            efforts,
            can_stop: is("haiku") || (version < (5, 5) && (is("opus") || is("sonnet"))),
            takes_on: version >= (4, 6),
            takes_budget: version <= (4, 6),
            stops_between_tools: is("sonnet") && version >= (5, 5),
            is_on_by_default: version >= (5, 0),
            has_chat_switch: false,
        })
    }

    /// The nearest setting that the model takes. With `None`, nothing is to be sent.
    pub fn fit(self, wanted: Option<&ReasoningSetting>) -> Option<ReasoningSetting> {
        use ReasoningSetting::{Budget, Off, On};
        let level = |effort| {
            let nearest = self.efforts.nearest(effort)?;
            Some(ReasoningSetting::Effort(nearest.to_string()))
        };
        let budget = |tokens| self.takes_budget.then_some(Budget(tokens));
        let on = self.takes_on.then_some(On);
        let effort = match wanted {
            None => return on.filter(|_| self.is_on_by_default),
            Some(On) => {
                let usual = Effort::Medium;
                return on.or(budget(budget_for(usual))).or(level(usual));
            }
            Some(Budget(tokens)) => return budget(*tokens).or(level(effort_for(*tokens))).or(on),
            Some(Off) => Effort::None,
            Some(ReasoningSetting::Effort(word)) => word.parse().ok()?,
        };
        match effort {
            Effort::None if self.can_stop || self.stops_between_tools => Some(Off),
            Effort::None => level(Effort::Minimal).or(budget(budget_for(Effort::Minimal))),
            _ => level(effort).or(budget(budget_for(effort))).or(on),
        }
    }

    /// The efforts that make a difference to this model, from the lowest.
    pub fn choices(self) -> Vec<Effort> {
        let is_by_budget = self.efforts == Efforts::NONE && self.takes_budget;
        let efforts = if is_by_budget { Self::ANY.efforts } else { self.efforts };
        let off = (self.can_stop || self.stops_between_tools).then_some(Effort::None);
        off.into_iter().chain(efforts.list()).collect()
    }
}

/// The budget in tokens that stands for an effort.
pub fn budget_for(effort: Effort) -> u64 {
    LEVELS[level_of(effort).unwrap_or_default()].1
}

/// The effort that stands for a budget, for a field that every service with efforts takes.
pub fn usual_effort_for(tokens: u64) -> Effort {
    Efforts::USUAL.nearest(effort_for(tokens)).unwrap_or(Effort::Medium)
}

fn effort_for(tokens: u64) -> Effort {
    let nearest = LEVELS.into_iter().min_by_key(|(_, budget)| budget.abs_diff(tokens));
    nearest.map_or(Effort::Medium, |(effort, _)| effort)
}

fn level_of(effort: Effort) -> Option<usize> {
    LEVELS.iter().position(|(level, _)| *level == effort)
}

#[cfg(test)]
mod tests {
    use super::ReasoningSetting::{Budget, Off, On};
    use super::*;

    fn effort(word: &str) -> ReasoningSetting {
        ReasoningSetting::Effort(word.into())
    }

    #[test]
    fn each_claude_gets_a_form_that_it_takes() {
        for (model, wanted, expected) in [
            ("claude-3-5-haiku-20241022", Some(On), None),
            ("claude-3-7-sonnet", Some(effort("low")), Some(Budget(4096))),
            ("claude-sonnet-4-20250514", Some(On), Some(Budget(12_000))),
            ("claude-haiku-4-5", Some(On), Some(Budget(12_000))),
            ("claude-haiku-4-5", None, None),
            ("claude-opus-4-5", Some(effort("max")), Some(effort("high"))),
            ("claude-sonnet-4-6", Some(effort("xhigh")), Some(effort("max"))),
            ("claude-sonnet-4-6", Some(Budget(9000)), Some(Budget(9000))),
            ("claude-opus-4-7", Some(Budget(9000)), Some(effort("medium"))),
            ("claude-opus-4-7", Some(effort("minimal")), Some(effort("low"))),
            ("claude-opus-5", Some(effort("none")), Some(Off)),
            ("claude-sonnet-5-5", Some(Off), Some(Off)),
            ("claude-sonnet-5-5", None, Some(On)),
            ("claude-opus-5-5", Some(Off), Some(effort("low"))),
            ("claude-fable-5", Some(Off), Some(effort("low"))),
        ] {
            let thinking = Thinking::of_claude(model).unwrap();
            assert_eq!(thinking.fit(wanted.as_ref()), expected, "{wanted:?} on {model}");
        }
    }

    #[test]
    fn no_model_is_sent_a_form_that_it_lacks() {
        let words = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
        let settings = [words.map(effort).to_vec(), vec![On, Off, Budget(1), Budget(99_999)]];
        for bits in 0..1 << 9 {
            let has = |bit: usize| bits & (1 << bit) != 0;
            let thinking = Thinking {
                efforts: Efforts(std::array::from_fn(has)),
                can_stop: has(6),
                takes_on: has(7),
                takes_budget: has(8),
                ..Thinking::NEVER
            };
            for wanted in settings.iter().flatten() {
                let is_taken = match thinking.fit(Some(wanted)) {
                    None => true,
                    Some(Off) => thinking.can_stop,
                    Some(On) => thinking.takes_on,
                    Some(Budget(_)) => thinking.takes_budget,
                    Some(sent) => {
                        thinking.efforts.list().any(|taken| sent == effort(&taken.to_string()))
                    }
                };
                assert!(is_taken, "{wanted:?} on {thinking:?}");
            }
        }
    }
}
