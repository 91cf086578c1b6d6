//! What a server's refusals have taught about a model. It is kept on disk, so that it outlasts the daemon.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cxagent_os::write_private;
use cxagent_protocol::Effort;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::config::ReasoningSetting;
use crate::facts::ModelFacts;
use crate::thinking::{Efforts, Thinking};

/// Services gain features, so a refusal is put to the test again after this long.
const LIFETIME: Duration = Duration::from_hours(30 * 24);

const ABOUT_REASONING: [&str; 3] = ["thinking", "reasoning", "effort"];
/// These are about the reasoning of earlier replies, which no setting changes.
const ABOUT_HISTORY: [&str; 4] = ["reasoning_content", "encrypted", "signature", "messages."];
/// With these words a server refuses a field, whatever its value.
const FIELD_REFUSED: [&str; 9] = [
    "does not support thinking",
    "does not support parameter",
    "extra inputs",
    "not enabled for",
    "unknown field",
    "unknown name",
    "unknown parameter",
    "unrecognized",
    "unsupported parameter",
];
const VALUE_REFUSED: [&str; 9] = [
    "can't be disabled",
    "cannot be disabled",
    "input should be",
    "invalid",
    "mandatory",
    "must be one of",
    "not support",
    "unexpected",
    "unsupported",
];

/// Something that a server does not take. This type is stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Lesson {
    /// No field about reasoning is taken.
    NoReasoning,
    NoEfforts,
    NoEffort(Effort),
    NoOff,
    /// Claude stops thinking with `between_tools` rather than `disabled`.
    OffIsBetweenTools,
    NoOn,
    NoBudget,
    NoStreamedArguments,
    NoEncryptedReasoning,
    HighestCap(u64),
    Window(u64),
}

impl Lesson {
    /// What a refusal may teach about a request that had this reasoning setting.
    pub fn of_refusal(message: &str, sent: Option<&ReasoningSetting>) -> Option<Self> {
        let message = message.to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        if mentions(&["eager_input_streaming"]) {
            return Some(Self::NoStreamedArguments);
        }
        if mentions(&["encrypted content is not supported"]) {
            return Some(Self::NoEncryptedReasoning);
        }
        if mentions(&["max_tokens", "max_completion_tokens", "max_output_tokens"])
            && let Some(cap) = number_after(&message, &[" > ", "at most ", "or equal to "])
        {
            return Some(Self::HighestCap(cap));
        }
        let is_refused = mentions(&FIELD_REFUSED) || mentions(&VALUE_REFUSED);
        if !is_refused || !mentions(&ABOUT_REASONING) || mentions(&ABOUT_HISTORY) {
            return None;
        }
        let names = |word: &str| message.split(|c: char| !c.is_alphabetic()).any(|w| w == word);
        Some(match sent? {
            ReasoningSetting::Effort(_) if mentions(&["output_config: ", "effort parameter"]) => {
                Self::NoEfforts
            }
            _ if mentions(&FIELD_REFUSED) => Self::NoReasoning,
            ReasoningSetting::Off if mentions(&["disabled"]) && mentions(&["between_tools"]) => {
                Self::OffIsBetweenTools
            }
            ReasoningSetting::Off => Self::NoOff,
            ReasoningSetting::On => Self::NoOn,
            ReasoningSetting::Budget(_) => Self::NoBudget,
            ReasoningSetting::Effort(_) if mentions(&["type.enabled"]) => Self::NoBudget,
            ReasoningSetting::Effort(_) if names("adaptive") => Self::NoOn,
            ReasoningSetting::Effort(word) if names(word) || mentions(&["one of", "should be"]) => {
                Self::NoEffort(word.parse().ok()?)
            }
            ReasoningSetting::Effort(_) => Self::NoEfforts,
        })
    }

    /// The window that the message of an overflow names.
    pub fn of_overflow(message: &str) -> Option<Self> {
        let before = ["maximum context length is ", "maximum prompt length is ", " tokens > "];
        number_after(&message.to_lowercase(), &before).map(Self::Window)
    }
}

/// Corrects the facts by the lessons. A learnt window is left to the caller, who knows its rank.
pub fn apply(lessons: &[Lesson], facts: &mut ModelFacts) {
    let thinking = &mut facts.thinking;
    // A model that reasons takes either a budget or none, so the refusal of one speaks for the other.
    if lessons.contains(&Lesson::NoOn) || lessons.contains(&Lesson::NoBudget) {
        thinking.takes_on = !lessons.contains(&Lesson::NoOn);
        thinking.takes_budget = !lessons.contains(&Lesson::NoBudget);
    }
    for lesson in lessons {
        match *lesson {
            Lesson::NoEfforts => thinking.efforts = Efforts::NONE,
            Lesson::NoEffort(effort) => thinking.efforts = thinking.efforts.with(effort, false),
            Lesson::NoOff => {
                thinking.can_stop = false;
                thinking.stops_between_tools = false;
            }
            Lesson::OffIsBetweenTools => thinking.stops_between_tools = true,
            Lesson::NoStreamedArguments => facts.streams_arguments = false,
            Lesson::NoEncryptedReasoning => facts.encrypts_reasoning = false,
            Lesson::HighestCap(cap) => {
                facts.highest_cap = Some(facts.highest_cap.unwrap_or(cap).min(cap));
                facts.max_output = facts.highest_cap;
            }
            Lesson::NoReasoning | Lesson::NoOn | Lesson::NoBudget | Lesson::Window(_) => {}
        }
    }
    if lessons.contains(&Lesson::NoReasoning) {
        *thinking = Thinking::NEVER;
    }
}

