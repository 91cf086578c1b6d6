//! The methods on the history of usage.

use macro_rules_attribute::apply;

use crate::{Outcome, Usage};

/// Sums up the usage of all sessions, deleted ones included.
#[apply(params)]
pub struct GetStats {
    /// Calendar days in the daemon's time zone, today included. 7 by default; 0 is all.
    pub days: Option<u32>,
}

#[apply(shape)]
pub struct Stats {
    /// The first day that counts, as `2026-12-25`. Absent when all do.
    pub since: Option<String>,
    pub total: Spend,
    /// The part of the total that sub-agents spent.
    pub sub_agents: Spend,
    /// Oldest first, without the days on which nothing was spent.
    pub days: Vec<NamedSpend>,
    /// By repository, else by folder. Most tokens first, as with `models` and `agentTypes`.
    pub projects: Vec<NamedSpend>,
    pub models: Vec<NamedSpend>,
    /// Top-level agents count as `(main)`.
    pub agent_types: Vec<NamedSpend>,
    /// Most characters first.
    pub tools: Vec<ToolUse>,
    pub turns: Vec<TurnCount>,
    /// Set when some usage could not be recorded since the daemon started.
    pub warning: Option<String>,
    /// The same for people, with bars.
    pub text: String,
}

#[apply(shape)]
#[derive(Copy)]
pub struct Spend {
    pub requests: u64,
    #[serde(flatten)]
    pub usage: Usage,
}

#[apply(shape)]
pub struct NamedSpend {
    pub name: String,
    #[serde(flatten)]
    pub spend: Spend,
}

#[apply(shape)]
pub struct ToolUse {
    pub name: String,
    pub calls: u64,
    /// The calls that failed or were refused.
    pub errors: u64,
    /// In the results that the model got.
    pub characters: u64,
}

/// How many turns of one type of agent ended in one way.
#[apply(shape)]
pub struct TurnCount {
    pub agent_type: String,
    pub outcome: Outcome,
    pub count: u64,
}

/// Deletes the history of usage. Sessions keep their own figures.
#[apply(params)]
pub struct ClearStats {}
