//! Lists the features that give an agent its tools and its prompt.

use std::sync::Arc;

use cxagent_core::agent::{AgentContext, Toolset, TurnAbort};
use cxagent_core::tool::{BuiltIn, Tool};
use cxagent_protocol::ScriptKind;

use crate::daemon::Daemon;
use crate::features::automations::AutomationTool;
use crate::features::context::RecallTool;
use crate::features::files::{edit, read, search};
use crate::features::workflows::WorkflowTool;
use crate::features::{ask_user, instructions, mcp, shell, skills, subagents, todo, web};

/// Stored sessions compare their tools and prompt with these, so the order must not change.
pub async fn build(daemon: Arc<Daemon>, agent: Arc<AgentContext>) -> Result<Toolset, TurnAbort> {
    let is_on = |kind| agent.config().experimental.contains(&kind);
    let mut toolset = Toolset::new(&agent);
    for tool in built_in_tools() {
        toolset.offer(&agent, tool);
    }
    subagents::add_tool(&daemon, &agent, &mut toolset)?;
    skills::add_skills(&daemon, &agent, &mut toolset).await?;
    mcp::add_mcp_servers(&daemon, &agent, &mut toolset).await?;
    if is_on(ScriptKind::Workflow) {
        toolset.offer(&agent, Arc::new(WorkflowTool::new(daemon.clone(), agent.clone())));
    }
    if is_on(ScriptKind::Automation) {
        toolset.offer(&agent, Arc::new(AutomationTool::new(daemon.clone(), agent.session.clone())));
    }
    if is_on(ScriptKind::Plugin) {
        daemon.plugins.add_to_toolset(&agent, &mut toolset).await;
    }
    toolset.offer_recall(&agent, Arc::new(RecallTool::new(agent.session.clone())));
    toolset.check_tool = Some(shell::CHECK.into_tool());
    instructions::add(&agent, &mut toolset)?;
    toolset.conclude(&agent);
    Ok(toolset)
}

/// Returns the tools that need no state, in the order in which a model sees them.
pub fn built_in_tools() -> Vec<Arc<dyn Tool>> {
    [
        read::TOOL,
        edit::WRITE,
        edit::REPLACE,
        search::GLOB,
        search::GREP,
        shell::TOOL,
        web::FETCH,
        web::REQUEST,
        todo::TOOL,
        ask_user::TOOL,
    ]
    .into_iter()
    .map(BuiltIn::into_tool)
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_specs_are_small_and_stand_alone() {
        let specs: Vec<_> = built_in_tools().iter().map(|tool| tool.spec().clone()).collect();
        let size = serde_json::to_string(&specs).unwrap().len();
        assert!(size < 4300, "{size} bytes");
        for spec in &specs {
            let properties = spec.parameters["properties"].as_object().unwrap();
            let mut text = spec.description.clone();
            for schema in properties.values() {
                text += " ";
                text += schema["description"].as_str().unwrap_or_default();
            }
            for other in specs.iter().filter(|other| other.name != spec.name) {
                assert!(!text.contains(&other.name), "{} names {}", spec.name, other.name);
            }
        }
    }
}
