//! Hooks are the moments at which plugins and the config's commands see an agent's work. What a
//! handler says of a call goes to the gate, which has the last word.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use cxagent_permission::Access;
use cxagent_protocol::{AskKind, ErrorKind, Hook, Outcome};
use serde::Serialize;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::context::AgentContext;
use crate::session;
use crate::tool::{PreparedCall, ToolCaller, ToolResult};

/// A plugin, or the config's commands, as the agent knows them.
#[async_trait]
pub trait HookHandler: Send + Sync {
    /// What messages call it, such as `the plugin demo`. No two handlers have the same title.
    fn title(&self) -> String;

    fn handles(&self, hook: Hook) -> bool;

    /// Handles an event. The handler may call tools, and gets no events for those calls.
    async fn run(&self, event: &HookEvent, context: HookContext<'_>) -> anyhow::Result<HookAnswer>;
}

/// The agent for which a handler runs, and the means to act for it.
pub struct HookContext<'a> {
    pub agent: &'a Arc<AgentContext>,
    pub cancel: &'a CancellationToken,
    pub host: Arc<dyn HookHost>,
}

/// The agent, as a hook sees it.
#[async_trait]
pub trait HookHost: ToolCaller {
    /// Runs a hook's command as a call that passes no hook and no ask. It may outlast its turn,
    /// and ends when `cancel` fires.
    async fn run_command(
        &self,
        command: Box<dyn PreparedCall>,
        terms: CommandTerms,
        cancel: CancellationToken,
    ) -> session::Result<ToolResult>;
}

/// How a hook's command is run.
#[derive(Clone, Copy, PartialEq)]
pub enum CommandTerms {
    /// It has the user's rights.
    Plain,
    /// It has the user's rights, and what it changes in the project can be undone.
    Recorded,
    /// It runs as the agent's own commands do in the edit mode `contained`.
    Contained,
}

/// What a handler wants done. Each event heeds only the parts that make sense for it.
#[derive(Debug, Default, PartialEq)]
pub struct HookAnswer {
    /// What was about to happen doesn't: a call, a prompt, a compaction or the model's stop. The
    /// text says who blocks it and why.
    pub block: Option<String>,
    /// Only a person may approve the call, for this reason.
    pub ask: Option<String>,
    /// The call needs no approval that an allow rule could give.
    pub allows: bool,
    /// The call runs with these arguments.
    pub arguments: Option<Map<String, Value>>,
    /// The model gets this in place of the call's result.
    pub output: Option<String>,
    /// Texts for the model.
    pub context: Vec<String>,
    /// The turn ends, and the user is told this.
    pub halt: Option<String>,
}

impl HookAnswer {
    /// Adds the answer of a later handler. No handler can take back another's objection.
    pub fn merge(&mut self, later: Self) {
        let Self { block, ask, allows, arguments, output, context, halt } = later;
        self.block = join(self.block.take(), block);
        self.ask = join(self.ask.take(), ask);
        self.halt = join(self.halt.take(), halt);
        self.allows |= allows;
        self.arguments = arguments.or(self.arguments.take());
        self.output = output.or(self.output.take());
        self.context.extend(context);
    }
}

fn join(first: Option<String>, second: Option<String>) -> Option<String> {
    match (first, second) {
        (Some(first), Some(second)) => Some(format!("{first}\n{second}")),
        (first, second) => first.or(second),
    }
}

/// What a handler is told. Serialised, it has the fields that the manual lists for plugins.
#[derive(Serialize)]
#[serde(untagged)]
pub enum HookEvent {
    /// For a sub-agent, this is the start of each of its turns.
    SessionStart {
        source: &'static str,
    },
    SessionEnd {
        reason: &'static str,
    },
    Prompt {
        prompt: String,
        origin: String,
    },
    TurnStart {
        prompt: Option<String>,
        origin: Option<String>,
    },
    /// The model has answered, and its turn would end.
    Stop {
        text: String,
        was_sent_back: bool,
    },
    TurnEnd {
        outcome: Outcome,
        text: Option<String>,
        error: Option<String>,
        error_kind: Option<ErrorKind>,
        changed_files: Option<Vec<PathBuf>>,
        tokens: Option<u64>,
    },
    ToolBefore(CallInfo),
    /// The call needs a person's approval, and nobody has been asked yet.
    Permission(CallInfo),
    ToolAfter {
        #[serde(flatten)]
        call: CallInfo,
        ok: bool,
        output: String,
        exit_code: Option<i32>,
        duration_ms: u64,
    },
    Ask {
        id: String,
        kind: AskKind,
        summary: String,
        tool: Option<String>,
        reason: Option<String>,
    },
    CompactBefore {
        trigger: &'static str,
        focus: Option<String>,
    },
    CompactAfter {
        trigger: &'static str,
        summary: String,
    },
}

impl HookEvent {
    pub fn hook(&self) -> Hook {
        match self {
            Self::SessionStart { .. } => Hook::SessionStart,
            Self::SessionEnd { .. } => Hook::SessionEnd,
            Self::Prompt { .. } => Hook::Prompt,
            Self::TurnStart { .. } => Hook::TurnStart,
            Self::Stop { .. } => Hook::Stop,
            Self::TurnEnd { .. } => Hook::TurnEnd,
            Self::ToolBefore(_) => Hook::ToolBefore,
            Self::Permission(_) => Hook::Permission,
            Self::ToolAfter { .. } => Hook::ToolAfter,
            Self::Ask { .. } => Hook::Ask,
            Self::CompactBefore { .. } => Hook::CompactBefore,
            Self::CompactAfter { .. } => Hook::CompactAfter,
        }
    }

    /// The call that the event is about.
    pub fn call(&self) -> Option<&CallInfo> {
        match self {
            Self::ToolBefore(call) | Self::Permission(call) | Self::ToolAfter { call, .. } => {
                Some(call)
            }
            _ => None,
        }
    }
}

/// A tool call, as a handler sees it.
#[derive(Clone, Serialize)]
pub struct CallInfo {
    pub tool: String,
    pub args: Map<String, Value>,
    /// The plugin or the script that made the call, unless the model did.
    pub plugin: Option<String>,
    #[serde(flatten)]
    pub target: CallTarget,
    #[serde(skip)]
    pub call_id: String,
    /// The names of the MCP server and of its tool, as the server has it.
    #[serde(skip)]
    pub server_and_tool: Option<(String, String)>,
    #[serde(skip)]
    pub access: Access,
}

/// What a call touches. A model can spell a target in many ways, so this is what the gate sees.
#[derive(Clone, Serialize)]
#[serde(tag = "access", rename_all = "snake_case")]
pub enum CallTarget {
    Read { path: String },
    Write { path: String },
    Command { command: String },
    Web { url: String },
    Other,
}

impl From<&Access> for CallTarget {
    fn from(access: &Access) -> Self {
        match access {
            Access::Read { path, .. } => Self::Read { path: path.to_string_lossy().into() },
            // A write of several files comes here once for each file.
            Access::Write { paths, .. } => match paths.first() {
                Some(path) => Self::Write { path: path.to_string_lossy().into() },
                None => Self::Other,
            },
            Access::Command { line, .. } => Self::Command { command: line.clone() },
            Access::Input { lines, .. } => Self::Command { command: lines.clone() },
            Access::Web { url, .. } => Self::Web { url: url.to_string() },
            Access::Connect(_) | Access::External | Access::Free => Self::Other,
        }
    }
}
