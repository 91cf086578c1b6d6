//! What the daemon says about a session.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use macro_rules_attribute::apply;

use crate::ask::Ask;
use crate::changes::ChangeCount;
use crate::merge::Merged;
use crate::outcome::Outcome;
use crate::settings::Settings;
use crate::shape::{ContextUse, Labels, Parked, SessionKind, Status, Todo, Usage};
use crate::until::LastCheck;
use crate::workflow::WorkflowRun;

/// One conversation, bound to a folder.
#[apply(shape)]
pub struct Session {
    pub id: String,
    pub name: Option<String>,
    /// The start of the first prompt, unless a client has set it.
    pub title: String,
    #[serde(default)]
    pub labels: Labels,
    pub cwd: PathBuf,
    pub worktree: Option<Worktree>,
    /// The git branch that `cwd` is on. Only `session/get` gives it.
    pub branch: Option<String>,
    pub status: Status,
    /// Set while the running turn waits for its provider.
    pub parked: Option<Parked>,
    /// The start of the summary of the running turn's newest call or check.
    pub activity: Option<String>,
    /// How the last turn that ran has ended.
    pub last_outcome: Option<Outcome>,
    /// Why an interrupted turn did not go on by itself, and what to do. The next turn clears it.
    pub needs: Option<String>,
    /// Absent means `interactive`.
    pub kind: Option<SessionKind>,
    /// Only in the reply to `session/create`. It is false if the name gave an existing session.
    pub created: Option<bool>,
    /// Set for a sub-agent.
    pub parent_id: Option<String>,
    /// The type of a sub-agent.
    pub agent_type: Option<String>,
    /// Whether the folder counts as trusted, by a stored decision or by the `trust` setting.
    pub trusted: bool,
    #[serde(flatten, deserialize_with = "crate::settings::lenient")]
    pub settings: Settings,
    /// The `seq` of the newest event.
    pub head: u64,
    /// The running turn.
    pub turn_id: Option<String>,
    /// The settings that hold for the running turn only.
    #[serde(default, deserialize_with = "crate::settings::lenient_option")]
    pub overrides: Option<Settings>,
    pub context: ContextUse,
    /// Sub-agents included.
    pub usage: Usage,
    /// The same for each provider instance.
    pub usage_by_provider: BTreeMap<String, Usage>,
    /// The asks that are open.
    pub asks: Vec<Ask>,
    pub queue: Vec<QueuedPrompt>,
    pub todos: Vec<Todo>,
    /// The skills in force.
    pub skills: Vec<String>,
    /// The check of every turn whose prompt names none.
    pub until: Option<String>,
    /// The last run of a check, by a turn or by a merge.
    pub last_check: Option<LastCheck>,
    /// The size of the net change, as of the last turn's end, undo or redo.
    pub changes: Option<ChangeCount>,
    /// The last merge, unless the session has changed files since.
    pub merge: Option<Merged>,
    /// The runs of workflows that are under way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workflows: Vec<WorkflowRun>,
    /// The names of the armed automations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub automations: Vec<String>,
    /// True from a cancel until the next prompt.
    pub automations_paused: Option<bool>,
    /// How many subscriptions follow this session.
    pub clients: u32,
    /// The connections that have those subscriptions.
    #[serde(default)]
    pub attached: Vec<AttachedClient>,
    /// Only in a `session/list` with a `query`.
    #[serde(rename = "match")]
    pub matched: Option<Match>,
    #[schemars(with = "String")]
    #[serde(serialize_with = "crate::wire::time")]
    pub created_at: Timestamp,
    #[schemars(with = "String")]
    #[serde(serialize_with = "crate::wire::time")]
    pub updated_at: Timestamp,
    /// When this session will be deleted, unless it is used again.
    #[schemars(with = "Option<String>")]
    #[serde(serialize_with = "crate::wire::time")]
    pub expires_at: Option<Timestamp>,
}

/// The git worktree that was made for a session. It holds the session's `cwd`.
#[apply(shape)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: String,
    pub repository: PathBuf,
    /// The `cwd` that the session was asked for.
    pub source: PathBuf,
    /// The branch that it started from, which a merge goes into by default.
    pub target: Option<String>,
}

#[apply(shape)]
pub struct QueuedPrompt {
    pub turn_id: String,
    pub text: String,
}

#[apply(shape)]
pub struct AttachedClient {
    pub client_id: String,
    /// The name that the client gave in `initialize`, else `client`.
    pub name: String,
    pub label: Option<String>,
}

/// A session's newest message that has all the words of a query.
#[apply(shape)]
pub struct Match {
    pub seq: u64,
    /// One line of the text around the first word.
    pub snippet: String,
}
