//! The system prompt and the tool list. Both are frozen, and changes reach the model as notes.

use super::abort::TurnAbort;
use super::hooks::HookHandler;
use super::toolset::BASE;
use super::turn::TurnLoop;
use crate::session::{Prefix, PrivateEntry, Result, Section, Transaction};
use crate::tool::Tool;

impl TurnLoop {
    /// Brings the user's and the model's knowledge up to date at the start of a turn.
    pub(super) fn brief(&self) -> Result<(), TurnAbort> {
        self.warn()?;
        let mut transaction = self.agent.transaction()?;
        let fresh = self.prefix();
        match &transaction.conversation.prefix {
            Some(frozen) if frozen.model == fresh.model && frozen.tools == fresh.tools => {
                tell_changes(&mut transaction, fresh.sections)?;
            }
            _ => transaction.append_private(PrivateEntry::Prefix(fresh))?,
        }
        Ok(())
    }

    /// A sub-agent's warnings go to the top-level session, which is the one that people watch.
    fn warn(&self) -> Result<()> {
        let problems = self.agent.snapshot.problems();
        let model = self.model.warnings();
        let mut transaction = self.agent.root().transaction()?;
        let warnings = problems.iter().chain(&model).chain(&self.toolset.warnings);
        let mut warnings = warnings.map(String::as_str).chain(transaction.environment_warning());
        for warning in warnings {
            transaction.warn_once(warning)?;
        }
        Ok(())
    }

    pub(super) fn prefix(&self) -> Prefix {
        let config = self.model.config();
        Prefix {
            model: format!("{}/{}/{}", config.name, config.kind, config.model),
            sections: self.toolset.sections.clone(),
            tools: self.toolset.specs(),
        }
    }
}

fn tell_changes(transaction: &mut Transaction, sections: Vec<Section>) -> Result<()> {
    let told = &transaction.conversation.known_sections;
    let removed = told.iter().filter(|old| sections.iter().all(|new| new.name != old.name));
    let mut changes: Vec<_> = removed.map(|old| Section::new(&old.name, "")).collect();
    // The base text changes only with an upgrade, and the old one serves until the next rebuild.
    changes.extend(sections.into_iter().filter(|new| new.name != BASE && !told.contains(new)));
    for section in changes {
        let Section { name, text } = &section;
        transaction.append_private(PrivateEntry::note(&if text.is_empty() {
            format!(include_str!("prompts/removed.md"), name = name)
        } else {
            format!(include_str!("prompts/changed.md"), name = name, text = text)
        }))?;
        transaction.append_private(PrivateEntry::SectionChanged(section))?;
    }
    Ok(())
}
