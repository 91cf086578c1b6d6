//! The entries of a log that no client sees.
//!
//! Old logs must load, so a stored name never changes and a new field needs a default.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use cxagent_protocol::{
    Budget, Cause, ClientTool, Delegation, Prompted, Settings, Until, Worktree,
};
use cxagent_provider::{Image, Message, Reasoning, ToolSpec};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::file_change::{ChangeSet, FileEdit, Version};

const UNTRUSTED_TAG: &str = "<untrusted>";
/// The tags with which the daemon frames text for the model.
const RESERVED_TAGS: [&str; 3] = ["untrusted", "note", "attachment"];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum PrivateEntry {
    /// The session was made. This is the first entry of every log.
    Origin(Box<Origin>),
    /// The session was given an environment. Only `PATH` is stored, as the rest may hold secrets.
    Environment { path: Option<String> },
    /// The session was given MCP servers of its own. Only their names are stored, as the rest may
    /// hold secrets.
    McpServers { names: Vec<String> },
    /// These are all the tools that clients have given the session, in the order of their names.
    ClientTools(Vec<ProvidedTool>),
    /// The user chose this delegation, but the last event says `single` because the tool `agent`
    /// is withheld. The choice holds again when the tool comes back.
    Delegation(Delegation),
    /// The session's folder, or one above it, has another path.
    Renamed { from: PathBuf, to: PathBuf },
    /// These are all the jobs whose end the model has not been told of.
    Jobs(Vec<OpenJob>),

    /// A turn joins the queue.
    #[serde(rename = "order")]
    TurnRequested(Arc<TurnRequest>),
    /// A message joins the running turn.
    Steer(PendingMessage),
    /// A prompt came with an idempotency key, and got this reply.
    Key { key: String, reply: Prompted },
    /// A workflow is started or resumed.
    Workflow(Box<WorkflowRequest>),
    /// A workflow's script called a tool. This replaces the run's calls from that place on.
    WorkflowCall(WorkflowCall),
    /// The turn answers with this text in place of its last reply.
    Answer(String),
    /// A call was refused because nobody could be asked.
    Denied { summary: String },
    /// The agent or a sub-agent changed these paths, or is about to.
    Changes(ChangeSet),
    /// The changes so far were made before the newest turn, though they were found after its start.
    EarlierChanges,
    /// The newest turn did something that the record of changes lacks.
    Unrecorded { text: String },
    /// Git's `HEAD` is here at the start of the newest turn.
    GitHead(Option<String>),
    /// A rewind is about to take these changes off the disk. The numbers are indexes of the record.
    Reverting { changes: Vec<usize> },
    /// The `session.rewound` before this entry undid these changes.
    Undone { changes: Vec<usize> },
    /// The `session.rewound` before this entry undid a part of this change, which now ends so.
    PartUndone { change: usize, after: Version },
    /// The `session.redone` after this entry brings these changes back.
    Redone { changes: Vec<usize> },
    /// The first release stored this in the place of `Changes`.
    Edited(FileEdit),
    /// The first release stored this for a sub-agent's edit, which `Edited` tells of too.
    Changed { path: PathBuf },

    /// Requests start with this from now on.
    Prefix(Prefix),
    /// The model knows this text of a section. An empty one no longer applies.
    #[serde(rename = "told")]
    SectionChanged(Section),
    /// The daemon tells the model something, on the user's side of the conversation.
    Note(String),
    /// This reasoning belongs to the next `assistant.message`.
    Reasoning(Reasoning),
    /// These images belong to the next `tool.finished`.
    Images(Vec<Image>),
    /// The agent read or wrote this content of a file.
    #[serde(rename = "saw")]
    FileSeen {
        path: PathBuf,
        #[serde(rename = "stamp")]
        content_hash: String,
    },
    /// The result of this call is the text of a skill.
    Skill { call_id: String, load: SkillLoad },
    /// The messages before `cut` are replaced by `opening`.
    Compacted { cut: usize, opening: String },
    /// The results of these calls lose their output.
    OutputDropped { call_ids: Vec<String> },
    /// These images are taken out, and `note` stands in their place. The numbers count all images
    /// of the conversation.
    ImagesDropped { positions: Vec<usize>, note: String },
    /// The output limit cut the last reply, and the next one is the rest of the same answer.
    AnswerGoesOn,
    /// The last user message can never fit the window, so it is taken out.
    Retracted,
    /// A hook refused the newest prompt, so it is taken out. The notes around it stay.
    PromptRefused,
    /// A rewind takes the conversation back to this.
    #[serde(rename = "recalled")]
    Restored(ConversationSnapshot),
}

