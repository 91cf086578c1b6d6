//! Reads instruction files and follows their imports, within the limits and the user's rules.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::bail;
use cxagent_core::agent::AgentContext;
use cxagent_core::config::{DecodedText, LOSES_CHARACTERS, with_plain_line_ends};
use cxagent_core::session::{Result, tokens};
use cxagent_permission::{Visibility, is_secret};

use super::markup;
use super::project::{LinkBoundary, Project};
use crate::features::files::file;

const LEAST_CAP_CHARS: usize = 8000;
const MAX_HOPS: usize = 4;
const MAX_IMPORTS: usize = 200;

#[derive(Clone)]
pub struct File {
    pub path: PathBuf,
    pub real: PathBuf,
    pub text: String,
    pub is_malformed: bool,
}

/// Who wrote the file in which a chain of imports starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    User,
    Project,
}

pub struct Loader<'a> {
    agent: &'a AgentContext,
    pub project: Project,
    /// The most characters that the model gets of one file.
    pub cap: usize,
    /// The real paths of the files that the model has, so that it gets none twice.
    pub loaded: HashSet<PathBuf>,
    pub warnings: Vec<String>,
    imports: usize,
    /// This is built when it is first needed, which in most projects is never.
    visibility: Option<Visibility>,
}

impl<'a> Loader<'a> {
    pub fn new(agent: &'a AgentContext, window: Option<u64>) -> Result<Self> {
        Ok(Self {
            agent,
            project: Project::of(agent)?,
            cap: tokens::to_bytes(window.unwrap_or(0) / 20).max(LEAST_CAP_CHARS),
            loaded: HashSet::new(),
            warnings: Vec::new(),
            imports: 0,
            visibility: None,
        })
    }

    /// Gives nothing for a file that is missing or blank, or that links out of `link_boundary`.
    pub fn read(&mut self, path: PathBuf, link_boundary: &LinkBoundary) -> Option<File> {
        match link_boundary.resolve(&path).and_then(|real| self.start_of(&path, &real)) {
            Ok(file) if file.text.is_empty() => None,
            Ok(file) => Some(file),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => {
                self.skip(&path, error);
                None
            }
        }
    }

    pub fn skip(&mut self, path: &Path, reason: impl Display) {
        self.warnings.push(format!("{} is skipped: {reason}.", path.display()));
    }

    pub fn start_of(&self, path: &Path, real: &Path) -> io::Result<File> {
        // A character takes at most four bytes, so this is enough to tell that a file is too long.
        let start = DecodedText::read(file::open(real)?, self.cap.saturating_mul(5))?;
        let start = start.unless_binary()?;
        let text = with_plain_line_ends(start.text.trim());
        Ok(File { path: path.into(), real: real.into(), text, is_malformed: start.is_malformed })
    }

    /// Whether the agent could read a file. If it couldn't, the user is told that it is skipped.
    pub fn may_show(&mut self, file: &File) -> bool {
        let checked = self.check_visible(&file.real);
        if let Err(reason) = &checked {
            self.skip(&file.path, reason);
        }
        checked.is_ok()
    }

    fn check_visible(&mut self, real: &Path) -> anyhow::Result<()> {
        if is_secret(real) {
            bail!("it usually holds secrets");
        }
        if self.visibility.is_none() {
            self.visibility = Some(Visibility::new(self.agent.policy()?)?);
        }
        if self.visibility.as_ref().is_none_or(|visibility| visibility.hides(real)) {
            bail!("the agent may not read it");
        }
        Ok(())
    }

    /// Gives the file as the model gets it, and then all that it imports. What the model has
    /// already is left out.
    pub fn with_imports(&mut self, file: File, author: Author) -> Vec<File> {
        let mut files = Vec::new();
        self.add(file, author, 0, &mut files);
        files
    }

    fn add(&mut self, mut file: File, author: Author, hops: usize, files: &mut Vec<File>) {
        if !self.loaded.insert(file.real.clone()) {
            return;
        }
        let uncommented = markup::without_comments(&file.text);
        let mentions = markup::mentions(&uncommented);
        // Authors who write for Claude Code count on it that no model sees their comments.
        if is_for_claude(&file.path) {
            file.text = uncommented;
        }
        self.cut(&mut file);
        // This comes after the cut, since the reading of a long file may end within a character.
        if file.is_malformed && file.text.contains(char::REPLACEMENT_CHARACTER) {
            self.warnings.push(format!("{} {LOSES_CHARACTERS}.", file.path.display()));
        }
        let importer = file.clone();
        if !file.text.is_empty() {
            files.push(file);
        }
        for mention in mentions {
            match self.import(&importer, &mention, author, hops + 1) {
                Ok(Some(imported)) => self.add(imported, author, hops + 1, files),
                Ok(None) => {}
                Err(reason) => {
                    let path = importer.path.display();
                    self.warnings
                        .push(format!("@{mention:.200} in {path} is not imported: {reason}."));
                }
            }
        }
    }

    fn cut(&mut self, file: &mut File) {
        let cap = self.cap;
        if let Some((cut, _)) = file.text.char_indices().nth(cap) {
            file.text
                .replace_range(cut.., "\n[The file is cut here. Read it if you need the rest.]");
            let path = file.path.display();
            self.warnings
                .push(format!("{path} is cut: the model gets only its first {cap} characters."));
        }
    }

    /// Gives nothing for a mention that is plain text, or whose file the model has.
    fn import(
        &mut self,
        importer: &File,
        mention: &str,
        author: Author,
        hops: usize,
    ) -> anyhow::Result<Option<File>> {
        let path = match (mention.strip_prefix("~/"), self.agent.env.lookup("HOME")) {
            (Some(below), Some(home)) => Path::new(&home).join(below),
            _ => importer.real.with_file_name(mention),
        };
        let real = match path.canonicalize() {
            Ok(real) if real.is_dir() || self.loaded.contains(&real) => return Ok(None),
            Ok(real) => real,
            Err(_) if !markup::is_surely_a_file(mention) => return Ok(None),
            Err(error) if error.kind() == ErrorKind::NotFound => bail!("there is no such file"),
            Err(error) => return Err(error.into()),
        };
        if hops > MAX_HOPS {
            bail!("imports go at most {MAX_HOPS} files deep");
        }
        if self.imports == MAX_IMPORTS {
            bail!("there can be at most {MAX_IMPORTS} imports");
        }
        // The agent may read nothing in the config directory, but the user's notes may lie there.
        let is_users_note = author == Author::User
            && real.parent() == importer.real.parent()
            && real.extension().is_some_and(|ending| ending == "md");
        if !is_users_note {
            self.check_visible(&real)?;
        }
        if author == Author::Project && !real.starts_with(self.project.root()) {
            let cwd = self.agent.session.cwd();
            if !self.agent.core.projects.allows_import(&cwd, &importer.real, &real)? {
                bail!("it lies outside the project, and waits for `cxagent project approve`");
            }
        }
        let file = self.start_of(&real, &real)?;
        self.imports += 1;
        Ok(Some(file))
    }
}

fn is_for_claude(path: &Path) -> bool {
    path.ends_with("CLAUDE.md")
        || path.ends_with("CLAUDE.local.md")
        || path.ancestors().any(|folder| folder.ends_with(".claude/rules"))
}
