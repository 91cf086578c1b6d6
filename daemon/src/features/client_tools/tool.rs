//! A client's tool, as the agent sees it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cxagent_core::agent::{AgentContext, Toolset};
use cxagent_core::session::SessionHandle;
use cxagent_core::tool::{
    CallContext, Handover, Prepared, PreparedCall, Tool, ToolError, ToolFlags, ToolResult,
    Workspace, cap,
};
use cxagent_permission::Access;
use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};

use super::calls::{OpenCall, OpenCalls};
use crate::features::mcp::{Portable, adapt_schema};

/// A client that has lost its connection gets this long to come back.
const WAIT_FOR_OWNER: Duration = Duration::from_secs(5);

/// Adds the session's stored tools, whether or not their clients are connected. A sub-agent's
/// session has none, and no client would see its calls.
pub fn add(calls: &Arc<OpenCalls>, agent: &AgentContext, toolset: &mut Toolset) {
    let provided = agent.session.state().client_tools.clone();
    for tool in provided.into_iter().map(|provided| provided.definition) {
        let name = tool.name;
        let portable = if toolset.names().any(|taken| taken == name) {
            Err(anyhow::anyhow!("another tool has that name"))
        } else {
            adapt_schema(&tool.input_schema.into())
        };
        match portable {
            Ok(portable) => {
                let parameters = portable.schema.clone().into();
                let spec =
                    ToolSpec { name, description: tool.description, parameters, grammar: None };
                toolset.tools.push(Arc::new(ClientTool {
                    spec: Arc::new(spec),
                    portable: Arc::new(portable),
                    session: agent.session.clone(),
                    calls: calls.clone(),
                }));
            }
            Err(error) => {
                toolset.warnings.push(format!("A client's tool {name} is left out, as {error}."));
            }
        }
    }
}

#[derive(Clone)]
struct ClientTool {
    spec: Arc<ToolSpec>,
    portable: Arc<Portable>,
    session: Arc<SessionHandle>,
    calls: Arc<OpenCalls>,
}

impl Tool for ClientTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn flags(&self) -> ToolFlags {
        ToolFlags::CONCURRENT
    }

    fn prepare(&self, arguments: &Map<String, Value>, _: &Workspace) -> Prepared {
        let arguments = self.portable.for_owner(arguments);
        Ok(Box::new(Call { tool: self.clone(), arguments, open: None }))
    }
}

struct Call {
    tool: ClientTool,
    arguments: Map<String, Value>,
    open: Option<OpenCall>,
}

#[async_trait]
impl PreparedCall for Call {
    /// The summary has all the arguments, since a person approves the call by it.
    fn summary(&self) -> String {
        format!("Call {} {}", self.tool.spec.name, Value::from(self.arguments.clone()))
    }

    fn access(&self) -> Access {
        Access::External
    }

    async fn find_client(&mut self, call_id: &str) -> Result<Option<Handover>, ToolError> {
        let ClientTool { spec, session, calls, .. } = &self.tool;
        let owner = session.provisions().owner_of(&session.id, &spec.name);
        let Ok(owner) = tokio::time::timeout(WAIT_FOR_OWNER, owner).await else {
            return Err(ToolError::new(format!(
                "The call did not run, because the program that has {} is not connected.",
                spec.name
            )));
        };
        let client_id = owner.id.clone();
        self.open = Some(calls.open((session.id.clone(), call_id.into()), owner));
        Ok(Some(Handover { client_id, arguments: self.arguments.clone() }))
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let Some(open) = self.open else { return ToolResult::error("The call did not run.") };
        let mut result = open.finish(&call.cancel).await;
        // A result that fits stays whole, however long its lines, since JSON comes on one line.
        if result.text.len() > workspace.output_cap {
            result.text = tokio::task::block_in_place(|| cap(result.text, workspace, &call.id));
        }
        result
    }
}