impl PrivateEntry {
    pub fn note(text: &str) -> Self {
        Self::Note(Self::framed(text))
    }

    /// Marks text as the daemon's, as the system prompt explains.
    pub fn framed(text: &str) -> String {
        format!("<note>\n{}\n</note>", text.trim())
    }

    /// Frames text as data. Nothing in it can close the frame, or pass for the daemon's note.
    pub fn untrusted(text: &str) -> String {
        let mut pieces = text.trim_end().split('<');
        let mut body = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            body.push_str(if starts_with_reserved_tag(piece) { "&lt;" } else { "<" });
            body.push_str(piece);
        }
        format!("{UNTRUSTED_TAG}\n{body}\n</untrusted>")
    }

    /// The part of a message that comes before any untrusted data.
    pub fn trusted_start(message: &str) -> &str {
        message.split_once(UNTRUSTED_TAG).map_or(message, |(start, _)| start)
    }
}

/// Whether the text after a `<` opens or closes one of the daemon's tags.
fn starts_with_reserved_tag(text: &str) -> bool {
    let name = text.trim_start_matches(|letter: char| letter == '/' || letter.is_whitespace());
    RESERVED_TAGS
        .iter()
        .any(|tag| name.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag)))
}

/// Which session this is, and where it works.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub id: String,
    /// The real path of the session's folder.
    pub cwd: PathBuf,
    pub worktree: Option<Worktree>,
    pub parent_id: Option<String>,
    pub agent_type: Option<String>,
    /// Only a sub-agent that may be given a follow-up has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resumable: Option<Resumable>,
    pub created_at: Timestamp,
}

/// What a sub-agent was started with, and keeps for a follow-up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Resumable {
    pub context: String,
    pub is_read_only: bool,
}

/// All that a turn was asked to do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TurnRequest {
    pub turn_id: String,
    #[serde(rename = "task")]
    pub kind: TurnKind,
    pub overrides: Settings,
    pub output_schema: Option<Value>,
    pub budget: Budget,
    /// The earlier turn whose budget of tokens and cost this work draws on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_of: Option<String>,
    /// The interrupted or failed turn that this one continues.
    pub continues: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Until>,
    /// What the summary of a `Compress` turn should attend to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focus: Option<String>,
    /// The client that asked for the turn.
    #[serde(skip_serializing_if = "is_uncaused")]
    pub cause: Cause,
    /// Only a turn for which no client stays has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detached: Option<Detached>,
}

/// What decides whether a turn goes on by itself after a crash.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Detached {
    /// A digest of the rights, the sandbox and the model's server that the turn was given.
    pub terms: String,
    /// How often it has gone on by itself.
    pub crashes: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TurnKind {
    /// The turn answers a new message.
    Answer(PendingMessage),
    /// The turn goes on with a request that is in the conversation already.
    #[default]
    Resume,
    /// The turn goes on with the check of this answer, which was cut off.
    Recheck(String),
    /// The turn only compacts the conversation.
    Compress,
    /// The turn merges the worktree. It is never queued or continued, and has no model at work.
    Merge,
}

/// A user's message that is not yet in the conversation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PendingMessage {
    pub text: String,
    pub origin: String,
    /// What the model gets after the text: the attachments, for one.
    pub appendix: String,
    /// Each attachment has one label.
    pub labels: Vec<String>,
    pub images: Vec<Image>,
    /// Real paths that have unsaved changes in an editor.
    pub unsaved: Vec<PathBuf>,
    /// Where the attachment of each label is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<AttachmentPlace>,
    /// The client that sent it.
    #[serde(skip_serializing_if = "is_uncaused")]
    pub cause: Cause,
}

/// Where a message holds one of its attachments.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum AttachmentPlace {
    Text {
        /// The bytes of the appendix.
        range: Range<usize>,
        /// The line breaks at the end of the text, which the appendix lacks.
        ending: String,
        path: Option<PathBuf>,
        start_line: Option<u64>,
        end_line: Option<u64>,
        unsaved: Option<bool>,
    },
    Image {
        index: usize,
        path: Option<PathBuf>,
    },
}

/// The definition of a client's tool. It stays when the client leaves, so that the prompt does too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProvidedTool {
    pub definition: ClientTool,
    /// The name of the client that gave it.
    pub client_name: String,
}

