//! What every tool is to the agent. A tool declares the access that a call needs, and never
//! decides on it: the agent's dispatch is the one gate.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cxagent_os::{Env, Jobs};
use cxagent_permission::{Access, Grant};
use cxagent_protocol::{Ask, AskClosed, Todo};
use cxagent_provider::ToolSpec;
use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::session;
use crate::session::{FileEdit, SkillLoad};

pub trait Tool: Send + Sync {
    fn name(&self) -> &str;

    fn spec(&self) -> ToolSpec;

    /// Whether its calls may run beside others, as those that only read can.
    fn is_concurrent(&self) -> bool;

    /// Understands a call. It has no effect and reveals no file's content, since the gate has yet
    /// to see it. An error tells the model how to get the arguments right.
    fn prepare(
        &self,
        arguments: &Map<String, Value>,
        workspace: &Workspace,
    ) -> Result<Box<dyn PreparedCall>, String>;
}

/// A call that is ready to run.
#[async_trait]
pub trait PreparedCall: Send + Sync {
    /// One line for people, such as `Read src/main.rs`.
    fn summary(&self) -> String;

    fn access(&self) -> Access;

    /// Makes the session of the sub-agent that it starts, and gives its id. This comes after the
    /// gate and before `tool.started`, so a client that sees the id finds the session.
    fn create_child(&mut self) -> Result<Option<String>, String> {
        Ok(None)
    }

    /// The diff that a person is asked to approve. `run` refuses if the file changes after this.
    async fn preview(&mut self, _workspace: &Workspace) -> Option<String> {
        None
    }

    /// Runs to its end, which comes promptly once `call.cancel` fires.
    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult;
}

/// What the calls of one turn share.
#[derive(Clone)]
pub struct Workspace {
    /// A real path.
    pub cwd: PathBuf,
    /// For shell commands: API keys are removed.
    pub env: Env,
    /// The most bytes in a result.
    pub output_cap: usize,
    /// Holds whole outputs. It is made on first use, and the agent reads it without asking.
    pub output_dir: PathBuf,
    pub shell_timeout: Duration,
    /// Real paths that have unsaved changes in an editor.
    pub unsaved: Vec<PathBuf>,
    pub jobs: Arc<Jobs>,
}

/// What belongs to one call.
pub struct CallContext {
    /// Unique in the session, and safe as a file name.
    pub id: String,
    pub grant: Grant,
    /// Whether the model made it, and not a plugin.
    pub is_the_models: bool,
    /// For a write: the [`ToolResult::stamp`] of that file when this agent last read or wrote it.
    pub last_hash: Option<String>,
    pub cancel: CancellationToken,
    /// Streams output to clients. Every byte is stored, so the tool bounds how much it sends.
    pub live: Arc<dyn Fn(&str) + Send + Sync>,
    pub gate: Regate,
    pub keep: Keep,
    pub ask: Asker,
    pub nest: Nest,
}

/// Makes a whole call for a plugin. It takes the plugin's name, the tool's, and the arguments.
pub type Nest =
    Arc<dyn Fn(String, String, Map<String, Value>) -> BoxFuture<'static, ToolResult> + Send + Sync>;

/// Opens an ask, and waits for its end. Gives nothing if nobody can be asked.
pub type Asker =
    Arc<dyn Fn(Ask) -> BoxFuture<'static, session::Result<Option<AskClosed>>> + Send + Sync>;

/// Passes a further access of a running call through the gate, such as a redirect. It takes a
/// summary for the person who may be asked. An error is the refusal, for the model.
pub type Regate =
    Arc<dyn Fn(Access, String) -> BoxFuture<'static, Result<Grant, String>> + Send + Sync>;

/// Stores an edit with the content that it will replace, for undo. It blocks until that is committed.
pub type Keep = Arc<dyn Fn(FileEdit, Option<&[u8]>) -> Result<(), String> + Send + Sync>;

/// A call's result. A failure is a result too.
#[derive(Clone, Debug, Default)]
pub struct ToolResult {
    /// Within [`Workspace::output_cap`].
    pub text: String,
    pub is_error: bool,
    /// Set when the file that the call has write access to was changed.
    pub diff: Option<String>,
    /// Identifies the content of the file that was read or written.
    pub stamp: Option<String>,
    /// Set when the text puts a skill in force.
    pub skill: Option<SkillLoad>,
    pub images: Vec<ImageData>,
    /// Replaces the session's list.
    pub todos: Option<Vec<Todo>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ImageData {
    pub media_type: String,
    pub base64: String,
}

impl ToolResult {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text) }
    }
}
