//! Custom commands: prompts that are kept in `commands/NAME.md`.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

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
    pub fn find(site: Option<&Project>, config_dir: &Path, built_in: &[&str]) -> Self {
        let mut found = Self::default();
        if let Some(site) = site {
            for level in site.levels() {
                let mut folders = [".cxagent/commands", ".claude/commands"].into_iter();
                folders.any(|folder| {
                    found.add_folder(&level.join(folder), &site.link_boundary(), built_in)
                });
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
        let files = candidates(folder, link_boundary).unwrap_or_else(|error| {
            let is_there = error.kind() != ErrorKind::NotFound;
            self.skipped.extend(is_there.then(|| skipped(folder, error)));
            Vec::new()
        });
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

    fn add(&mut self, command: CustomCommand, built_in: &[&str]) -> Result<(), String> {
        let name = command.info.name.clone();
        if built_in.contains(&name.as_str()) {
            return Err(format!("/{name} is a built-in command; rename the file"));
        }
        match self.by_name.entry(name) {
            Entry::Vacant(free) => _ = free.insert(command),
            Entry::Occupied(taken) => {
                let winner = taken.get().info.path.clone().unwrap_or_default();
                return Err(format!("{} has the same name", winner.display()));
            }
        }
        Ok(())
    }
}

/// Markdown files, and subfolders so that they are reported. What is hidden is an editor's lock or
/// the like.
fn candidates(folder: &Path, link_boundary: &LinkBoundary) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(link_boundary.resolve(folder)?)? {
        let name = entry?.file_name();
        let path = folder.join(&name);
        let is_markdown = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
        let is_hidden = name.as_encoded_bytes().starts_with(b".");
        files.extend((!is_hidden && (is_markdown || path.is_dir())).then_some(path));
        if files.len() > MAX_FILES {
            return Err(io::Error::other(format!("it has over {MAX_FILES} commands")));
        }
    }
    files.sort_unstable();
    Ok(files)
}

impl CustomCommand {
    fn read(path: &Path, link_boundary: &LinkBoundary) -> Result<Self, String> {
        if path.is_dir() {
            return Err("subfolders are not searched; move its commands one level up".into());
        }
        let is_word =
            |name: &&str| !name.contains(|it: char| it.is_whitespace() || it.is_control());
        let name = path.to_str().and(path.file_stem()).and_then(|name| name.to_str());
        let name = name.filter(is_word).ok_or("its name is not one word; rename the file")?;
        let document =
            Document::read(&link_boundary.resolve(path).map_err(|error| error.to_string())?)?;
        let info = CommandInfo {
            name: name.into(),
            description: document.header.description.clone().unwrap_or_else(|| document.opening()),
            argument_hint: document.header.argument_hint,
            path: Some(path.into()),
        };
        Ok(Self { info, body: document.body })
    }

    /// The text to send, unless it would be larger than a prompt can be.
    pub fn prompt(&self, arguments: &str) -> Option<String> {
        match self.body.matches(PLACEHOLDER).count() {
            0 if arguments.is_empty() => Some(self.body.clone()),
            0 => Some(format!("{}\n\n{arguments}", self.body)),
            uses if uses.saturating_mul(arguments.len()) > MAX_LINE_BYTES => None,
            _ => Some(self.body.replace(PLACEHOLDER, arguments)),
        }
    }
}
