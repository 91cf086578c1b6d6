//! The traits that every tool implements. A tool declares the access that a call needs, and the
//! gate decides whether the call runs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use cxagent_permission::{Access, Grant};
use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::error::ToolError;
use super::host::ToolHost;
use super::result::ToolResult;
use super::workspace::Workspace;
use crate::session::Proposal;

pub trait Tool: Send + Sync {
    /// What the model is told about the tool. It is built with the toolset, so that reading it
    /// takes no lock.
    fn spec(&self) -> &ToolSpec;

    fn flags(&self) -> ToolFlags;

    /// Checks the arguments of a call. This has no effect and reveals no file's content, since the
    /// gate has yet to see the call. An error tells the model how to get the arguments right.
    fn prepare(&self, arguments: &Map<String, Value>, workspace: &Workspace) -> Prepared;

    /// The arguments as the tool understands them, which is how hooks, the classifier and people
    /// are shown them. It gives `None` if the tool takes them as they are.
    fn normalize(&self, _arguments: &Map<String, Value>) -> Option<Map<String, Value>> {
        None
    }

    /// The name and the arguments of another tool's call, if this call only stands for that one.
    /// The hooks and the gate then see that call alone.
    fn forward(&self, _arguments: &Map<String, Value>) -> Option<(String, Map<String, Value>)> {
        None
    }

    /// For a tool of an MCP server, the server's name and the name that the tool has there.
    fn server_and_tool(&self) -> Option<(String, String)> {
        None
    }

    fn name(&self) -> &str {
        &self.spec().name
    }
}

pub type Prepared = Result<Box<dyn PreparedCall>, ToolError>;

/// How a tool is scheduled, and which agents are offered it. No flag permits anything: the gate
/// judges each call by its [`Access`].
#[derive(Clone, Copy, Debug)]
pub struct ToolFlags {
    /// Calls of the tool may run beside other calls.
    pub concurrent: bool,
    /// The tool changes files. A read-only agent gets it only if it has a plan to write.
    pub writes_files: bool,
    /// The tool changes something on another machine, so no read-only agent gets it.
    pub writes_remotely: bool,
    /// No sub-agent gets the tool.
    pub top_level_only: bool,
    /// The tool starts sub-agents, so it is withheld while the delegation mode is `single`.
    pub delegating: bool,
    /// The tool waits for jobs, so a command that takes long can be left to run.
    pub manages_jobs: bool,
}

impl ToolFlags {
    pub const NONE: Self = Self {
        concurrent: false,
        writes_files: false,
        writes_remotely: false,
        top_level_only: false,
        delegating: false,
        manages_jobs: false,
    };
    pub const CONCURRENT: Self = Self { concurrent: true, ..Self::NONE };
    pub const WRITES_FILES: Self = Self { writes_files: true, ..Self::NONE };
}

/// A call whose arguments are checked, and which waits for the gate.
#[async_trait]
pub trait PreparedCall: Send + Sync {
    /// One line for people, such as `Read src/main.rs`.
    fn summary(&self) -> String;

    fn access(&self) -> Access;

    /// A call that edits several files gives the calls of the one-file tools that amount to it.
    /// Hooks are told of those, so that a guard which knows only these tools holds.
    fn single_edits(&self) -> Vec<SingleEdit> {
        Vec::new()
    }

    /// Creates the session of the sub-agent that the call starts, and gives its id. This comes
    /// after the gate and before `tool.started`, so a client that sees the id finds the session.
    fn create_child(&mut self) -> Result<Option<String>, ToolError> {
        Ok(None)
    }

    /// Whether the call does nothing but wait for a person, a sub-agent or a job. A restart doesn't
    /// wait for such a call, and the next daemon runs it again.
    fn only_waits(&self) -> bool {
        false
    }

    /// Comes in place of [`Self::create_child`] when the next daemon runs the call again.
    fn take_up_child(&mut self, _child_id: &str) -> Result<(), ToolError> {
        Ok(())
    }

    /// Finds the client that is to run the call, if the tool is a client's. This comes after the
    /// gate, and `tool.started` then tells that client to begin.
    async fn find_client(&mut self, _call_id: &str) -> Result<Option<Handover>, ToolError> {
        Ok(None)
    }

    /// The diff that a person is asked to approve. `run` refuses if a file changes after this.
    async fn preview(&mut self, _is_from_model: bool) -> Option<String> {
        None
    }

    /// The whole texts behind the preview, if the call edits one text file. `run` writes the
    /// proposal's amendment if that has been set.
    fn proposal(&self) -> Option<Proposal> {
        None
    }

    /// Runs the call to its end, which must come promptly once `call.cancel` fires.
    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult;
}

/// A call as its client gets it.
pub struct Handover {
    pub client_id: String,
    pub arguments: Map<String, Value>,
}

/// The part of a call that concerns the file at one real path.
pub struct SingleEdit {
    pub tool: &'static str,
    pub arguments: Map<String, Value>,
    pub path: PathBuf,
}

/// What one call is given once the gate has allowed it.
pub struct CallContext {
    /// The call's id is unique in the session, and safe as a file name.
    pub id: String,
    pub grant: Grant,
    /// Whether the model made the call, rather than a plugin.
    pub is_from_model: bool,
    /// For each file that the call may write, the hash of the content that the model last saw.
    pub seen_hashes: HashMap<PathBuf, String>,
    pub cancel: CancellationToken,
    pub host: Arc<dyn ToolHost>,
}
