//! The reports on the types of sub-agent and on the tools.

use cxagent_core::session::{Result, title};
use cxagent_protocol::{CommandOutput, GetAgentType, ListAgentTypes, ListTools, ToolInfo};

use super::methods;
use super::methods::{cause, get_type, list_types};
use crate::invocation::{Invocation, columns, report};

pub async fn agents(invocation: Invocation) -> Result<CommandOutput> {
    let session_id = Some(invocation.session_id());
    let Invocation { daemon, argument: name, .. } = invocation;
    if name.is_empty() {
        let listed = list_types(daemon, ListAgentTypes { session_id }).await?;
        return report(&listed.text, &listed);
    }
    let found = get_type(daemon, GetAgentType { name }).await?;
    report(&found.text, &found)
}

pub async fn tools(invocation: Invocation) -> Result<CommandOutput> {
    let request = ListTools { session_id: invocation.session_id(), tools: None };
    let listed = methods::list_tools(invocation.daemon, request).await?;
    let rows = listed.tools.iter().map(|ToolInfo { name, description, withheld_by, .. }| {
        let first_sentence = description.iter().find_map(|text| text.split_inclusive(". ").next());
        match withheld_by {
            Some(by) => [name.clone(), format!("(withheld by {})", cause(*by))],
            None => [name.clone(), title(first_sentence.unwrap_or_default())],
        }
    });
    report(columns(rows), &listed)
}
