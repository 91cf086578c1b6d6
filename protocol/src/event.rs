//! The entries of a session's log. They are stored as they are sent, so they only ever grow.

use std::path::PathBuf;

use jiff::Timestamp;
use macro_rules_attribute::apply;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::ask::{Approver, Ask, AskClosed, Refuser};
use crate::outcome::{Interruption, Limit, Outcome, TurnError};
use crate::plugin::PluginCalled;
use crate::settings::Settings;
use crate::shape::{ContextUse, Labels, Parked, SessionKind, Status, Todo, Usage};
use crate::until::{CheckFinished, CheckStarted};
use crate::workflow::{WorkflowAgent, WorkflowProgress, WorkflowUpdated};

/// One numbered entry in a session's log.
#[apply(shape)]
pub struct Event {
    /// Starts at 1, and rises by exactly one.
    pub seq: u64,
    #[schemars(with = "String")]
    #[serde(serialize_with = "crate::wire::time")]
    pub time: Timestamp,
    #[serde(flatten)]
    pub body: EventBody,
    /// The turn that the event belongs to.
    pub turn_id: Option<String>,
    // This must follow `body`, since reading it takes its fields away from the others.
    #[serde(flatten, deserialize_with = "cause_beside_body")]
    pub cause: Cause,
}

/// The client that caused an event, if one did.
#[apply(shape)]
pub struct Cause {
    /// The name that the client gave in `initialize`, else `client`.
    pub by: Option<String>,
    pub by_client_id: Option<String>,
}

/// The `by` of `ask.closed` belongs to its body, and must not be written twice.
fn cause_beside_body<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Cause, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Fields {
        r#type: String,
        by: Option<String>,
        by_client_id: Option<String>,
    }
    let Fields { r#type, by, by_client_id } = Fields::deserialize(deserializer)?;
    Ok(Cause { by: if r#type == "ask.closed" { None } else { by }, by_client_id })
}

macro_rules! event_types {
    ($($wire:literal => $name:ident,)*) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "type")]
        #[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
        pub enum EventBody {
            $(#[serde(rename = $wire)] $name($name),)*
            /// A type from a later version.
            #[default]
            #[serde(other)]
            #[schemars(skip)]
            Unknown,
        }

        impl EventBody {
            /// The event's `type`.
            pub fn type_name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => $wire,)*
                    Self::Unknown => "unknown",
                }
            }
        }

        $(impl From<$name> for EventBody {
            fn from(body: $name) -> Self {
                Self::$name(body)
            }
        })*
    };
}

event_types! {
    "turn.queued" => TurnQueued,
    "turn.started" => TurnStarted,
    "turn.steered" => TurnSteered,
    "user.message" => UserMessage,
    "assistant.delta" => AssistantDelta,
    "reasoning.delta" => ReasoningDelta,
    "call.progress" => CallProgress,
    "assistant.message" => AssistantMessage,
    "step.waiting" => StepWaiting,
    "step.resumed" => StepResumed,
    "step.retrying" => StepRetrying,
    "usage.added" => UsageAdded,
    "tool.started" => ToolStarted,
    "tool.output" => ToolOutput,
    "tool.finished" => ToolFinished,
    "plugin.called" => PluginCalled,
    "check.started" => CheckStarted,
    "check.finished" => CheckFinished,
    "ask.opened" => Ask,
    "ask.closed" => AskClosed,
    "session.updated" => SessionUpdated,
    "session.rewound" => SessionRewound,
    "session.redone" => SessionRedone,
    "context.reset" => ContextReset,
    "workflow.updated" => WorkflowUpdated,
    "workflow.progress" => WorkflowProgress,
    "workflow.agent" => WorkflowAgent,
    "notice" => Notice,
    "turn.ended" => TurnEnded,
}

/// A prompt waits for the turns before it.
#[apply(shape)]
pub struct TurnQueued {
    pub text: String,
}

