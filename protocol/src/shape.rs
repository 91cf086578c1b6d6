//! Values that appear in several methods and events.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use macro_rules_attribute::apply;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Ask, Outcome};

/// Environment variables, by name.
pub type Variables = BTreeMap<String, String>;

/// The result of a method that has nothing to report.
#[apply(shape)]
pub struct Done {}

/// One conversation, bound to a folder.
#[apply(shape)]
pub struct Session {
    pub id: String,
    pub name: Option<String>,
    /// The start of the first prompt.
    pub title: String,
    pub cwd: PathBuf,
    pub worktree: Option<Worktree>,
    pub status: Status,
    /// How the last turn that ran has ended.
    pub last_outcome: Option<Outcome>,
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
    #[serde(flatten)]
    pub settings: Settings,
    /// The `seq` of the newest event.
    pub head: u64,
    /// The running turn.
    pub turn_id: Option<String>,
    /// The settings that hold for the running turn only.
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
    /// The runs of workflows that are under way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workflows: Vec<crate::WorkflowRun>,
    /// The names of the armed automations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub automations: Vec<String>,
    /// True from a cancel until the next prompt.
    pub automations_paused: Option<bool>,
    /// How many subscriptions follow this session.
    pub clients: u32,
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

/// Whom a session serves. A prompt that is not `scripted` makes any session `interactive`.
#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum SessionKind {
    /// A person works in it.
    #[default]
    Interactive,
    /// A script works in it, so an editor doesn't take it up unasked.
    Script,
    /// A script made it for one turn. It expires unless it has a name.
    OneShot,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// The git worktree that was made for a session. It holds the session's `cwd`.
#[apply(shape)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: String,
    pub repository: PathBuf,
    /// The `cwd` that the session was asked for.
    pub source: PathBuf,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Status {
    #[default]
    Idle,
    /// Waiting for a provider slot.
    Waiting,
    Running,
    Asking,
    Closed,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// How a session works. A field that is left out keeps its value.
#[apply(params)]
pub struct Settings {
    /// The name of a provider instance, or an unambiguous start of one.
    pub provider: Option<String>,
    pub edits: Option<EditMode>,
    pub delegation: Option<Delegation>,
    /// A tool selection.
    pub tools: Option<Vec<String>>,
    /// The most steps in one turn; 0 is no cap.
    pub max_turns: Option<u32>,
    /// Treats the folder as trusted, or as untrusted, without storing that.
    pub trust: Option<bool>,
    pub allow: Option<Vec<String>>,
    pub deny: Option<Vec<String>>,
    pub sandbox: Option<SandboxSettings>,
    pub on_ask: Option<OnAsk>,
}

#[apply(word)]
pub enum EditMode {
    AlwaysAsk,
    #[default]
    AcceptEdits,
    Auto,
}

#[apply(word)]
pub enum Delegation {
    #[default]
    FanOut,
    Single,
}

/// What happens when a call needs a person's approval.
#[apply(word)]
pub enum OnAsk {
    #[default]
    Wait,
    Deny,
    Allow,
}

#[apply(params)]
pub struct SandboxSettings {
    pub mode: Option<SandboxMode>,
    /// Further folders in which sandboxed commands may write.
    pub writable: Option<Vec<PathBuf>>,
    pub network: Option<bool>,
}

/// Which commands run in the kernel sandbox.
#[apply(word)]
pub enum SandboxMode {
    /// Those that no person, rule or policy approved.
    #[default]
    Unreviewed,
    Always,
    Off,
}

/// The size of the model's context, in tokens.
#[apply(shape)]
#[derive(Copy)]
pub struct ContextUse {
    pub used: u64,
    /// Absent when it is not known.
    pub window: Option<u64>,
}

#[apply(shape)]
#[derive(Copy)]
pub struct Usage {
    /// Cached ones included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// In the currency of the provider or of its `pricing`.
    pub cost: Option<f64>,
}

impl Usage {
    /// Input plus output: what a budget counts.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cost = self.cost.into_iter().chain(more.cost).reduce(|sum, cost| sum + cost);
    }
}

#[apply(shape)]
pub struct QueuedPrompt {
    pub turn_id: String,
    pub text: String,
}

#[apply(shape)]
pub struct Todo {
    pub text: String,
    pub status: TodoStatus,
}

#[apply(word)]
pub enum TodoStatus {
    #[default]
    Pending,
    #[serde(rename = "in_progress")]
    InProgress,
    Completed,
    Cancelled,
}

/// Something that goes to the model along with a prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Attachment {
    File(FileAttachment),
    Text(TextAttachment),
    Image(ImageAttachment),
    Unsaved(UnsavedFiles),
}

/// Files with unsaved changes in an editor. Edits to them are refused in this turn, and the model
/// gets none of their text.
#[apply(params)]
pub struct UnsavedFiles {
    pub paths: Vec<PathBuf>,
}

/// A text or image file, which the daemon reads when the prompt arrives.
#[apply(params)]
pub struct FileAttachment {
    /// Absolute, or relative to the session's folder.
    pub path: PathBuf,
    /// The content in base64, from a client on another machine. `path` then only names it.
    pub data: Option<String>,
}

#[apply(params)]
pub struct TextAttachment {
    pub text: String,
    /// The file that the text is from.
    pub path: Option<PathBuf>,
    pub start_line: Option<u64>,
    pub end_line: Option<u64>,
    /// The text is from an editor's unsaved buffer, so edits to `path` are refused in this turn.
    pub unsaved: Option<bool>,
}

#[apply(params)]
pub struct ImageAttachment {
    pub media_type: String,
    /// Base64.
    pub data: String,
}

/// What a turn may spend, sub-agents included.
#[apply(params)]
#[derive(Copy)]
pub struct Budget {
    /// Input plus output.
    pub tokens: Option<u64>,
    pub seconds: Option<f64>,
}
