//! Gives an agent its instruction files: the user's own, and then the project's from its root down.

use std::sync::Arc;

use cxagent_core::agent::{AgentContext, Toolset};
use cxagent_core::session::{Result, Section};

use super::files::{self, Named, OWN_NAME, Rule};
use super::loader::{Author, File, Loader};
use super::nested::NestedFiles;
use super::project::LinkBoundary;

const MAX_WARNINGS: usize = 10;
/// Imports and rules together may take this many times as much as one file.
const FURTHER_FILES_SHARE: usize = 3;

pub fn add(agent: &AgentContext, window: Option<u64>, toolset: &mut Toolset) -> Result<()> {
    let mut loader = Loader::new(agent, window)?;
    let own = loader.read(agent.core.paths.config_dir.join(OWN_NAME), &LinkBoundary::default());
    let folders = files::from_root_down(&loader);
    let named = Named::find(&mut loader, &folders, None);

    let mut files = Vec::new();
    if let Some(own) = &own {
        files.extend(loader.with_imports(own.clone(), Author::User));
    }
    for file in &named.files {
        files.extend(loader.with_imports(file.clone(), Author::Project));
    }
    let mut scoped_rules = Vec::new();
    for folder in &folders {
        for rule in Rule::find(&mut loader, folder) {
            match rule.scope {
                Some(_) => scoped_rules.push(rule),
                None => files.extend(loader.with_imports(rule.file, Author::Project)),
            }
        }
    }
    named.report_hidden(&mut loader);

    let mut room = loader.cap.saturating_mul(FURTHER_FILES_SHARE);
    for File { path, real, mut text, .. } in files {
        let path = path.display();
        let is_further = !own.iter().chain(&named.files).any(|main| main.real == real);
        if is_further {
            if let Some(left) = room.checked_sub(text.chars().count()) {
                room = left;
            } else {
                text = "[There is no room for this file. Read it if you need it.]".into();
                loader.warnings.push(format!(
                    "{path} is only named to the model: imports and rules have filled their share of the window."
                ));
            }
        }
        let text = format!(include_str!("prompts/instructions.md"), path = path, text = text);
        toolset.sections.push(Section::new(format!("instructions {path}"), &text));
    }

    let Loader { mut warnings, loaded, .. } = loader;
    if warnings.len() > MAX_WARNINGS {
        let more = warnings.split_off(MAX_WARNINGS).len();
        warnings.push(format!("The instruction files have {more} more problems."));
    }
    toolset.warnings.extend(warnings);
    toolset.note_sources.push(Arc::new(NestedFiles::new(
        window,
        named.name,
        folders,
        loaded,
        scoped_rules,
    )));
    Ok(())
}