#[apply(shape)]
pub struct TurnStarted {
    /// The interrupted or failed turn that this one takes up.
    pub continues: Option<String>,
    /// The settings that hold for this turn only.
    #[serde(default, deserialize_with = "crate::settings::lenient_option")]
    pub overrides: Option<Settings>,
    /// Whether the answer has to satisfy a schema, so that only `output` counts as one.
    pub has_output_schema: Option<bool>,
}

/// A text is stored for the running turn. It becomes a `user.message` after the current step.
#[apply(shape)]
pub struct TurnSteered {
    pub text: String,
}

#[apply(shape)]
pub struct UserMessage {
    pub text: String,
    /// Who wrote it: `user`, `command` for the prompt of a slash command, `automation`, `workflow`, or `agent` for a sub-agent's task.
    pub origin: String,
    /// A label for each attachment: its path, or else its type.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<String>,
}

#[apply(shape)]
pub struct AssistantDelta {
    pub text: String,
}

#[apply(shape)]
pub struct ReasoningDelta {
    pub text: String,
}

/// The model is still writing a long tool call. The next `assistant.message` replaces this.
#[apply(shape)]
pub struct CallProgress {
    /// The tool.
    pub name: String,
    /// The file that the call names, as the model wrote it, if that has come yet.
    pub path: Option<String>,
    /// The size of the arguments so far.
    pub bytes: u64,
}

/// A whole reply. It replaces the deltas before it.
#[apply(shape)]
pub struct AssistantMessage {
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    /// True when the reply was cut short.
    pub partial: Option<bool>,
    /// What the model showed of its reasoning. It replaces the `reasoning.delta`s before it.
    pub reasoning: Option<String>,
}

#[apply(shape)]
pub struct ToolCall {
    /// Unique in the session.
    pub call_id: String,
    pub name: String,
    pub arguments: Map<String, Value>,
}

/// The next model request waits for a provider slot.
#[apply(shape)]
pub struct StepWaiting {
    /// The place in the endpoint's queue; 1 is next.
    pub position: u32,
    /// The sessions that hold the slots.
    pub holders: Vec<String>,
}

/// The request that was waiting has got its slot, or the provider of a parked one answers.
#[apply(shape)]
pub struct StepResumed {}

/// The request failed and is sent again. Clients drop the deltas since the last `assistant.message`.
#[apply(shape)]
pub struct StepRetrying {
    pub reason: String,
    pub delay_ms: u64,
    /// Set for a long wait. The session is `parked` until the next `step.*` event or reply.
    pub parked: Option<Parked>,
}

/// What one model request cost. A session's `usage` is the sum of these.
#[apply(shape)]
pub struct UsageAdded {
    /// The provider instance.
    pub provider: String,
    pub usage: Usage,
    /// True when the provider reported nothing, and the figures are estimates.
    pub estimated: Option<bool>,
    /// The sub-agent that made the request. Its own log has the same event without this.
    pub child_id: Option<String>,
}

/// A call has passed the gate. A refused call has no such event.
#[apply(shape)]
pub struct ToolStarted {
    pub call_id: String,
    pub name: String,
    pub summary: String,
    pub approved_by: Approver,
    pub child_id: Option<String>,
    /// The connection that must run the call, and then send `tool/result`.
    pub client_id: Option<String>,
    /// The arguments for that connection.
    pub arguments: Option<Map<String, Value>>,
}

/// Live output of a running command.
#[apply(shape)]
pub struct ToolOutput {
    pub call_id: String,
    pub text: String,
}

#[apply(shape)]
pub struct ToolFinished {
    pub call_id: String,
    /// What the model is told. It replaces the live output.
    pub output: String,
    pub is_error: bool,
    /// A unified diff. One over 512 KiB is abridged, and its last line says so.
    pub diff: Option<String>,
    /// The real paths of the files that the call changed.
    pub paths: Option<Vec<PathBuf>>,
    /// The exit code of the call's command, if that exited by itself.
    pub exit_code: Option<i32>,
    pub refused_by: Option<Refuser>,
}