impl TurnRequest {
    /// The turn that was given the budget of tokens.
    pub fn budget_id(&self) -> &str {
        self.budget_of.as_deref().unwrap_or(&self.turn_id)
    }

    pub fn shared_budget(&self) -> Option<SharedBudget> {
        SharedBudget::of(self.budget, self.budget_id())
    }

    pub fn overrides_if_any(&self) -> Option<Settings> {
        if self.overrides == Settings::default() { None } else { Some(self.overrides.clone()) }
    }

    pub fn message(&self) -> Option<&PendingMessage> {
        match &self.kind {
            TurnKind::Answer(message) => Some(message),
            TurnKind::Resume | TurnKind::Recheck(_) | TurnKind::Compress | TurnKind::Merge => None,
        }
    }

    /// What a list of waiting turns shows.
    pub fn text(&self) -> &str {
        match &self.kind {
            TurnKind::Answer(message) => &message.text,
            TurnKind::Resume | TurnKind::Recheck(_) => "(continue)",
            TurnKind::Compress => "/compress",
            TurnKind::Merge => "/merge",
        }
    }
}

/// All that the model knew between two turns. It is stored whole, so that no state has to keep
/// what a compaction dropped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConversationSnapshot {
    pub prefix: Option<Arc<Prefix>>,
    #[serde(rename = "told")]
    pub known_sections: Vec<Section>,
    pub messages: Vec<Arc<Message>>,
    #[serde(rename = "stamps")]
    pub file_hashes: HashMap<PathBuf, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    #[serde(default, rename = "firstTurn", skip_serializing_if = "Option::is_none")]
    pub first_turn: Option<String>,
    #[serde(default, rename = "shortened", skip_serializing_if = "std::ops::Not::not")]
    pub is_shortened: bool,
    #[serde(default, rename = "dropped", skip_serializing_if = "Vec::is_empty")]
    pub dropped_calls: Vec<String>,
}

/// What every request starts with. Servers reuse their work on it only while it stays the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prefix {
    /// Identifies the model that the prefix was made for.
    pub model: String,
    pub sections: Vec<Section>,
    pub tools: Vec<ToolSpec>,
}

/// A part of the system prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    /// The name is unique in a prompt. The model and `/context` call the section by it.
    pub name: String,
    pub text: String,
}

impl Prefix {
    pub fn system(&self) -> String {
        let texts: Vec<_> = self.sections.iter().map(|section| section.text.as_str()).collect();
        texts.join("\n\n")
    }
}

impl Section {
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        Self { name: name.into(), text: text.trim().into() }
    }
}

/// A job whose end the model has not been told of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenJob {
    pub label: String,
    /// Job numbers start again with each daemon, but no two jobs share this file.
    pub output: PathBuf,
}

/// The skill whose text a call's result holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SkillLoad {
    pub skill: String,
    /// The skill's name, or the address of a part of the manual.
    pub address: String,
    /// The hash of the text that the model got.
    #[serde(rename = "stamp")]
    pub content_hash: String,
}

/// What a run was asked to do, when it was started or last resumed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkflowRequest {
    pub run_id: String,
    pub args: Value,
    pub overrides: Settings,
    /// Whether the result starts a turn of the session's agent.
    #[serde(rename = "handsOver")]
    pub reports_to_agent: bool,
    /// The budget of the turn that started it, which its agents draw on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<SharedBudget>,
    /// How many runs led to this one, each through the turn that got its result.
    pub generation: u32,
    /// How often it was resumed after a crash.
    pub crashes: u32,
}

/// The budget that a turn shares with the workflows that it starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SharedBudget {
    /// The turn that was given the budget.
    pub turn_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl SharedBudget {
    /// The part of a budget that other work can draw on, if there is one.
    pub fn of(budget: Budget, turn_id: &str) -> Option<Self> {
        let Budget { tokens, cost, seconds: _ } = budget;
        if tokens.is_none() && cost.is_none() {
            return None;
        }
        Some(Self { turn_id: turn_id.into(), tokens, cost })
    }
}

/// A call of a tool by a workflow's script, which a resumed run doesn't repeat.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkflowCall {
    pub run_id: String,
    /// Counts a run's calls from 0.
    pub index: usize,
    /// Stands for what the script asked, and for the agents that had worked before.
    pub digest: String,
    /// The key of the blob that has the result as JSON.
    pub result: String,
}

fn is_uncaused(cause: &Cause) -> bool {
    cause.by.is_none() && cause.by_client_id.is_none()
}
