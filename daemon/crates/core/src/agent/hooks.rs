//! Hooks are the moments at which plugins see an agent's work. A handler can add text or refuse a
//! call, and nothing that it says reaches the gate.

use std::path::PathBuf;

use async_trait::async_trait;
use cxagent_protocol::{AskKind, Hook, Outcome};
use serde::Serialize;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::context::AgentContext;
use crate::tool::ToolCaller;

/// A plugin, as the agent knows it.
#[async_trait]
pub trait HookHandler: Send + Sync {
    fn name(&self) -> &str;

    fn handles(&self, hook: Hook) -> bool;

    /// Handles an event. The handler may call tools, and gets no events for those calls.
    async fn run(
        &self,
        event: &HookEvent,
        context: HandlerContext<'_>,
    ) -> anyhow::Result<HookOutcome>;
}

/// The agent for which a plugin's handler runs, and the means to call its tools.
pub struct HandlerContext<'a> {
    pub agent: &'a AgentContext,
    pub cancel: &'a CancellationToken,
    pub tools: &'a dyn ToolCaller,
}

/// What a handler wants done.
pub enum HookOutcome {
    Continue,
    /// The model gets this text. It counts at the start of a turn and after a call.
    AddContext(String),
    /// The call is refused for this reason. It counts only before a call.
    Block(String),
}

/// What a handler is told. Serialised, it has the fields that the manual lists for each hook.
#[derive(Serialize)]
#[serde(untagged)]
pub enum HookEvent {
    TurnStart {
        prompt: Option<String>,
        origin: Option<String>,
    },
    TurnEnd {
        outcome: Outcome,
        text: Option<String>,
        error: Option<String>,
        changed_files: Option<Vec<PathBuf>>,
        tokens: Option<u64>,
    },
    ToolBefore(CallInfo),
    ToolAfter {
        #[serde(flatten)]
        call: CallInfo,
        ok: bool,
        output: String,
    },
    Ask {
        id: String,
        kind: AskKind,
        summary: String,
        tool: Option<String>,
        reason: Option<String>,
    },
}

impl HookEvent {
    pub fn hook(&self) -> Hook {
        match self {
            Self::TurnStart { .. } => Hook::TurnStart,
            Self::TurnEnd { .. } => Hook::TurnEnd,
            Self::ToolBefore(_) => Hook::ToolBefore,
            Self::ToolAfter { .. } => Hook::ToolAfter,
            Self::Ask { .. } => Hook::Ask,
        }
    }
}

/// A tool call, as a handler sees it.
#[derive(Serialize)]
pub struct CallInfo {
    pub tool: String,
    pub args: Map<String, Value>,
    /// The plugin that made the call, unless the model did.
    pub plugin: Option<String>,
    #[serde(flatten)]
    pub target: CallTarget,
}

/// What a call touches. A model can spell a target in many ways, so this is what the gate sees.
#[derive(Serialize)]
#[serde(tag = "access", rename_all = "snake_case")]
pub enum CallTarget {
    Read { path: String },
    Write { path: String },
    Command { command: String },
    Web { url: String },
    Other,
}
