//! The methods on sessions, their turns, asks and slash commands.

use std::collections::BTreeMap;
use std::path::PathBuf;

use macro_rules_attribute::apply;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Ask, Attachment, Budget, Event, Labels, McpServers, Session, SessionKind, Settings, Variables,
};

/// Makes a session. An existing `name` gives that session unchanged, if its folder is the same and
/// none of its settings is looser than what is asked for.
#[apply(params)]
pub struct CreateSession {
    /// An absolute path.
    pub cwd: PathBuf,
    pub name: Option<String>,
    /// By default the start of the first prompt.
    pub title: Option<String>,
    pub labels: Option<Labels>,
    /// The environment of shell commands, and the first place where `${VAR}` is looked up.
    pub env: Option<Variables>,
    /// Runs the session in a new git worktree of the repository that holds `cwd`.
    pub worktree: Option<bool>,
    /// The branch, tag or commit at which the worktree starts, in place of `HEAD`.
    pub base: Option<String>,
    /// `interactive` by default.
    pub kind: Option<SessionKind>,
    /// MCP servers for this session alone. Like `env`, they are kept in memory only.
    pub mcp: Option<McpServers>,
    #[serde(flatten)]
    pub settings: Settings,
}

/// Describes a session.
#[apply(params)]
pub struct GetSession {
    /// A name, an id, or at least the first six characters of an id, here and in every other method.
    pub session_id: String,
}

/// Lists sessions, last active first, without sub-agents.
#[apply(params)]
pub struct ListSessions {
    /// Only the sessions of this folder.
    pub cwd: Option<PathBuf>,
    /// With `cwd`, also those of the worktrees made from it, or from a subfolder in the same repository.
    pub worktrees: Option<bool>,
    /// Only those of this folder, of its subfolders, and of the worktrees made from any of them.
    pub under: Option<PathBuf>,
    /// Only those that have all these labels.
    pub labels: Option<Labels>,
    /// Only those in which one message has all these words, in upper or lower case.
    pub query: Option<String>,
    /// The `nextCursor` of the page before. A session that is used between two pages is never
    /// missed, but may come twice.
    pub cursor: Option<String>,
    /// 100 by default, and at most 1,000.
    pub limit: Option<u32>,
}

#[apply(shape)]
pub struct SessionPage {
    pub sessions: Vec<Session>,
    pub next_cursor: Option<String>,
}

/// Changes a session's name, title, labels, folder, environment, MCP servers or settings.
#[apply(params)]
pub struct ConfigureSession {
    pub session_id: String,
    /// An empty one removes the name.
    pub name: Option<String>,
    pub title: Option<String>,
    /// Sets these labels, removes those that are null, and leaves the others.
    pub labels: Option<BTreeMap<String, Option<String>>>,
    /// Gives these settings, such as `allow` or `sandbox.mode`, what a new session would have.
    pub reset: Option<Vec<String>>,
    /// Moves the session to this folder, an absolute path.
    pub cwd: Option<PathBuf>,
    pub env: Option<Variables>,
    /// Replaces the session's own MCP servers, from its next turn.
    pub mcp: Option<McpServers>,
    #[serde(flatten)]
    pub settings: Settings,
}

/// Starts, queues or steers a turn. It returns as soon as the prompt is stored.
#[apply(params)]
pub struct Prompt {
    pub session_id: String,
    pub text: String,
    pub delivery: Option<Delivery>,
    pub attachments: Option<Vec<Attachment>>,
    /// Settings for this turn only. Its `allow` and `deny` add to the session's.
    pub overrides: Option<Settings>,
    /// Holds for this turn only. By default it is the session's, or else the client's own.
    pub env: Option<Variables>,
    /// A JSON Schema that the final answer must satisfy.
    pub output_schema: Option<Value>,
    pub budget: Option<Budget>,
    /// The turn is completed only if this check passes. By default it is the session's.
    pub until: Option<crate::Until>,
    /// A script sends this prompt, so the session keeps its `kind`.
    pub scripted: Option<bool>,
    /// No client stays for the turn, so the daemon itself continues it after a crash.
    pub detached: Option<bool>,
    /// A repeated key returns the first reply and sends nothing.
    pub key: Option<String>,
}

/// What becomes of a prompt that arrives during a turn.
#[apply(word)]
pub enum Delivery {
    /// It is a turn of its own, after the others.
    #[default]
    Queue,
    /// It joins the running turn after the current step.
    Steer,
}

#[apply(shape)]
pub struct Prompted {
    pub turn_id: String,
    /// Whether the turn has to wait for others.
    pub queued: bool,
}

/// Waits, without a time limit, for a turn's `turn.ended` event.
#[apply(params)]
pub struct Wait {
    pub session_id: String,
    /// The newest turn by default.
    pub turn_id: Option<String>,
}

/// Cancels turns, and returns once they have ended.
#[apply(params)]
pub struct Cancel {
    pub session_id: String,
    /// By default the running turn and all queued ones.
    pub turn_id: Option<String>,
}

#[apply(shape)]
pub struct Cancelled {
    /// The texts that the model never saw.
    pub unsent: Vec<String>,
}

/// Takes up an interrupted turn, with its overrides, schema and remaining budget.
#[apply(params)]
pub struct Continue {
    pub session_id: String,
    /// By default all turns that the last interruption ended, in their order.
    pub turn_id: Option<String>,
    pub env: Option<Variables>,
}

#[apply(shape)]
pub struct Continued {
    /// The new turn. Asking again gives the same one.
    pub turn_id: String,
    /// The new turns of the prompts that waited behind it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub queued: Vec<String>,
}

