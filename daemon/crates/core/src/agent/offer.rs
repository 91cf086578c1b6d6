//! Which tools an agent is offered. The gate still judges every call of them.

use std::sync::Arc;

use cxagent_protocol::{Delegation, Withholder};

use super::context::AgentContext;
use super::toolset::Toolset;
use crate::config::selection;
use crate::tool::Tool;

pub const AGENT: &str = "agent";
pub const WORKFLOW: &str = "workflow";
const NEVER_FOR_A_CHILD: [&str; 4] = [AGENT, WORKFLOW, "ask_user", "automation"];

impl Toolset {
    /// Adds a tool that selections apply to, and says whether they let it through.
    pub fn offer(&mut self, agent: &AgentContext, tool: Arc<dyn Tool>) -> bool {
        let is_offered = agent.offers(tool.name());
        if is_offered {
            self.tools.push(tool);
        } else {
            self.withheld.push(tool.name().into());
            self.spare.extend(agent.bar(tool.name()).is_none().then_some(tool));
        }
        is_offered
    }
}

impl AgentContext {
    pub fn offers(&self, tool: &str) -> bool {
        self.withholder(tool).is_none()
    }

    /// What keeps a tool from this agent.
    pub fn withholder(&self, tool: &str) -> Option<Withholder> {
        self.bar(tool).or_else(|| self.withholding_level(tool))
    }

    /// What keeps a tool from this agent whatever the selections say.
    fn bar(&self, tool: &str) -> Option<Withholder> {
        // The gate would refuse every call of such a tool.
        let is_useless = match tool {
            "write_file" | "replace_in_file" => {
                self.role.is_read_only && self.plan_path().is_none()
            }
            "http_request" => self.role.is_read_only,
            _ => false,
        };
        let is_barred = is_useless || (self.parent.is_some() && NEVER_FOR_A_CHILD.contains(&tool));
        match tool {
            _ if is_barred => Some(Withholder::AgentType),
            AGENT | WORKFLOW if self.settings().delegation == Some(Delegation::Single) => {
                Some(Withholder::Mode)
            }
            _ => None,
        }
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
