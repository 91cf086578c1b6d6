//! What a running call may ask of the agent that runs it.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_os::Job;
use cxagent_permission::{Access, Domain, Endpoint, Grant};
use cxagent_protocol::{Ask, AskClosed};
use serde_json::{Map, Value};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::error::ToolError;
use super::result::ToolResult;
use crate::session::{self, FileChange};

/// The agent, as one running call sees it.
#[async_trait]
pub trait ToolHost: ToolCaller {
    /// Sends output to clients as it comes. Every byte is stored, so a tool bounds what it sends.
    fn stream(&self, text: &str);

    /// Passes a further access, such as a redirect, through the gate. The summary is for the
    /// person who may be asked. An error is the refusal.
    async fn authorize(&self, access: Access, summary: String) -> Result<Grant, ToolError>;

    /// Gives the gate for the connections of a command, which may outlive the call and its turn.
    /// `ended` withdraws an ask that is still open.
    fn connection_gate(&self, ended: CancellationToken) -> Arc<dyn ConnectionGate>;

    /// Records changes with their old and new contents, so that they can be undone. This comes
    /// before the write, and blocks the thread until the record is on the disk.
    fn checkpoint(&self, changes: Vec<FileChange>, contents: &[&[u8]]) -> Result<(), ToolError>;

    /// Says that what the call started runs on as this job, so that its changes are still recorded.
    fn leave_running(&self, job: Arc<Job>);

    /// Resolves once a restart waits no longer, and is about to cut the call short.
    async fn overdue(&self);

    /// Resolves once the user has sent a message that the model reads after this call.
    async fn steered(&self);

    /// Opens an ask and waits until it is closed. It gives `None` if nobody can be asked.
    async fn ask(&self, ask: Ask) -> session::Result<Option<AskClosed>>;
}

/// Decides on the connections of one command.
#[async_trait]
pub trait ConnectionGate: Send + Sync {
    /// Passes a connection through the gate. A person is asked about one host at a time, and the
    /// answer holds for the whole command. The future must not be dropped, as an ask may be open.
    async fn admit(&self, endpoint: &Endpoint, summary: &str) -> Result<(), ToolError>;

    /// The entries of `sandbox.domains` as they are now.
    fn domains(&self) -> Result<Vec<Domain>, ToolError>;

    /// Tells whether a person is being asked.
    fn is_asking(&self) -> watch::Receiver<bool>;
}

/// Makes calls for plugins. A plugin's hooks and commands have this without being calls themselves.
#[async_trait]
pub trait ToolCaller: Send + Sync {
    /// Makes a whole call in the name of a plugin, through the hooks and the gate.
    async fn call_tool(
        &self,
        plugin: &str,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> ToolResult;
}
