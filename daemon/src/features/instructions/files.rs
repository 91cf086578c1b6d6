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
    let own_path = agent.core.paths.config_dir.join(OWN_NAME);
    let mut files = Vec::new();
    if let Some(own) = read(own_path, &LinkBoundary::default(), warnings) {
        files.push(own);
    }
    files.extend(of_project(agent, warnings)?);
    for File { path, mut text } in files {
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

/// Gives the project's instruction file that is nearest to the working directory.
pub fn nearest(agent: &AgentContext) -> Result<Option<PathBuf>> {
    Ok(of_project(agent, &mut Vec::new())?.pop().map(|file| file.path))
}

/// Reads the project's files from its root down. Only the first of `NAMES` that has any counts.
fn of_project(agent: &AgentContext, warnings: &mut Vec<String>) -> Result<Vec<File>> {
    let project = Project::of(agent)?;
    let folders: Vec<_> = project.levels().collect();
    let link_boundary = project.link_boundary();
    let mut files = Vec::new();
    for name in NAMES {
        for folder in folders.iter().rev() {
            if let Some(file) = read(folder.join(name), &link_boundary, warnings) {
                files.push(file);
            }
        }
        if !files.is_empty() {
            break;
        }
    }
    Ok(files)
}

/// Gives nothing for a file that is missing or blank, or that links out of `link_boundary`.
fn read(path: PathBuf, link_boundary: &LinkBoundary, warnings: &mut Vec<String>) -> Option<File> {
    match start_of(&path, link_boundary) {
        Ok(text) if text.is_empty() => None,
        Ok(text) => Some(File { path, text }),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => {
            warnings.push(format!("{} is skipped: {error}.", path.display()));
            None
        }
    }
}

fn start_of(path: &Path, link_boundary: &LinkBoundary) -> io::Result<String> {
    let real = link_boundary.resolve(path)?;
    // A character takes at most four bytes, so this is enough to tell that a file is too long.
    let start = DecodedText::read(file::open(&real)?, MAX_CHARS * 5)?;
    Ok(start.text.trim().replace("\r\n", "\n"))
}
