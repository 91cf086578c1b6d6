//! A `kill` of the session's own jobs. The daemon does it, since a sandboxed shell can't signal them.

use async_trait::async_trait;
use cxagent_core::tool::{CallContext, PreparedCall, ToolResult, Workspace};
use cxagent_permission::Access;
use futures_util::future::join_all;

pub struct StopJobs {
    pub pids: Vec<i32>,
    /// The command as the model wrote it, which rules and hooks see.
    pub command: Box<dyn PreparedCall>,
}

#[async_trait]
impl PreparedCall for StopJobs {
    fn summary(&self) -> String {
        self.command.summary()
    }

    fn access(&self) -> Access {
        self.command.access()
    }

    async fn run(self: Box<Self>, workspace: &Workspace, _: CallContext) -> ToolResult {
        join_all(self.pids.iter().map(|pid| workspace.jobs.stop(*pid))).await;
        ToolResult::text("[Stopped.]")
    }
}
