//! Runs of workflows: their methods and their events.

use std::path::PathBuf;

use jiff::Timestamp;
use macro_rules_attribute::apply;
use serde_json::Value;

use crate::{Outcome, Settings, Variables};

/// Compiles a workflow, and runs it once against canned agents. It has no effect and needs no approval.
#[apply(params)]
pub struct ValidateWorkflow {
    pub cwd: PathBuf,
    pub name: String,
    /// An empty object by default.
    pub args: Option<Value>,
}

/// What a workflow did with canned agents.
#[apply(shape)]
pub struct WorkflowTrial {
    /// How many agents it started.
    pub agents: u32,
    pub phases: Vec<String>,
    pub result: Value,
}

/// Starts a workflow in a session. It returns as soon as the run is stored.
#[apply(params)]
pub struct StartWorkflow {
    pub session_id: String,
    pub name: String,
    /// An empty object by default.
    pub args: Option<Value>,
    /// Settings for this run, and for the turn that gets its result.
    pub overrides: Option<Settings>,
    /// Holds for this run, and becomes the session's if that has none.
    pub env: Option<Variables>,
    /// Whether the session is prompted with the result or the failure; true by default.
    pub hand_over: Option<bool>,
}

/// Lists a session's runs, oldest first, without their results.
#[apply(params)]
pub struct ListWorkflowRuns {
    pub session_id: String,
}

#[apply(shape)]
pub struct WorkflowRuns {
    pub runs: Vec<WorkflowRun>,
}

/// Describes a run, with its agents.
#[apply(params)]
pub struct GetWorkflowRun {
    pub session_id: String,
    /// The newest run by default, here and in the other methods on a run.
    pub run_id: Option<String>,
}

#[apply(shape)]
pub struct WorkflowReport {
    pub run: WorkflowRun,
    pub args: Value,
    pub agents: Vec<WorkflowAgent>,
    /// The last 20 texts that it logged.
    pub log: Vec<String>,
    /// Where its scratch files go.
    pub folder: PathBuf,
}

/// Waits, without a time limit, until a run is not running.
#[apply(params)]
pub struct WaitForWorkflow {
    pub session_id: String,
    pub run_id: Option<String>,
}

/// Stops a run and its agents, and returns once they have ended.
#[apply(params)]
pub struct StopWorkflow {
    pub session_id: String,
    pub run_id: Option<String>,
}

/// Takes up a stopped, failed or interrupted run, with the script as it is now.
#[apply(params)]
pub struct ResumeWorkflow {
    pub session_id: String,
    pub run_id: Option<String>,
    /// They go on top of those that the run has.
    pub overrides: Option<Settings>,
    pub env: Option<Variables>,
}

/// One run of a workflow.
#[apply(shape)]
pub struct WorkflowRun {
    pub id: String,
    /// The workflow's name.
    pub name: String,
    pub status: WorkflowStatus,
    pub phase: Option<String>,
    pub agents_started: u32,
    pub agents_ended: u32,
    /// Input plus output, of the agents that have ended.
    pub tokens: u64,
    /// How many calls were refused because nobody could be asked.
    pub denial_count: u32,
    pub result: Option<Value>,
    /// Why it failed or was interrupted.
    pub error: Option<String>,
    /// The turn that was given the result or the failure.
    pub turn_id: Option<String>,
    #[schemars(with = "String")]
    #[serde(serialize_with = "crate::wire::time")]
    pub started_at: Timestamp,
    #[schemars(with = "Option<String>")]
    #[serde(serialize_with = "crate::wire::time")]
    pub ended_at: Option<Timestamp>,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum WorkflowStatus {
    #[default]
    Running,
    Completed,
    Failed,
    Stopped,
    /// The daemon was stopped, or could not take the run up after a crash.
    Interrupted,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// A run has started, was taken up, or has ended.
#[apply(shape)]
pub struct WorkflowUpdated {
    pub run: WorkflowRun,
}

/// A workflow has called `phase` or `log`.
#[apply(shape)]
pub struct WorkflowProgress {
    pub run_id: String,
    pub phase: Option<String>,
    pub text: Option<String>,
}

/// An agent of a workflow has started, or with an `outcome` has ended.
#[apply(shape)]
pub struct WorkflowAgent {
    pub run_id: String,
    /// Counts a run's agents from 1. An agent that is started again keeps its number.
    pub number: u32,
    pub label: String,
    /// The sub-agent's session. Its `turn.ended` is the journal's record of the result.
    pub child_id: String,
    /// Stands for what the script asked of it.
    pub digest: String,
    pub outcome: Option<Outcome>,
    pub tokens: u64,
    /// Its calls that were refused because nobody could be asked.
    pub denials: Vec<String>,
}
