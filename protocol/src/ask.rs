//! Asks: permission requests, questions and plans, and who settles them.

use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde_json::{Map, Value};

/// A permission request, a question or a plan that waits for a person.
#[apply(shape)]
pub struct Ask {
    pub ask_id: String,
    pub kind: AskKind,
    pub summary: String,
    pub call_id: Option<String>,
    pub child_id: Option<String>,
    pub tool: Option<String>,
    pub arguments: Option<Map<String, Value>>,
    /// Real paths: links and `..` are resolved.
    pub paths: Option<Vec<PathBuf>>,
    /// Why the gate asks.
    pub reason: Option<String>,
    /// What `always` would store. Without it, `always` allows once.
    pub rule: Option<String>,
    pub diff: Option<String>,
    pub questions: Option<Vec<Question>>,
    /// The whole plan, in Markdown.
    pub plan: Option<String>,
    /// The edit modes to which the approval of a plan can change.
    pub edit_modes: Option<Vec<String>>,
    /// The plugin that makes the call. No `tool.started` or `tool.finished` then has its `callId`.
    pub plugin: Option<String>,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum AskKind {
    #[default]
    Permission,
    Question,
    Plan,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[apply(shape)]
pub struct Question {
    pub question: String,
    #[serde(default)]
    pub options: Vec<QuestionOption>,
    pub multiple: Option<bool>,
}

#[apply(shape)]
pub struct QuestionOption {
    pub label: String,
    pub description: Option<String>,
}

#[apply(shape)]
pub struct AskClosed {
    pub ask_id: String,
    pub decision: Resolution,
    /// The name that the answering client gave in `initialize`, else `client`; `daemon`; or `rule`.
    pub by: String,
    /// The label that this client gave, which tells it from others of its name.
    pub by_label: Option<String>,
    pub reason: Option<String>,
    pub answers: Option<Vec<Vec<String>>>,
    /// What `always` stores, if the answer changed the ask's `rule`.
    pub rule: Option<String>,
    /// The edit mode that was chosen along with a plan.
    pub edits: Option<String>,
    /// The answer has replaced the content that the edit writes.
    pub amended: Option<bool>,
}

impl AskClosed {
    /// Names who answered, such as `cxagent (pts/3)`.
    pub fn answerer(&self) -> String {
        match &self.by_label {
            Some(label) => format!("{} ({label})", self.by),
            None => self.by.clone(),
        }
    }

    /// Gives the plan of this ask, if this is its approval.
    pub fn approved_plan<'a>(&self, ask: &'a Ask) -> Option<&'a str> {
        let approves = self.ask_id == ask.ask_id && self.decision == Resolution::Allow;
        if approves { ask.plan.as_deref() } else { None }
    }
}

/// How an ask ended.
#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Resolution {
    Allow,
    Always,
    Deny,
    Answered,
    #[default]
    Withdrawn,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Approver {
    /// The call needs no approval in this folder and mode.
    #[default]
    Boundary,
    Rule,
    Classifier,
    Person,
    /// The setting `onAsk`.
    Policy,
    /// The edit mode `contained`, in which the sandbox takes the place of an approval.
    Sandbox,
    /// A hook of the config's or of a plugin's.
    Hook,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// Who or what kept a call from running.
#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Refuser {
    /// A deny rule, or a limit that works like one, such as plan mode.
    #[default]
    Rule,
    Classifier,
    Person,
    /// The call needed a person, and by the setting `onAsk` nobody could be asked.
    Policy,
    Hook,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}
