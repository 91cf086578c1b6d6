//! The system prompt and the tool list. Both are frozen, and changes reach the model as notes.

use super::situation::UNCOMMITTED_SECTION;
use super::toolset::{BASE_SECTION, PLAN_SECTION};
use super::turn::TurnLoop;
use crate::session::{Prefix, PrivateEntry, Result, Section, Transaction};

impl TurnLoop {
    /// Freezes a new prefix if the model or the tools have changed. Otherwise the old one stays, so
    /// that the server's cache holds, and notes tell the model of changed sections.
    pub(super) fn update_prefix(&self) -> Result<()> {
        let fresh = self.build_prefix();
        let mut transaction = self.agent.transaction()?;
        match &transaction.conversation.prefix {
            Some(frozen) if frozen.model == fresh.model && frozen.tools == fresh.tools => {
                add_change_notes(&mut transaction, fresh.sections)?;
            }
            _ => transaction.append_private(PrivateEntry::Prefix(fresh))?,
        }
        Ok(())
    }

    /// Tells the model if plan mode was switched on or off during the turn.
    pub(super) fn follow_plan_mode(&self) -> Result<()> {
        let is_plan = |section: &Section| section.name == PLAN_SECTION;
        let is_told = self.agent.session.state().conversation.known_sections.iter().any(is_plan);
        if self.agent.parent.is_none() && is_told != self.agent.is_planning() {
            self.update_prefix()?;
        }
        Ok(())
    }

    /// A sub-agent's warnings go to the top-level session, which is the one that people watch.
    pub(super) fn show_warnings(&self) -> Result<()> {
        let problems = self.agent.snapshot.problems();
        let model_warnings = self.model.warnings();
        let mut transaction = self.agent.root().transaction()?;
        for warning in problems.iter().chain(&model_warnings).chain(&self.toolset.warnings) {
            transaction.warn_once(warning)?;
        }
        if let Some(warning) = transaction.environment_warning() {
            transaction.warn_once(warning)?;
        }
        Ok(())
    }

    pub(super) fn build_prefix(&self) -> Prefix {
        let config = self.model.config();
        Prefix {
            model: format!("{}/{}/{}", config.name, config.kind, config.model),
            sections: self.toolset.sections_now(&self.agent),
            tools: self.toolset.specs(),
        }
    }
}

fn add_change_notes(transaction: &mut Transaction, sections: Vec<Section>) -> Result<()> {
    let known = &transaction.conversation.known_sections;
    let mut changes = Vec::new();
    for old in known {
        if old.name != UNCOMMITTED_SECTION && !sections.iter().any(|new| new.name == old.name) {
            changes.push(Section::new(&old.name, ""));
        }
    }
    for new in sections {
        // The base text changes only with an upgrade, and the old one serves until the next rebuild.
        if new.name != BASE_SECTION && !known.contains(&new) {
            changes.push(new);
        }
    }
    for section in changes {
        let Section { name, text } = &section;
        let note = if text.is_empty() {
            format!(include_str!("prompts/removed.md"), name = name)
        } else {
            format!(include_str!("prompts/changed.md"), name = name, text = text)
        };
        transaction.append_private(PrivateEntry::note(&note))?;
        transaction.append_private(PrivateEntry::SectionChanged(section))?;
    }
    Ok(())
}
