//! The system prompt and the tool list. Both are frozen, and changes reach the model as notes.

use std::sync::Arc;

use cxagent_protocol::EditMode;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::turn::Turn;
use super::{Halt, Listener, Scope};
use crate::permission::repository_root;
use crate::provider::ToolSpec;
use crate::session::{Aside, Edit, Prefix, Result, Section};
use crate::tools::Tool;

const BASE: &str = "prompt";

/// What an agent is given for one turn.
#[derive(Default)]
pub struct Equipment {
    /// The system prompt, the most specific part last.
    pub sections: Vec<Section>,
    pub tools: Vec<Arc<dyn Tool>>,
    /// The names of tools that exist but are not on offer.
    pub withheld: Vec<String>,
    /// Those of them that only a selection withholds.
    pub spare: Vec<Arc<dyn Tool>>,
    pub listeners: Vec<Arc<dyn Listener>>,
    /// For the user, who gets each once in a session.
    pub warnings: Vec<String>,
}

impl Equipment {
    /// What every agent is told, and no tools.
    pub fn new(scope: &Scope) -> Self {
        let cwd = &scope.session.cwd;
        let git = if repository_root(cwd).is_some() { ", in a git repository" } else { "" };
        let system = std::env::consts::OS;
        let today = TimeZone::system().to_datetime(Timestamp::now()).date();
        let sections = vec![
            Section::new(BASE, include_str!("prompts/system.md")),
            Section::new(
                "place",
                &format!("Working directory: {}{git}, on {system}.", cwd.display()),
            ),
            Section::new("date", &format!("Today is {today}.")),
            Section::new("edit mode", edit_mode(scope.root().settings().edits.unwrap_or_default())),
        ];
        Self { sections, ..Self::default() }
    }

    /// Adds what must come last, once all the tools and the other sections are there.
    pub fn conclude(&mut self, scope: &Scope) {
        if self.tools.is_empty() {
            self.sections.push(Section::new("no tools", include_str!("prompts/no-tools.md")));
        }
        self.sections.extend_from_slice(&scope.role.sections);
    }

    /// Of all tools, on offer or not.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().map(|tool| tool.name()).chain(self.withheld.iter().map(String::as_str))
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|tool| tool.spec()).collect()
    }
}

fn edit_mode(mode: EditMode) -> &'static str {
    match mode {
        EditMode::AlwaysAsk => "Edit mode always-ask: the user approves each change.",
        EditMode::AcceptEdits => "Edit mode accept-edits: the user is asked where needed.",
        EditMode::Auto => "Edit mode auto: a reviewer approves routine commands.",
    }
}

impl Turn {
    /// Brings the user's and the model's knowledge up to date at the start of a turn.
    pub(super) fn brief(&self) -> Result<(), Halt> {
        self.warn()?;
        let mut edit = self.scope.edit()?;
        let fresh = self.prefix();
        match &edit.conversation.prefix {
            Some(frozen) if frozen.model == fresh.model && frozen.tools == fresh.tools => {
                tell_changes(&mut edit, fresh.sections)?;
            }
            _ => edit.aside(Aside::Prefix(fresh))?,
        }
        Ok(())
    }

    /// A sub-agent's warnings go to the top-level session, which is the one that people watch.
    fn warn(&self) -> Result<()> {
        let (problems, model) = (self.scope.snapshot.problems(), self.model.warnings());
        let mut edit = self.scope.root().edit()?;
        let warnings = problems.iter().chain(&model).chain(&self.equipment.warnings);
        let mut warnings = warnings.map(String::as_str).chain(edit.environment_warning());
        warnings.try_for_each(|warning| edit.warn_once(warning))
    }

    pub(super) fn prefix(&self) -> Prefix {
        let config = self.model.config();
        Prefix {
            model: format!("{}/{}/{}", config.name, config.kind, config.model),
            sections: self.equipment.sections.clone(),
            tools: self.equipment.specs(),
        }
    }
}

fn tell_changes(edit: &mut Edit, sections: Vec<Section>) -> Result<()> {
    let told = &edit.conversation.told;
    let removed = told.iter().filter(|old| sections.iter().all(|new| new.name != old.name));
    let mut changes: Vec<_> = removed.map(|old| Section::new(&old.name, "")).collect();
    // The base text changes only with an upgrade, and the old one serves until the next rebuild.
    changes.extend(sections.into_iter().filter(|new| new.name != BASE && !told.contains(new)));
    for section in changes {
        let Section { name, text } = &section;
        edit.aside(Aside::note(&match text.is_empty() {
            true => format!(include_str!("prompts/removed.md"), name = name),
            false => format!(include_str!("prompts/changed.md"), name = name, text = text),
        }))?;
        edit.aside(Aside::Told(section))?;
    }
    Ok(())
}