/// The fields of the session that changed.
#[apply(shape)]
pub struct SessionUpdated {
    /// Empty when the session has lost its name.
    pub name: Option<String>,
    pub title: Option<String>,
    /// All the labels that the session has now.
    pub labels: Option<Labels>,
    /// These settings lose their values, before this event's own are applied.
    pub reset: Option<Vec<String>>,
    /// The folder that the session has moved to. It loses a worktree that doesn't hold this folder.
    pub cwd: Option<PathBuf>,
    pub kind: Option<SessionKind>,
    pub trusted: Option<bool>,
    /// Only `closed` and `idle`: the others follow from the events of a turn.
    pub status: Option<Status>,
    #[serde(flatten, deserialize_with = "crate::settings::lenient")]
    pub settings: Settings,
    pub context: Option<ContextUse>,
    pub automations: Option<Vec<String>>,
    pub automations_paused: Option<bool>,
    pub todos: Option<Vec<Todo>>,
    pub skills: Option<Vec<String>>,
    /// Empty when the session has lost its check.
    pub until: Option<String>,
    /// With this, the session loses its `merge`.
    pub changes: Option<crate::ChangeCount>,
    pub merge: Option<Box<crate::Merged>>,
    /// It holds until the next `turn.started`.
    pub needs: Option<String>,
}

/// A turn and all later ones were undone. Their events stay in the log.
#[apply(shape)]
pub struct SessionRewound {
    pub to_turn_id: String,
    /// Whether their changes were undone.
    pub files: bool,
    /// Whether the model has forgotten them.
    pub conversation: bool,
    pub restored: Vec<PathBuf>,
    pub conflicts: Vec<PathBuf>,
    /// Only these paths were undone, and the turns stay.
    pub paths: Option<Vec<PathBuf>>,
    /// Only a part of the change of the one file in `paths` was undone.
    pub partial: Option<bool>,
    /// Only the changes of this run were undone, and the turns stay.
    pub run_id: Option<String>,
    /// Those of `restored` that are gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<PathBuf>,
    /// The files that stay, because the change may be someone else's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncertain: Vec<PathBuf>,
    /// Sentences about whatever else stays, such as a commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
}

/// The last rewind was taken back.
#[apply(shape)]
pub struct SessionRedone {
    /// Whether the model knows the undone turns again.
    pub conversation: bool,
    /// The files that are again as they were before the rewind.
    pub restored: Vec<PathBuf>,
    /// Those of `restored` that are gone.
    pub removed: Vec<PathBuf>,
    /// The files that were left as they are, because someone has changed them since.
    pub conflicts: Vec<PathBuf>,
}

/// The model's context was shortened or emptied. The log keeps everything.
#[apply(shape)]
pub struct ContextReset {
    pub reason: ResetReason,
    pub summary: Option<String>,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum ResetReason {
    #[default]
    Compacted,
    Cleared,
    /// Old tool output was dropped.
    Trimmed,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[apply(shape)]
pub struct Notice {
    pub level: Level,
    pub text: String,
}

#[apply(word)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Level {
    #[default]
    Info,
    Warning,
    Error,
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

#[apply(shape)]
pub struct TurnEnded {
    pub outcome: Outcome,
    /// Why the turn was `interrupted`.
    pub reason: Option<Interruption>,
    /// Why the turn was `capped`.
    pub limit: Option<Limit>,
    /// The last run of the turn's check.
    pub check: Option<CheckFinished>,
    /// The final answer.
    pub text: String,
    /// The answer as a value, when the prompt had an `outputSchema`.
    pub output: Option<Value>,
    pub error: Option<TurnError>,
    pub usage: Usage,
    /// The calls that were refused because nobody could be asked.
    pub denials: Vec<String>,
    /// The files and links that differ from what they were when the turn started.
    pub changed_files: Vec<PathBuf>,
    /// Those of `changedFiles` that are gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed_files: Vec<PathBuf>,
}
