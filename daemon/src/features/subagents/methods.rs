//! The methods that list the types of agent, and the list of a session's tools.

use std::path::Path;
use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::config::{AgentType, Config, selection};
use cxagent_core::session::{Error, Result, TurnRequest};
use cxagent_protocol::{
    AgentTypeInfo, AgentTypeReport, AgentTypes, GetAgentType, ListAgentTypes, ListTools, Settings,
    ToolInfo, Tools, Withholder,
};

use super::tool::{AGENT_FLAGS, description};
use crate::daemon::Daemon;
use crate::invocation::columns;
use crate::params;
use crate::tool_names::AGENT;

pub async fn list_types(daemon: Arc<Daemon>, request: ListAgentTypes) -> Result<AgentTypes> {
    let session = request.session_id.map(|id| daemon.open_top_level(&id)).transpose()?;
    let agent = session.map(|session| AgentContext::outside_turn(daemon.core.clone(), session));
    let config = match &agent {
        Some(agent) => agent.snapshot.config.clone(),
        None => config_in(&daemon, request.cwd.as_deref())?,
    };
    let withheld_by = match (agent, &config.tools) {
        (Some(agent), _) => agent.withholder(AGENT, AGENT_FLAGS),
        (None, Some(terms)) if !selection::offers(terms, AGENT, true) => Some(Withholder::Config),
        (None, _) => None,
    };
    let rows = config
        .agents
        .iter()
        .map(|agent_type| [agent_type.name.clone(), description(agent_type).to_owned()]);
    let mut text = columns(rows);
    if let Some(withholder) = withheld_by {
        let cause = describe_withholder(withholder);
        text +=
            &format!("\n\nNo sub-agent can be started: the tool {AGENT} is withheld by {cause}.");
    }
    let types = config.agents.iter().map(|agent_type| info(agent_type)).collect();
    Ok(AgentTypes { types, withheld_by, text })
}

fn config_in(daemon: &Daemon, cwd: Option<&Path>) -> Result<Arc<Config>> {
    let snapshot = match cwd {
        Some(cwd) => daemon.core.config_in(&params::real_folder(cwd)?),
        None => daemon.core.config(),
    };
    Ok(snapshot.config.clone())
}

pub async fn get_type(daemon: Arc<Daemon>, request: GetAgentType) -> Result<AgentTypeReport> {
    let config = config_in(&daemon, request.cwd.as_deref())?;
    let found = config.agent_type(&request.name).map_err(Error::not_found)?;
    let inherited = || "inherited".to_owned();
    let steps = match found.max_turns {
        None => inherited(),
        Some(0) => "no cap".to_owned(),
        Some(cap) => cap.to_string(),
    };
    let tools = match &found.tools {
        None => inherited(),
        Some(terms) => format!("[{}]", terms.join(", ")),
    };
    let read_only = if found.is_read_only { "yes" } else { "no" };
    let settings = [
        ["Provider".into(), found.provider.clone().unwrap_or_else(inherited)],
        ["Steps".into(), steps],
        ["Tools".into(), tools],
        ["Read-only".into(), read_only.into()],
    ];
    let text = format!(
        "{} ({})\n{}\n\n\
         Description. Only the parent reads it, to choose the type:\n{}\n\n\
         Briefing. Only the sub-agent reads it:\n{}",
        found.name,
        if found.is_shipped { "shipped" } else { "from the config" },
        columns(settings),
        description(&found),
        found.briefing.as_deref().unwrap_or("(none)"),
    );
    Ok(AgentTypeReport { info: info(&found), text })
}

fn info(agent_type: &AgentType) -> AgentTypeInfo {
    AgentTypeInfo {
        name: agent_type.name.clone(),
        shipped: agent_type.is_shipped,
        description: agent_type.description.clone(),
        briefing: agent_type.briefing.clone(),
        provider: agent_type.provider.clone(),
        max_turns: agent_type.max_turns,
        tools: agent_type.tools.clone(),
        read_only: agent_type.is_read_only,
    }
}

pub async fn list_tools(daemon: Arc<Daemon>, request: ListTools) -> Result<Tools> {
    let session = daemon.open_top_level(&request.session_id)?;
    let overrides = Settings { tools: request.tools, ..Default::default() };
    let overrides = params::check_settings(&daemon, overrides, &session.cwd())?;
    let agent = Arc::new(AgentContext {
        request: TurnRequest { overrides, ..TurnRequest::default() }.into(),
        ..AgentContext::outside_turn(daemon.core.clone(), session)
    });
    let toolset = daemon.build_toolset_outside_turn(&agent).await?;
    let mut tools = Vec::new();
    let on_demand = toolset.on_demand.iter().map(|tool| tool.spec().clone());
    for spec in toolset.specs().into_iter().chain(on_demand) {
        tools.push(ToolInfo {
            name: spec.name,
            description: Some(spec.description),
            withheld_by: None,
        });
    }
    for tool in toolset.withheld {
        tools.push(ToolInfo { name: tool.name, description: None, withheld_by: Some(tool.by) });
    }
    Ok(Tools { tools })
}

pub fn describe_withholder(withholder: Withholder) -> &'static str {
    match withholder {
        Withholder::Config => "llmAgent.tools in the config",
        Withholder::Session => "this session's selection",
        Withholder::Mode => "the mode single",
        Withholder::Unattended => "a start with nobody there to answer",
        _ => "a selection",
    }
}
