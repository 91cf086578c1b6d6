//! A server's tool, as the agent sees it.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_core::tool::{
    CallContext, Prepared, PreparedCall, Tool, ToolFlags, ToolResult, Workspace, cap,
};
use cxagent_permission::Access;
use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};

use super::catalog::ListedTool;
use super::failure::Failure;
use super::result;
use super::server::Lease;

#[derive(Clone)]
pub struct McpTool {
    pub server: Lease,
    pub offered_as: String,
    pub listed: Arc<ListedTool>,
    spec: Arc<ToolSpec>,
}

impl McpTool {
    pub fn new(server: Lease, offered_as: String, listed: Arc<ListedTool>) -> Self {
        let spec = ToolSpec {
            name: offered_as.clone(),
            description: listed.description.clone(),
            parameters: listed.portable.schema.clone().into(),
            grammar: None,
        };
        Self { server, offered_as, listed, spec: Arc::new(spec) }
    }
}

impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    /// A server's claim that a tool only reads is not to be relied on.
    fn flags(&self) -> ToolFlags {
        ToolFlags::NONE
    }

    fn server_and_tool(&self) -> Option<(String, String)> {
        Some((self.server.spec.name.to_string(), self.listed.name.to_string()))
    }

    fn prepare(&self, arguments: &Map<String, Value>, _: &Workspace) -> Prepared {
        let arguments = self.listed.portable.for_owner(arguments);
        Ok(Box::new(Request { tool: self.clone(), arguments }))
    }
}

struct Request {
    tool: McpTool,
    arguments: Map<String, Value>,
}

#[async_trait]
impl PreparedCall for Request {
    /// The summary has all the arguments, since a person approves the call by it.
    fn summary(&self) -> String {
        format!("Call {} {}", self.tool.offered_as, Value::from(self.arguments.clone()))
    }

    fn access(&self) -> Access {
        Access::External
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let Self { tool, arguments } = *self;
        let calling = tool.server.call(&tool.listed.name, arguments);
        let mut output = match call.cancel.run_until_cancelled(calling).await {
            Some(Ok(result)) => result::for_models(&result),
            Some(Err(failure)) => ToolResult::error(tool.explain(&failure)),
            None => ToolResult::error("Cancelled. The server may have acted on the call."),
        };
        // A result that fits stays whole, however long its lines, since servers send JSON on one
        // line.
        if output.text.len() > workspace.output_cap {
            output.text = tokio::task::block_in_place(|| cap(output.text, workspace, &call.id));
        }
        output
    }
}

impl McpTool {
    fn explain(&self, failure: &Failure) -> String {
        let name = &self.server.spec.name;
        let reason = self.server.explain(failure);
        let mut text = format!("The MCP server {name} gave no result: {reason}.");
        if let Failure::Lost(_) = failure {
            text += " The call may have had an effect.";
            if !self.server.is_stopped() {
                text += " Another call will try to reach it again.";
            }
            if let Some(stderr) = self.server.stderr() {
                text += &format!("\nIts stderr ends:\n{stderr}");
            }
        }
        text
    }
}
