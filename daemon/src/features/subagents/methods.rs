//! The methods that list the types of agent, and the list of a session's tools.

use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::config::{AgentType, selection};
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
    let config = daemon.core.config().config.clone();
    let withheld_by = match (request.session_id, &config.tools) {
        (Some(id), _) => {
            AgentContext::outside_turn(daemon.core.clone(), daemon.open_top_level(&id)?)
                .withholder(AGENT, AGENT_FLAGS)
        }
        (None, Some(terms)) if !selection::offers(terms, AGENT, true) => Some(Withholder::Config),
        (None, _) => None,
    };
    let row = |it: &Arc<AgentType>| [it.name.clone(), description(it).replace('\n', " ")];
    let mut text = columns(config.agents.iter().map(row));
    text.extend(withheld_by.map(|by| {
        format!("\n\nNo sub-agent can be started: the tool {AGENT} is withheld by {}.", cause(by))
    }));
    let types = config.agents.iter().map(|agent_type| info(agent_type)).collect();
    Ok(AgentTypes { types, withheld_by, text })
}

pub async fn get_type(daemon: Arc<Daemon>, request: GetAgentType) -> Result<AgentTypeReport> {
    let found = daemon.core.config().config.agent_type(&request.name).map_err(Error::not_found)?;
    let steps = found.max_turns.map(|cap| if cap == 0 { "no cap".into() } else { cap.to_string() });
    let tools = found.tools.as_ref().map(|terms| format!("[{}]", terms.join(", ")));
    let read_only = Some(if found.is_read_only { "yes" } else { "no" }.to_owned());
    let provider = found.provider.clone();
    let settings =
        [("Provider", provider), ("Steps", steps), ("Tools", tools), ("Read-only", read_only)];
    let settings = settings.map(|(name, value)| [name.into(), value.unwrap_or("inherited".into())]);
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
    let AgentType {
        name,
        is_shipped,
        description,
        briefing,
        provider,
        max_turns,
        tools,
        is_read_only,
    } = agent_type.clone();
    let shipped = is_shipped;
    AgentTypeInfo {
        name,
        shipped,
        description,
        briefing,
        provider,
        max_turns,
        tools,
        read_only: is_read_only,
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
    let offered = toolset.specs().into_iter();
    let offered = offered.map(|spec| ToolInfo {
        name: spec.name,
        description: Some(spec.description),
        withheld_by: None,
    });
    let withheld = toolset.withheld.into_iter();
    let withheld = withheld.map(|tool| ToolInfo {
        withheld_by: Some(tool.by),
        name: tool.name,
        description: None,
    });
    Ok(Tools { tools: offered.chain(withheld).collect() })
}

pub fn cause(withholder: Withholder) -> &'static str {
    match withholder {
        Withholder::Config => "llmAgent.tools in the config",
        Withholder::Session => "this session's selection",
        Withholder::Mode => "the mode single",
        _ => "a selection",
    }
}
