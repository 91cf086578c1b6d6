//! Instruction files: the user's own, and then the project's from its root down.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cxagent_core::agent::{AgentContext, Toolset};
use cxagent_core::config::DecodedText;
use cxagent_core::session::{Result, Section};

use super::project::{LinkBoundary, Project};
use crate::features::files::file;

pub const OWN_NAME: &str = "CXAGENT.md";
const NAMES: [&str; 3] = [OWN_NAME, "AGENTS.md", "CLAUDE.md"];
const MAX_CHARS: usize = 8000;

struct File {
    path: PathBuf,
    text: String,
}

pub fn add(agent: &AgentContext, toolset: &mut Toolset) -> Result<()> {
    let warnings = &mut toolset.warnings;
    let own = read(agent.core.paths.config_dir.join(OWN_NAME), &LinkBoundary::default(), warnings);
    for File { path, mut text } in own.into_iter().chain(of_project(agent, warnings)?) {
        let path = path.display();
        if let Some((cut, _)) = text.char_indices().nth(MAX_CHARS) {
            text.replace_range(cut.., "\n[The file is cut here. Read it if you need the rest.]");
            warnings.push(format!(
                "{path} is cut: the model gets only its first {MAX_CHARS} characters."
            ));
        }
        let text = format!(include_str!("prompts/instructions.md"), path = path, text = text);
        toolset.sections.push(Section::new(format!("instructions {path}"), &text));
    }
    Ok(())
}

/// The project's file that is nearest to the working directory.
pub fn governing(agent: &AgentContext) -> Result<Option<PathBuf>> {
    Ok(of_project(agent, &mut Vec::new())?.pop().map(|file| file.path))
}

/// The files of the first name that has any.
fn of_project(agent: &AgentContext, warnings: &mut Vec<String>) -> Result<Vec<File>> {
    let site = Project::of(agent)?;
    let folders = Vec::from_iter(site.levels());
    let link_boundary = &site.link_boundary();
    let mut by_name = NAMES.iter().map(|name| -> Vec<_> {
        folders
            .iter()
            .rev()
            .filter_map(|folder| read(folder.join(name), link_boundary, warnings))
            .collect()
    });
    Ok(by_name.find(|files| !files.is_empty()).unwrap_or_default())
}

/// Gives nothing for a file that is missing or blank, or that links to a place outside `fence`.
fn read(path: PathBuf, link_boundary: &LinkBoundary, warnings: &mut Vec<String>) -> Option<File> {
    match start_of(&path, link_boundary) {
        Ok(text) => (!text.is_empty()).then_some(File { path, text }),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => {
            warnings.push(format!("{} is skipped: {error}.", path.display()));
            None
        }
    }
}

fn start_of(path: &Path, link_boundary: &LinkBoundary) -> io::Result<String> {
    let real = link_boundary.resolve(path)?;
    // This is enough to see a cut, whatever the characters.
    let start = DecodedText::read(file::open(&real)?, MAX_CHARS * 5)?;
    Ok(start.text.trim().replace("\r\n", "\n"))
}
