//! Custom commands: prompts that are kept in `commands/NAME.md`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use cxagent_protocol::{CommandInfo, MAX_LINE_BYTES, SkippedFile};

use super::document::Document;
use super::skipped::skipped;
use crate::features::instructions::{LinkBoundary, Project};

const PLACEHOLDER: &str = "$ARGUMENTS";
const MAX_FILES: usize = 1000;

#[derive(Default)]
pub struct CustomCommands {
    pub by_name: BTreeMap<String, CustomCommand>,
    pub skipped: Vec<SkippedFile>,
}

pub struct CustomCommand {
    pub info: CommandInfo,
    body: String,
}

impl CustomCommands {
    /// For one name the nearest level wins, and the user's own come last.
    pub fn find(project: Option<&Project>, config_dir: &Path, built_in: &[&str]) -> Self {
        let mut found = Self::default();
        if let Some(project) = project {
            for level in project.levels() {
                // Of each level, only the first folder that has a command counts.
                for folder in [".cxagent/commands", ".claude/commands"] {
                    if found.add_folder(&level.join(folder), &project.link_boundary(), built_in) {
                        break;
                    }
                }
            }
        }
        found.add_folder(&config_dir.join("commands"), &LinkBoundary::default(), built_in);
        found
    }

    /// Gives whether the folder holds a valid command.
    fn add_folder(
        &mut self,
        folder: &Path,
        link_boundary: &LinkBoundary,
        built_in: &[&str],
    ) -> bool {
        let files = match candidates(folder, link_boundary) {
            Ok(files) => files,
            Err(error) if error.kind() == ErrorKind::NotFound => return false,
            Err(error) => {
                self.skipped.push(skipped(folder, error));
                return false;
            }
        };
        let mut has_any = false;
        for path in files {
            let command = CustomCommand::read(&path, link_boundary);
            has_any |= command.is_ok();
            if let Err(reason) = command.and_then(|command| self.add(command, built_in)) {
                self.skipped.push(skipped(&path, reason));
            }
        }
        has_any
    }

    fn add(&mut self, command: CustomCommand, built_in: &[&str]) -> Result<()> {
        let name = command.info.name.clone();
        if built_in.contains(&name.as_str()) {
            bail!("/{name} is a built-in command; rename the file");
        }
        if let Some(earlier) = self.by_name.get(&name) {
            let path = earlier.info.path.clone().unwrap_or_default();
            bail!("{} has the same name", path.display());
        }
        self.by_name.insert(name, command);
        Ok(())
    }
}

/// Lists the Markdown files, and also the subfolders so that they are reported. Hidden files, such
/// as an editor's locks, are left out.
fn candidates(folder: &Path, link_boundary: &LinkBoundary) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(link_boundary.resolve(folder)?)? {
        let name = entry?.file_name();
        let path = folder.join(&name);
        let is_markdown =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
        let is_hidden = name.as_encoded_bytes().starts_with(b".");
        if !is_hidden && (is_markdown || path.is_dir()) {
            files.push(path);
        }
        if files.len() > MAX_FILES {
            return Err(io::Error::other(format!("it has over {MAX_FILES} commands")));
        }
    }
    files.sort_unstable();
    Ok(files)
}

impl CustomCommand {
    fn read(path: &Path, link_boundary: &LinkBoundary) -> Result<Self> {
        if path.is_dir() {
            bail!("subfolders are not searched; move its commands one level up");
        }
        let is_separator = |letter: char| letter.is_whitespace() || letter.is_control();
        let name = match path.file_stem().and_then(|stem| stem.to_str()) {
            Some(name) if path.to_str().is_some() && !name.contains(is_separator) => name,
            _ => bail!("its name is not one word; rename the file"),
        };
        let document = Document::read(&link_boundary.resolve(path)?)?;
        let info = CommandInfo {
            name: name.into(),
            description: document.header.description.clone().unwrap_or_else(|| document.opening()),
            argument_hint: document.header.argument_hint,
            path: Some(path.into()),
        };
        Ok(Self { info, body: document.body })
    }

    /// Gives the text to send, unless it would be larger than a prompt can be.
    pub fn prompt(&self, arguments: &str) -> Option<String> {
        match self.body.matches(PLACEHOLDER).count() {
            0 if arguments.is_empty() => Some(self.body.clone()),
            0 => Some(format!("{}\n\n{arguments}", self.body)),
            uses if uses.saturating_mul(arguments.len()) > MAX_LINE_BYTES => None,
            _ => Some(self.body.replace(PLACEHOLDER, arguments)),
        }
    }
}
