//! The tools and the system prompt that an agent has for one turn.

use std::sync::{Arc, OnceLock};

use cxagent_protocol::repository::repository_root;
use cxagent_protocol::{EditMode, Withholder};
use cxagent_provider::{PromptProfile, ToolSpec};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::context::AgentContext;
use super::hooks::HookHandler;
use crate::session::{Result, Section};
use crate::tool::Tool;

/// The name of the first section of the system prompt.
pub const BASE_SECTION: &str = "prompt";
pub const PLAN_SECTION: &str = "plan mode";

/// What an agent is given for one turn.
#[derive(Clone, Default)]
pub struct Toolset {
    /// The parts of the system prompt, of which the most specific comes last.
    pub sections: Vec<Section>,
    /// The tools that the model is offered.
    pub tools: Vec<Arc<dyn Tool>>,
    /// The tools that the model may call, but whose definitions it must ask for.
    pub on_demand: Vec<Arc<dyn Tool>>,
    /// The tools that exist but are not on offer.
    pub withheld: Vec<WithheldTool>,
    /// The withheld tools that only a selection leaves out. Plugins may still call them.
    pub deselected: Vec<Arc<dyn Tool>>,
    /// The tool that runs the user's check, which it gets as the argument `command`.
    pub check_tool: Option<Arc<dyn Tool>>,
    /// The tool that reads the session's log. It joins `tools` once the context has lost something.
    pub recall_tool: Option<Arc<dyn Tool>>,
    pub hook_handlers: Vec<Arc<dyn HookHandler>>,
    pub note_sources: Vec<Arc<dyn NoteSource>>,
    /// Why a hook has asked for the turn to end, once one has.
    pub halt: Arc<OnceLock<String>>,
    /// The user gets each of these once in a session.
    pub warnings: Vec<String>,
}

/// Has things to tell the model that depend on what it does during the turn.
pub trait NoteSource: Send + Sync {
    /// Gives the notes that the conversation lacks. This is asked before each step's request, once
    /// a compaction has taken out what it will.
    fn missing_notes(&self, agent: &AgentContext) -> Result<Vec<String>>;
}

#[derive(Clone)]
pub struct WithheldTool {
    pub name: String,
    pub by: Withholder,
}

impl Toolset {
    /// Starts with the sections that every agent gets, and with no tools.
    pub fn new(agent: &AgentContext, profile: PromptProfile) -> Self {
        let base = match profile {
            PromptProfile::Small => include_str!("prompts/system.md"),
            PromptProfile::Full => include_str!("prompts/system-full.md"),
        };
        let cwd = &agent.session.cwd();
        let git = if repository_root(cwd).is_some() { ", in a git repository" } else { "" };
        let system = std::env::consts::OS;
        let today = TimeZone::system().to_datetime(Timestamp::now()).date();
        let place = format!("Working directory: {}{git}, on {system}.", cwd.display());
        let mut sections = vec![
            Section::new(BASE_SECTION, base),
            Section::new("place", &place),
            Section::new("date", &format!("Today is {today}.")),
            Section::new("edit mode", describe_edit_mode(agent)),
        ];
        sections.extend(agent.situation_sections());
        Self { sections, ..Self::default() }
    }

    /// Adds what must come last, once all the tools and the other sections are there.
    pub fn conclude(&mut self, agent: &AgentContext) {
        if self.tools.is_empty() {
            self.sections.push(Section::new("no tools", include_str!("prompts/no-tools.md")));
        }
        self.sections.extend_from_slice(&agent.role.sections);
    }

    /// The sections, with the modes as they are now. Approving a plan changes them within a turn.
    pub(super) fn sections_now(&self, agent: &AgentContext) -> Vec<Section> {
        let mut sections = self.sections.clone();
        if let Some(section) = sections.iter_mut().find(|section| section.name == "edit mode") {
            *section = Section::new("edit mode", describe_edit_mode(agent));
        }
        if agent.parent.is_none() && agent.is_planning() {
            let text =
                format!(include_str!("prompts/plan-mode.md"), path = agent.session_plan_path());
            sections.push(Section::new(PLAN_SECTION, &text));
        }
        sections
    }

    /// The names of all tools, whether they are on offer or not.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let offered = self.tools.iter().chain(&self.on_demand).chain(&self.recall_tool);
        offered.map(|tool| tool.name()).chain(self.withheld.iter().map(|tool| tool.name.as_str()))
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|tool| tool.spec().clone()).collect()
    }
}

/// Describes the mode that is in force, which is `accept-edits` where `contained` can't hold.
fn describe_edit_mode(agent: &AgentContext) -> &'static str {
    let mut mode = agent.root().settings().edits.unwrap_or_default();
    if mode == EditMode::Contained && agent.policy().is_ok_and(|policy| !policy.is_contained()) {
        mode = EditMode::AcceptEdits;
    }
    match mode {
        EditMode::AlwaysAsk | EditMode::Unknown => {
            "Edit mode always-ask: the user approves each change."
        }
        EditMode::AcceptEdits => {
            "Edit mode accept-edits: only project edits and reading need no approval."
        }
        EditMode::Auto => "Edit mode auto: a reviewer approves routine commands.",
        EditMode::Contained => include_str!("prompts/contained.md"),
    }
}
