//! Custom commands: prompts that are kept in `commands/NAME.md`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Result, bail};
use cxagent_core::config::{Document, LOSES_CHARACTERS};
use cxagent_protocol::{CommandInfo, SkippedFile};

use super::skipped::skipped;
use crate::features::instructions::{LinkBoundary, MarkdownFiles, Project};

const CLAUDE_FOLDER: &str = ".claude/commands";

#[derive(Default)]
pub struct CustomCommands {
    pub by_name: BTreeMap<String, CustomCommand>,
    pub skipped: Vec<SkippedFile>,
}

pub struct CustomCommand {
    pub info: CommandInfo,
    pub body: String,
    /// What the user is told whenever the command runs.
    pub warning: Option<String>,
}

impl CustomCommands {
    /// For one name the nearest level wins, and the user's own come last.
    pub fn find(project: Option<&Project>, config_dir: &Path, built_in: &[&str]) -> Self {
        let mut found = Self::default();
        let home = std::env::home_dir();
        if let Some(project) = project {
            let link_boundary = project.link_boundary();
            for level in project.levels() {
                let has_own =
                    found.add_folder(&level.join(".cxagent/commands"), &link_boundary, built_in);
                let claude = level.join(CLAUDE_FOLDER);
                // The one in the home folder is the user's own, and is read below.
                if home.as_deref() == Some(level) {
                    continue;
                }
                if !has_own {
                    found.add_folder(&claude, &link_boundary, built_in);
                } else if claude.is_dir() {
                    let reason = "the commands in .cxagent/commands take its place; keep them all in one of the two";
                    found.skipped.push(skipped(&claude, reason));
                }
            }
        }
        found.add_folder(&config_dir.join("commands"), &LinkBoundary::default(), built_in);
        if let Some(home) = home {
            found.add_folder(&home.join(CLAUDE_FOLDER), &LinkBoundary::default(), built_in);
        }
        found
    }

    /// Gives whether the folder holds a valid command.
    fn add_folder(
        &mut self,
        folder: &Path,
        link_boundary: &LinkBoundary,
        built_in: &[&str],
    ) -> bool {
        let files = match MarkdownFiles::under(folder, link_boundary) {
            Ok(files) => files,
            Err(error) if error.kind() == ErrorKind::NotFound => return false,
            Err(error) => {
                self.skipped.push(skipped(folder, error));
                return false;
            }
        };
        for (path, error) in files.skipped {
            self.skipped.push(skipped(&path, error));
        }
        let mut has_any = false;
        for path in files.paths {
            let command = CustomCommand::read(&path, folder, link_boundary);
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

impl CustomCommand {
    /// The file `git/commit.md` under `folder` gives the command `git:commit`.
    fn read(path: &Path, folder: &Path, link_boundary: &LinkBoundary) -> Result<Self> {
        let is_separator = |letter: char| letter.is_whitespace() || letter.is_control();
        let name = match path.strip_prefix(folder)?.with_extension("").to_str() {
            Some(name) if path.to_str().is_some() && !name.contains(is_separator) => {
                name.replace('/', ":")
            }
            _ => bail!("its name is not one word; rename the file"),
        };
        let document = Document::read(&link_boundary.resolve(path)?)?;
        let info = CommandInfo {
            name,
            description: document.header.description.clone().unwrap_or_else(|| document.opening()),
            argument_hint: document.header.argument_hint,
            path: Some(path.into()),
        };
        let warning =
            document.is_malformed.then(|| format!("{} {LOSES_CHARACTERS}.", path.display()));
        Ok(Self { info, body: document.body, warning })
    }
}
