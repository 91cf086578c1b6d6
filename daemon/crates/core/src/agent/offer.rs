//! Which tools an agent is offered. The gate still judges every call of them.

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
        let narrow = |outer: Option<Withholder>, terms: &Option<Vec<String>>, level| match terms {
            Some(terms) if selection::offers(terms, tool, outer.is_none()) => None,
            Some(_) => outer.or(Some(level)),
            None => outer,
        };
        // A child's session has its type's selection as its own.
        let (outer, level) = match &self.parent {
            Some(parent) => (parent.withholding_level(tool), Withholder::AgentType),
            None => (narrow(None, &self.config().tools, Withholder::Config), Withholder::Session),
        };
        let of_session = narrow(outer, &self.session.state().settings.tools, level);
        narrow(of_session, &self.request.overrides.tools, Withholder::Prompt)
    }
}
