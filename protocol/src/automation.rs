//! Automations: scripts that react to a session's events.

use std::path::PathBuf;

use jiff::Timestamp;
use macro_rules_attribute::apply;
use serde_json::{Map, Value};

use crate::{Settings, Variables};

/// Arms an automation in a session, with an empty state. One that is armed already starts afresh.
#[apply(params)]
pub struct ArmAutomation {
    pub session_id: String,
    pub name: String,
    pub args: Option<Map<String, Value>>,
    /// Settings for the turns and workflows that it starts.
    pub overrides: Option<Settings>,
    /// Replaces the session's environment, which is the first place where secrets are looked up.
    pub env: Option<Variables>,
}

#[apply(shape)]
pub struct ArmedAutomation {
    pub session_id: String,
    pub session_name: Option<String>,
    pub name: String,
    /// With the defaults filled in.
    pub args: Map<String, Value>,
    /// An untrusted value appears as `{"$untrusted": value}`.
    pub state: Map<String, Value>,
    /// What it reacts to, for people.
    pub triggers: Vec<String>,
    #[schemars(with = "String")]
    #[serde(serialize_with = "crate::wire::time")]
    pub armed_at: Timestamp,
    /// When it fires next, if that is known.
    #[schemars(with = "Option<String>")]
    #[serde(serialize_with = "crate::wire::time")]
    pub next_at: Option<Timestamp>,
    /// A cancel has paused it until the session's next prompt.
    pub paused: bool,
    /// How many firings in a row have failed.
    pub failures: u32,
}

/// Disarms automations, and stops a firing that is under way. Their turns and workflows go on.
#[apply(params)]
pub struct DisarmAutomation {
    pub session_id: String,
    /// All of the session's by default.
    pub name: Option<String>,
}

#[apply(shape)]
pub struct Disarmed {
    pub names: Vec<String>,
}

/// Lists the armed automations.
#[apply(params)]
pub struct ListAutomations {
    /// All sessions by default.
    pub session_id: Option<String>,
}

#[apply(shape)]
pub struct ArmedAutomations {
    pub automations: Vec<ArmedAutomation>,
}

/// Reads a session's newest firings, oldest first. The last 100 of each automation are kept.
#[apply(params)]
pub struct ReadAutomationHistory {
    pub session_id: String,
    pub name: Option<String>,
    /// 20 by default.
    pub limit: Option<u32>,
}

#[apply(shape)]
pub struct AutomationHistory {
    pub firings: Vec<Firing>,
}

/// One run of an automation's body.
#[apply(shape)]
pub struct Firing {
    pub name: String,
    #[schemars(with = "String")]
    #[serde(serialize_with = "crate::wire::time")]
    pub time: Timestamp,
    /// `armed`, `idle`, `needs_input`, `schedule` or `workflow_finished`.
    pub trigger: String,
    pub outcome: FiringOutcome,
    /// Why it was not `completed`. A failure names the file and line.
    pub reason: Option<String>,
    /// What it did, in order.
    pub actions: Vec<FiringAction>,
    /// The turn that its message started.
    pub turn_id: Option<String>,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum FiringOutcome {
    #[default]
    Completed,
    Skipped,
    Failed,
    /// A rate limit stopped it.
    Limited,
    /// The session was cancelled, or the automation disarmed, while it ran.
    Cancelled,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[apply(shape)]
pub struct FiringAction {
    /// `message`, `notify`, `http`, `start_workflow`, `log` or `disarm`.
    pub function: String,
    pub text: String,
}

/// Runs an automation against canned events, with no effect on anything. It needs no approval.
#[apply(params)]
pub struct ValidateAutomation {
    pub cwd: PathBuf,
    pub name: String,
    pub args: Option<Map<String, Value>>,
}

#[apply(shape)]
pub struct AutomationValidation {
    /// Whether no firing failed.
    pub valid: bool,
    pub firings: Vec<Firing>,
    /// The slash commands with which a person approves it, if need be, and arms it.
    pub commands: Vec<String>,
}