/// Answers an ask: a permission or a plan with `decision`, a question with `answers`.
#[apply(params)]
pub struct Answer {
    pub session_id: String,
    pub ask_id: String,
    pub decision: Option<Decision>,
    /// Told to the model along with a `deny`, or with `content`.
    pub reason: Option<String>,
    /// One list for each question. An empty list skips it.
    pub answers: Option<Vec<Vec<String>>>,
    /// With `always`: what to store in place of the ask's `rule`. Commas separate several rules.
    pub rule: Option<String>,
    /// With `allow` for a plan: the edit mode in which to carry it out.
    pub edits: Option<crate::EditMode>,
    /// With `allow` for an edit: what to write in place of the `after` of `ask/get`.
    pub content: Option<String>,
}

#[apply(word)]
pub enum Decision {
    Allow,
    /// Allows, and stores the ask's `rule`.
    Always,
    #[default]
    Deny,
}

/// Lists the open asks of all sessions.
#[apply(params)]
pub struct ListAsks {}

#[apply(shape)]
pub struct OpenAsks {
    pub asks: Vec<OpenAsk>,
}

#[apply(shape)]
pub struct OpenAsk {
    pub session_id: String,
    pub session_name: Option<String>,
    #[serde(flatten)]
    pub ask: Ask,
}

/// Reads an open ask, with the whole texts if it is for an edit of one text file.
#[apply(params)]
pub struct GetAsk {
    pub session_id: String,
    pub ask_id: String,
}

#[apply(shape)]
pub struct AskDetail {
    #[serde(flatten)]
    pub ask: Ask,
    /// The file's text now. It is null if the file is new, and absent if `after` is.
    pub before: Option<Option<String>>,
    /// The text that the edit would write.
    pub after: Option<String>,
}

/// Sends every event after `after`, and then the live ones, as `session/event` notifications.
#[apply(params)]
pub struct SubscribeSession {
    pub session_id: String,
    /// A `seq` up to the session's `head`; 0 by default.
    pub after: Option<u64>,
}

/// Ends a subscription. The result says whether this connection had it.
#[apply(params)]
pub struct Unsubscribe {
    pub subscription: u64,
}

/// Reads one page of the log, oldest first.
#[apply(params)]
pub struct ReadEvents {
    pub session_id: String,
    pub after: Option<u64>,
    /// Without `after`, the page is the one that ends just before this `seq`.
    pub before: Option<u64>,
    /// 1,000 by default, and at most 10,000. A page also ends after about 4 MiB.
    pub limit: Option<u32>,
    /// Leaves out deltas and live output that a later event replaced.
    pub skip_deltas: Option<bool>,
}

/// A page of the log. `E` can be raw JSON, for a reader that passes events on unparsed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct EventPage<E = Event> {
    pub events: Vec<E>,
    /// The `seq` of the session's newest event.
    pub head: u64,
}

/// Reads what was kept of a call's output, where its `tool.finished` has only an excerpt.
#[apply(params)]
pub struct ReadOutput {
    pub session_id: String,
    pub call_id: String,
}

#[apply(shape)]
pub struct SavedOutput {
    /// Absent if nothing was kept beside the event.
    pub text: Option<String>,
}

/// Runs a slash command.
#[apply(params)]
pub struct RunCommand {
    pub session_id: String,
    /// Such as `/rename review`, or `!git status` for a shell command.
    pub line: String,
    /// Holds for the command and for what it starts, as a prompt's does for its turn.
    pub env: Option<Variables>,
    /// Settings for what the command does: its turn, its calls, or the script that it starts.
    pub overrides: Option<Settings>,
    /// This and the fields below go to the turn that the command starts, as in `session/prompt`.
    pub attachments: Option<Vec<Attachment>>,
    pub delivery: Option<Delivery>,
    pub output_schema: Option<Value>,
    pub budget: Option<Budget>,
    pub until: Option<crate::Until>,
    pub key: Option<String>,
}

#[apply(shape)]
pub struct CommandOutput {
    /// For people.
    pub text: String,
    /// The same for programs.
    pub data: Option<Value>,
    /// The turn that the command started.
    pub turn_id: Option<String>,
}

/// Stops the plugins' commands that are running in a session. Each gives its own reply.
#[apply(params)]
pub struct CancelCommands {
    pub session_id: String,
}

/// Lists the slash commands.
#[apply(params)]
pub struct ListCommands {
    /// Adds the custom commands of this session's folder.
    pub session_id: Option<String>,
}

#[apply(shape)]
pub struct Commands {
    /// The built-in ones first.
    pub commands: Vec<CommandInfo>,
    /// Files of custom commands that are not used.
    pub skipped: Vec<crate::SkippedFile>,
}

#[apply(shape)]
pub struct CommandInfo {
    /// Without the slash.
    pub name: String,
    pub description: String,
    pub argument_hint: Option<String>,
    /// The file of a custom command, or the folder of its plugin.
    pub path: Option<PathBuf>,
}

/// Cancels a session's turns and ends its jobs. A prompt opens it again.
#[apply(params)]
pub struct CloseSession {
    pub session_id: String,
}

/// Closes a session and removes all that was stored for it.
#[apply(params)]
pub struct DeleteSession {
    pub session_id: String,
    /// Removes its worktree even if that has files that git ignores.
    pub force: Option<bool>,
}

#[apply(shape)]
pub struct Deleted {
    /// The session's worktree, if that stays.
    pub kept_worktree: Option<PathBuf>,
    /// Why it stays.
    pub kept_reason: Option<String>,
    /// The first 20 of the ignored files that keep it, relative to the worktree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept_files: Vec<PathBuf>,
}
