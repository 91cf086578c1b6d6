//! The reports on the types of sub-agent and on the tools.

use std::sync::Arc;

use cxagent_protocol::*;

use super::{Invocation, columns, report};
use crate::agent::{AGENT, Scope};
use crate::config::{AgentType, selection};
use crate::service::{Error, Result, Service};
use crate::session::title;
use crate::subagent::description;

pub(super) async fn agents(invocation: Invocation) -> Result<CommandOutput> {
    let session_id = Some(invocation.session_id());
    let Invocation { service, argument: name, .. } = invocation;
    if name.is_empty() {
        let listed = list(service, build!(ListAgentTypes { session_id })).await?;
        return report(&listed.text, &listed);
    }
    let found = get(service, build!(GetAgentType { name })).await?;
    report(&found.text, &found)
}

pub async fn list(service: Arc<Service>, request: ListAgentTypes) -> Result<AgentTypes> {
    let config = service.host.config().config.clone();
    let withheld_by = match (request.session_id, &config.tools) {
        (Some(id), _) => Scope::outside_turn(service.host.clone(), service.open_top_level(&id)?)
            .withholder(AGENT),
        (None, Some(terms)) if !selection::offers(terms, AGENT, true) => Some(Withholder::Config),
        (None, _) => None,
    };
    let row = |it: &Arc<AgentType>| [it.name.clone(), description(it).replace('\n', " ")];
    let mut text = columns(config.agents.iter().map(row));
    text.extend(withheld_by.map(|by| {
        format!("\n\nNo sub-agent can be started: the tool {AGENT} is withheld by {}.", cause(by))
    }));
    let types = config.agents.iter().map(|agent_type| info(agent_type)).collect();
    Ok(build!(AgentTypes { types, withheld_by, text }))
}

pub async fn get(service: Arc<Service>, request: GetAgentType) -> Result<AgentTypeReport> {
    let found = service.host.config().config.agent_type(&request.name).map_err(Error::not_found)?;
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
    Ok(build!(AgentTypeReport { info: info(&found), text }))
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
    build!(AgentTypeInfo {
        name,
        shipped,
        description,
        briefing,
        provider,
        max_turns,
        tools,
        read_only: is_read_only
    })
}

pub(super) async fn tools(invocation: Invocation) -> Result<CommandOutput> {
    let request = build!(ListTools { session_id: invocation.session_id() });
    let listed = invocation.service.list_tools(request).await?;
    let rows = listed.tools.iter().map(|ToolInfo { name, description, withheld_by, .. }| {
        let first_sentence = description.iter().find_map(|text| text.split_inclusive(". ").next());
        match withheld_by {
            Some(by) => [name.clone(), format!("(withheld by {})", cause(*by))],
            None => [name.clone(), title(first_sentence.unwrap_or_default())],
        }
    });
    report(columns(rows), &listed)
}

fn cause(withholder: Withholder) -> &'static str {
    match withholder {
        Withholder::Config => "llmAgent.tools in the config",
        Withholder::Session => "this session's selection",
        Withholder::Mode => "the mode single",
        _ => "a selection",
    }
}
