//! Decides which tools an agent is offered. The gate still judges every call of them.

use std::sync::Arc;

use cxagent_protocol::{Delegation, Withholder};

use super::context::AgentContext;
use super::toolset::{Toolset, WithheldTool};
use crate::config::selection;
use crate::tool::{Tool, ToolFlags};

impl Toolset {
    /// Adds a tool unless something withholds it from the agent, and says whether it was added.
    pub fn offer(&mut self, agent: &AgentContext, tool: Arc<dyn Tool>) -> bool {
        let Some(by) = agent.withholder(tool.name(), tool.flags()) else {
            self.tools.push(tool);
            return true;
        };
        self.withheld.push(WithheldTool { name: tool.name().into(), by });
        if agent.withheld_by_flags(tool.flags()).is_none() {
            self.deselected.push(tool);
        }
        false
    }

    /// Keeps a tool from the model, whatever the selections say. Plugins may still call it.
    pub fn withhold(&mut self, tool: Arc<dyn Tool>, by: Withholder) {
        self.withheld.push(WithheldTool { name: tool.name().into(), by });
        self.deselected.push(tool);
    }

    /// Sets the tool that reads the session's log. It must be the last one offered, since it can
    /// join the list in the middle of a turn. A tool that has its name already keeps that name.
    pub fn offer_recall(&mut self, agent: &AgentContext, tool: Arc<dyn Tool>) {
        if self.names().any(|name| name == tool.name()) {
            return;
        }
        if agent.withholder(tool.name(), tool.flags()).is_none() {
            self.recall_tool = Some(tool.clone());
        }
        let is_needed = agent.session.state().conversation.is_shortened;
        if is_needed {
            self.offer(agent, tool);
        }
    }

    /// Puts the tool that reads the session's log on offer, if the agent may have it.
    pub(super) fn reveal_recall(&mut self) {
        if let Some(recall) = &self.recall_tool
            && self.tools.iter().all(|tool| tool.name() != recall.name())
        {
            self.tools.push(recall.clone());
        }
    }
}

impl AgentContext {
    /// What keeps a tool from this agent, if anything does.
    pub fn withholder(&self, tool: &str, flags: ToolFlags) -> Option<Withholder> {
        self.withheld_by_flags(flags).or_else(|| self.withholding_level(tool))
    }

    /// Whether the tool selections of the config, the session and the prompt let a tool through.
    pub fn selects(&self, tool: &str) -> bool {
        self.withholding_level(tool).is_none()
    }

    /// What keeps a tool with these flags from this agent, whatever the selections say.
    fn withheld_by_flags(&self, flags: ToolFlags) -> Option<Withholder> {
        // The gate would refuse a read-only agent every call of such a tool.
        let is_useless = self.role.is_read_only
            && (flags.writes_remotely || (flags.writes_files && self.plan_path().is_none()));
        if is_useless || (flags.top_level_only && self.parent.is_some()) {
            return Some(Withholder::AgentType);
        }
        if flags.delegating && self.settings().delegation == Some(Delegation::Single) {
            return Some(Withholder::Mode);
        }
        None
    }

    /// The level of selection that removed a tool, unless a later one added it again.
    fn withholding_level(&self, tool: &str) -> Option<Withholder> {
        // A sub-agent's session has the selection of its agent type as its own.
        let (mut withholder, session_level) = match &self.parent {
            Some(parent) => (parent.withholding_level(tool), Withholder::AgentType),
            None => {
                let levels = [&self.config().tools].into_iter().chain(&self.snapshot.project.tools);
                let by_config = levels.fold(None, |earlier, terms| {
                    apply_level(tool, earlier, terms, Withholder::Config)
                });
                (by_config, Withholder::Session)
            }
        };
        withholder =
            apply_level(tool, withholder, &self.session.state().settings.tools, session_level);
        apply_level(tool, withholder, &self.request.overrides.tools, Withholder::Prompt)
    }
}

/// Applies the selection of one level to a tool, which the `earlier` level may have withheld.
fn apply_level(
    tool: &str,
    earlier: Option<Withholder>,
    terms: &Option<Vec<String>>,
    level: Withholder,
) -> Option<Withholder> {
    let Some(terms) = terms else { return earlier };
    if selection::offers(terms, tool, earlier.is_none()) {
        return None;
    }
    Some(earlier.unwrap_or(level))
}
