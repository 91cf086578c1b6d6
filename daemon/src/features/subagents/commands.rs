//! `/agents` and `/tools`.

use cxagent_core::session::{Result, title};
use cxagent_protocol::{CommandOutput, GetAgentType, ListAgentTypes, ListTools, ToolInfo};

use super::methods::{describe_withholder, get_type, list_tools, list_types};
use crate::invocation::{Invocation, columns, report};

pub async fn agents(invocation: Invocation) -> Result<CommandOutput> {
    let session_id = Some(invocation.session_id());
    let Invocation { daemon, session, argument: name, .. } = invocation;
    if name.is_empty() {
        let listed = list_types(daemon, ListAgentTypes { session_id, cwd: None }).await?;
        return report(&listed.text, &listed);
    }
    let found = get_type(daemon, GetAgentType { name, cwd: Some(session.cwd()) }).await?;
    report(&found.text, &found)
}

pub async fn tools(invocation: Invocation) -> Result<CommandOutput> {
    let request = ListTools { session_id: invocation.session_id(), tools: None };
    let listed = list_tools(invocation.daemon, request).await?;
    report(columns(listed.tools.iter().map(tool_row)), &listed)
}

fn tool_row(tool: &ToolInfo) -> [String; 2] {
    if let Some(withholder) = tool.withheld_by {
        return [tool.name.clone(), format!("(withheld by {})", describe_withholder(withholder))];
    }
    let description = tool.description.as_deref().unwrap_or_default();
    let first_sentence = description.split_inclusive(". ").next().unwrap_or_default();
    [tool.name.clone(), title(first_sentence)]
}
