//! Has the person's `CXAGENT.md` import their instruction files where those lie. So they stay one
//! text, and their own imports still work.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cxagent_os::Env;
use cxagent_protocol::{ImportedFile, ImportedSetting};

use crate::config::contents::FileContents;
use crate::config::document::Document;
use crate::config::editing::replace;
use crate::config::foreign::OtherAgent;
use crate::config::project::files::read_all;

const OWN_NAME: &str = "CXAGENT.md";

pub struct Instructions {
    path: PathBuf,
    contents: FileContents,
    home: Option<PathBuf>,
    /// The texts that the model gets, so that it gets no copy of one.
    texts: Vec<String>,
    new_lines: Vec<String>,
    /// Whether the file is a link to another agent's, which must stay as it is.
    is_shared: bool,
}

impl Instructions {
    pub fn read(config_dir: &Path, env: &Env) -> Self {
        let path = config_dir.join(OWN_NAME);
        let real = path.canonicalize().ok();
        let mut is_shared = false;
        for agent in OtherAgent::ALL {
            let Some(folder) = agent.folder(|name| env.lookup(name)) else { continue };
            let is_same = |(name, _): &(PathBuf, _)| folder.join(name).canonicalize().ok() == real;
            is_shared |= real.is_some() && files_of(agent, &folder).iter().any(is_same);
        }
        Self {
            contents: FileContents::read(&path),
            path,
            home: env.lookup("HOME").map(PathBuf::from),
            texts: Vec::new(),
            new_lines: Vec::new(),
            is_shared,
        }
    }

    pub fn add_those_of(&mut self, agent: OtherAgent, folder: &Path) -> Vec<ImportedFile> {
        let mut files = Vec::new();
        for (name, contents) in files_of(agent, folder) {
            let mut file = ImportedFile { path: folder.join(name), ..ImportedFile::default() };
            match contents {
                FileContents::Text(text) => match self.add(&file.path, text.trim()) {
                    Ok(Some(line)) => file
                        .added
                        .push(ImportedSetting { key: OWN_NAME.into(), value: line.into() }),
                    Ok(None) => {}
                    Err(reason) => file.notes.push(format!("it is left out, since {reason}")),
                },
                FileContents::Unreadable { reason } => file.problem = Some(reason),
                FileContents::Missing => continue,
            }
            files.push(file);
        }
        files
    }

    /// Gives the line that imports the file, if that is new. An error says why it is left out.
    fn add(&mut self, path: &Path, text: &str) -> Result<Option<String>, String> {
        if let FileContents::Unreadable { reason } = &self.contents {
            return Err(format!("{OWN_NAME} can't be used: {reason}"));
        }
        if self.own_text().contains(text) || self.texts.iter().any(|known| known == text) {
            return Ok(None);
        }
        if Document::parse(text).is_ok_and(|rule| !rule.header.paths().is_empty()) {
            return Err("only a project's rules can have paths".into());
        }
        self.texts.push(text.into());
        let name = match self.home.as_ref().and_then(|home| path.strip_prefix(home).ok()) {
            Some(below) => Path::new("~").join(below),
            None => path.into(),
        };
        let line = format!("@{}", name.display()).replace(' ', "\\ ");
        if self.own_text().contains(&line) {
            return Ok(None);
        }
        if self.is_shared {
            return Err(format!("{OWN_NAME} is a link to another agent's file"));
        }
        if line.contains(['#', '<', '`', '\n']) {
            return Err("an import can't name its path".into());
        }
        self.new_lines.push(line.clone());
        Ok(Some(line))
    }

    /// The new lines come first, since only the start of a long file is read.
    pub fn write(&self) -> Result<()> {
        if self.new_lines.is_empty() {
            return Ok(());
        }
        let old = self.own_text();
        let gap = if old.is_empty() { "" } else { "\n" };
        replace(&self.path, &format!("{}\n{gap}{old}", self.new_lines.join("\n")))
    }

    fn own_text(&self) -> &str {
        match &self.contents {
            FileContents::Text(text) => text,
            FileContents::Missing | FileContents::Unreadable { .. } => "",
        }
    }
}

fn files_of(agent: OtherAgent, folder: &Path) -> Vec<(PathBuf, FileContents)> {
    let patterns: &[&str] = match agent {
        OtherAgent::Claude => &["CLAUDE.md", "rules/*.md"],
        OtherAgent::Codex if folder.join("AGENTS.override.md").exists() => &["AGENTS.override.md"],
        OtherAgent::Codex | OtherAgent::Opencode => &["AGENTS.md"],
    };
    patterns.iter().flat_map(|pattern| read_all(folder, pattern)).collect()
}