/// The first count of tokens that follows one of the phrases.
fn number_after(message: &str, phrases: &[&str]) -> Option<u64> {
    phrases.iter().find_map(|phrase| {
        let (_, rest) = message.split_once(phrase)?;
        let rest = rest.trim_start_matches('`').replace(',', "");
        let digits = rest.split(|character: char| !character.is_ascii_digit()).next()?;
        digits.parse::<u64>().ok().filter(|tokens| *tokens >= 1024)
    })
}

/// The lessons about one model at one server.
pub struct Lessons {
    path: PathBuf,
    known: Mutex<Vec<Lesson>>,
}

impl Lessons {
    /// `subject` names the server, the wire format and the model.
    pub fn load(state_dir: &Path, subject: &str) -> Self {
        let digest = Sha256::digest(subject);
        let name: String = digest[..12].iter().map(|byte| format!("{byte:02x}")).collect();
        let path = state_dir.join("lessons").join(format!("{name}.json"));
        Self { known: Mutex::new(read(&path).unwrap_or_default()), path }
    }

    pub fn all(&self) -> Vec<Lesson> {
        self.known.lock().clone()
    }

    pub fn window(&self) -> Option<u64> {
        let window = |lesson: &Lesson| match lesson {
            Lesson::Window(tokens) => Some(*tokens),
            _ => None,
        };
        self.known.lock().iter().filter_map(window).min()
    }

    pub fn learn(&self, lessons: &[Lesson]) {
        let mut known = self.known.lock();
        if lessons.iter().all(|lesson| known.contains(lesson)) {
            return;
        }
        // Another instance of the same model may have written the file since it was read.
        for lesson in read(&self.path).iter().flatten().chain(lessons) {
            if !known.contains(lesson) {
                known.push(*lesson);
            }
        }
        if let Err(error) = write(&self.path, &known) {
            tracing::warn!("cannot write {}: {error}", self.path.display());
        }
    }
}

/// A file that is missing, old or unreadable costs only one more refusal.
fn read(path: &Path) -> Option<Vec<Lesson>> {
    let age = path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
    if age > LIFETIME {
        return None;
    }
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn write(path: &Path, lessons: &[Lesson]) -> io::Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    write_private(path, &serde_json::to_vec(lessons)?)
}

#[cfg(test)]
mod tests {
    use super::Lesson::*;
    use super::ReasoningSetting::{Budget, Off, On};
    use super::*;

    #[test]
    fn a_refusal_teaches_only_what_it_is_about() {
        let xhigh = || ReasoningSetting::Effort("xhigh".into());
        for (message, sent, expected) in [
            ("adaptive thinking is not supported on this model", On, Some(NoOn)),
            ("adaptive thinking is not supported on this model", xhigh(), Some(NoOn)),
            ("\"thinking.type.enabled\" is not supported", Budget(2000), Some(NoBudget)),
            ("\"thinking.type.disabled\" is not supported", Off, Some(NoOff)),
            ("Reasoning is mandatory for this endpoint", Off, Some(NoOff)),
            ("This model does not support the effort parameter", xhigh(), Some(NoEfforts)),
            ("reasoning.effort: 'xhigh' is not supported", xhigh(), Some(NoEffort(Effort::Xhigh))),
            ("Unsupported parameter: 'reasoning_effort'", xhigh(), Some(NoReasoning)),
            ("\"m\" does not support thinking", On, Some(NoReasoning)),
            ("max_tokens: 128000 > 64000, which is the maximum", On, Some(HighestCap(64_000))),
            ("property 'reasoning_content' is unsupported", On, None),
            ("Invalid `signature` in `thinking` block", On, None),
            ("temperature is not supported", On, None),
        ] {
            assert_eq!(Lesson::of_refusal(message, Some(&sent)), expected, "{message}");
        }
        assert_eq!(Lesson::of_refusal("thinking is not supported", None), None);
    }

    #[test]
    fn an_overflow_may_name_the_window() {
        for (message, expected) in [
            ("prompt is too long: 210000 tokens > 200000 maximum", Some(Window(200_000))),
            ("This model's maximum context length is 131,072 tokens", Some(Window(131_072))),
            ("exceeds the context window", None),
        ] {
            assert_eq!(Lesson::of_overflow(message), expected, "{message}");
        }
    }
}
