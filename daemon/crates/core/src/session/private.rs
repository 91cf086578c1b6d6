//! The entries of a log that no client sees. They are stored, so they only ever grow.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use cxagent_protocol::{Budget, Delegation, Prompted, Settings, Worktree};
use cxagent_provider::{Image, Message, Reasoning, ToolSpec};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::checkpoints::FileEdit;
use super::jobs::OpenJob;
use super::skills::SkillLoad;
use super::workflows::WorkflowRequest;

const UNTRUSTED: &str = "<untrusted>";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum PrivateEntry {
    /// The first entry of every log.
    Origin(Origin),
    /// The session was given an environment. The rest of that may hold secrets.
    Environment { path: Option<String> },
    /// The session was given MCP servers of its own. All but their names may hold secrets.
    McpServers { names: Vec<String> },
    /// The delegation that was chosen, after an event that says `single` because the tool `agent`
    /// is withheld. It holds again when the tool comes back.
    Delegation(Delegation),
    /// The session's folder, or one above it, has another path.
    Renamed { from: PathBuf, to: PathBuf },
    /// All jobs whose end the model has not heard of.
    Jobs(Vec<OpenJob>),

    /// A turn joins the queue.
    #[serde(rename = "order")]
    TurnRequested(Arc<TurnRequest>),
    /// A text joins the running turn.
    Steer(PendingMessage),
    /// The reply to a prompt that came with a key.
    Key { key: String, reply: Prompted },
    /// A workflow is started or taken up.
    Workflow(Box<WorkflowRequest>),
    /// A call was refused because nobody could be asked.
    Denied { summary: String },
    /// A sub-agent changed a file.
    Changed { path: PathBuf },
    /// The agent or a sub-agent is about to change a file.
    Edited(FileEdit),

    /// Requests start with this from now on.
    Prefix(Prefix),
    /// The model knows this text of a section. An empty one no longer applies.
    #[serde(rename = "told")]
    SectionChanged(Section),
    /// Text for the model, on the user's side of the conversation.
    Note(String),
    /// Belongs to the next `assistant.message`.
    Reasoning(Reasoning),
    /// Belong to the next `tool.finished`.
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
    /// The messages before `cut` give way to `opening`.
    Compacted { cut: usize, opening: String },
    /// The last user message can never fit the window, so it is taken out.
    Retracted,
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
        let is_tag = |rest: &str| {
            let name = rest.trim_start_matches(|char: char| char == '/' || char.is_whitespace());
            let is_named =
                |tag: &str| name.get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag));
            ["untrusted", "note", "attachment"].into_iter().any(is_named)
        };
        let mut pieces = text.trim_end().split('<');
        let mut body = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            body.extend([if is_tag(piece) { "&lt;" } else { "<" }, piece]);
        }
        format!("{UNTRUSTED}\n{body}\n</untrusted>")
    }

    /// The part of a message that comes before any such data.
    pub fn trusted_start(message: &str) -> &str {
        message.split_once(UNTRUSTED).map_or(message, |(start, _)| start)
    }

    /// The images that it brings into the log.
    pub(super) fn images(&self) -> &[Image] {
        match self {
            Self::TurnRequested(request) => request.message().map_or(&[], |draft| &draft.images),
            Self::Steer(draft) => &draft.images,
            Self::Images(images) => images,
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub id: String,
    /// A real path.
    pub cwd: PathBuf,
    pub worktree: Option<Worktree>,
    pub parent_id: Option<String>,
    pub agent_type: Option<String>,
    pub created_at: Timestamp,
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
    /// The earlier turn whose budget of tokens this work draws on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_of: Option<String>,
    /// The interrupted turn that this one takes up.
    pub continues: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TurnKind {
    Answer(PendingMessage),
    /// Goes on with a request that is in the conversation already.
    #[default]
    Resume,
    Compress,
}

/// A user's message that is not yet in the conversation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PendingMessage {
    pub text: String,
    pub origin: String,
    /// What the model gets after the text: the attachments, for one.
    pub appendix: String,
    /// One for each attachment.
    pub labels: Vec<String>,
    pub images: Vec<Image>,
    /// Real paths that have unsaved changes in an editor.
    pub unsaved: Vec<PathBuf>,
}

impl TurnRequest {
    /// The turn that was given the budget of tokens.
    pub fn budget_id(&self) -> &str {
        self.budget_of.as_deref().unwrap_or(&self.turn_id)
    }

    pub fn overrides_if_any(&self) -> Option<Settings> {
        (self.overrides != Settings::default()).then(|| self.overrides.clone())
    }

    pub fn message(&self) -> Option<&PendingMessage> {
        match &self.kind {
            TurnKind::Answer(draft) => Some(draft),
            TurnKind::Resume | TurnKind::Compress => None,
        }
    }

    /// What a list of waiting turns shows.
    pub fn text(&self) -> &str {
        match &self.kind {
            TurnKind::Answer(draft) => &draft.text,
            TurnKind::Resume => "(continue)",
            TurnKind::Compress => "/compress",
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
}

/// What every request starts with. Servers reuse their work on it only while it stays the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prefix {
    /// Tells the model that it was made for from any other.
    pub model: String,
    pub sections: Vec<Section>,
    pub tools: Vec<ToolSpec>,
}

/// A part of the system prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    /// Unique in a prompt. The model and `/context` call it by this.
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
