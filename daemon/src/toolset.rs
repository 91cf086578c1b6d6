//! Lists the features that give an agent its tools and its prompt.

use std::sync::{Arc, LazyLock};

use cxagent_core::agent::{AgentContext, Toolset, TurnAbort};
use cxagent_core::tool::{BuiltIn, Tool};
use cxagent_protocol::{ScriptKind, Withholder};
use cxagent_provider::PromptProfile;

use crate::daemon::Daemon;
use crate::features::automations::AutomationTool;
use crate::features::context::RecallTool;
use crate::features::files::{edit, read, search};
use crate::features::workflows::WorkflowTool;
use crate::features::{
    ask_user, client_tools, hooks, instructions, mcp, shell, skills, subagents, todo, web,
};

static SMALL: LazyLock<Stateless> = LazyLock::new(|| Stateless::new(PromptProfile::Small));
static FULL: LazyLock<Stateless> = LazyLock::new(|| Stateless::new(PromptProfile::Full));

/// The tools that need no state, as one profile describes them. All agents share them.
struct Stateless {
    /// These come first in a toolset.
    first: Vec<Arc<dyn Tool>>,
    job: Arc<dyn Tool>,
    check: Arc<dyn Tool>,
}

/// Stored sessions compare their tools and prompt with these, so the order must not change.
pub async fn build(daemon: Arc<Daemon>, agent: Arc<AgentContext>) -> Result<Toolset, TurnAbort> {
    let is_on = |kind| agent.config().experimental.contains(&kind);
    let window = agent.window().await?;
    let profile = agent.profile(window);
    let mut toolset = Toolset::new(&agent, profile);
    for tool in built_in_tools(profile) {
        let is_for_nobody = tool.name() == ask_user::TOOL.name
            && agent.withholder(tool.name(), tool.flags()).is_none()
            && agent.began_unattended(tool.name());
        if is_for_nobody {
            toolset.withhold(tool, Withholder::Unattended);
        } else {
            toolset.offer(&agent, tool);
        }
    }
    edit::patch::offer_patch_tool(&agent, &mut toolset);
    subagents::add_tool(&daemon, &agent, &mut toolset)?;
    skills::add_skills(&daemon, &agent, &mut toolset).await?;
    mcp::add_mcp_servers(&daemon, &agent, window, &mut toolset).await?;
    if is_on(ScriptKind::Workflow) {
        toolset.offer(&agent, Arc::new(WorkflowTool::new(daemon.clone(), agent.clone())));
    }
    if is_on(ScriptKind::Automation) {
        toolset.offer(&agent, Arc::new(AutomationTool::new(daemon.clone(), agent.session.clone())));
    }
    add_hooks_and_plugins(&daemon, &agent, &mut toolset).await;
    client_tools::add(&daemon.client_calls, &agent, &mut toolset);
    add_job_tool(&agent, profile, &mut toolset);
    toolset.offer_recall(&agent, Arc::new(RecallTool::new(agent.session.clone())));
    toolset.check_tool = Some(Stateless::of(profile).check.clone());
    instructions::add(&agent, window, &mut toolset)?;
    instructions::add_given(&agent, &mut toolset);
    toolset.conclude(&agent);
    Ok(toolset)
}

/// Builds what hooks need outside a turn. No MCP server is started for them.
pub async fn build_for_hooks(daemon: &Daemon, agent: &Arc<AgentContext>) -> Toolset {
    let mut toolset = Toolset { tools: built_in_tools(PromptProfile::Small), ..Toolset::default() };
    add_hooks_and_plugins(daemon, agent, &mut toolset).await;
    toolset
}

async fn add_hooks_and_plugins(daemon: &Daemon, agent: &Arc<AgentContext>, toolset: &mut Toolset) {
    hooks::add_to_toolset(daemon, agent, toolset);
    if agent.config().experimental.contains(&ScriptKind::Plugin) {
        daemon.plugins.add_to_toolset(agent, toolset).await;
    }
}

/// Returns the tools that need no state, in the order in which a model sees them.
pub fn built_in_tools(profile: PromptProfile) -> Vec<Arc<dyn Tool>> {
    Stateless::of(profile).first.clone()
}

/// This comes after the plugins, since one that has a tool of this name keeps it. A model that
/// can't run commands has no use for it.
fn add_job_tool(agent: &AgentContext, profile: PromptProfile, toolset: &mut Toolset) {
    if toolset.names().any(|name| name == shell::JOB.name) {
        return;
    }
    let tool = Stateless::of(profile).job.clone();
    match agent.withholder(shell::TOOL.name, shell::TOOL.flags) {
        Some(by) => toolset.withhold(tool, by),
        None => _ = toolset.offer(agent, tool),
    }
}

impl Stateless {
    fn of(profile: PromptProfile) -> &'static Self {
        match profile {
            PromptProfile::Small => &SMALL,
            PromptProfile::Full => &FULL,
        }
    }

    fn new(profile: PromptProfile) -> Self {
        let described = |(tool, full): (BuiltIn, &'static str)| match profile {
            PromptProfile::Small => tool.into_tool(),
            PromptProfile::Full => BuiltIn { description: full, ..tool }.into_tool(),
        };
        let first = [
            (read::TOOL, include_str!("features/files/prompts/full/read_file.md")),
            (edit::WRITE, include_str!("features/files/prompts/full/write_file.md")),
            (edit::REPLACE, include_str!("features/files/prompts/full/replace_in_file.md")),
            (search::GLOB, include_str!("features/files/prompts/full/glob.md")),
            (search::GREP, include_str!("features/files/prompts/full/grep.md")),
            (shell::TOOL, include_str!("features/shell/prompts/full/run_shell.md")),
            (web::FETCH, include_str!("features/web/prompts/full/web_fetch.md")),
            (web::REQUEST, include_str!("features/web/prompts/full/http_request.md")),
            (todo::TOOL, include_str!("features/todo/prompts/full/todowrite.md")),
            (ask_user::TOOL, include_str!("features/ask_user/prompts/full/ask_user.md")),
        ];
        Self {
            first: first.map(described).into(),
            job: described((shell::JOB, include_str!("features/shell/prompts/full/job.md"))),
            check: shell::CHECK.into_tool(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_specs_are_small_and_stand_alone() {
        let specs: Vec<_> =
            built_in_tools(PromptProfile::Small).iter().map(|tool| tool.spec().clone()).collect();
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
