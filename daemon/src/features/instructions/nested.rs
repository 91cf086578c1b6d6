//! Instructions for a part of the project, which reach the model once it has seen a file there.
//!
//! The conversation itself shows what the model has been told, so nothing more is stored, and a
//! note comes again after a compaction or a rewind has taken it out.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_core::agent::{AgentContext, NoteSource};
use cxagent_core::session::{PrivateEntry, Result};
use cxagent_provider::Message;
use parking_lot::Mutex;

use super::files::{Named, Rule};
use super::loader::{Author, File, Loader};

/// What lies under these was written for another project.
const FOREIGN_FOLDERS: [&str; 4] = ["node_modules", "site-packages", ".git", ".claude"];
const NO_ROOM: &str = "[Read this file before you change anything that it is for.]";

pub struct NestedFiles {
    window: Option<u64>,
    /// The name that the project's files in the system prompt have.
    name: Option<usize>,
    found: Mutex<Found>,
}

/// What is known in this turn. Each folder is looked at once.
#[derive(Default)]
struct Found {
    /// These are looked up before each request, and a path takes several times as long to hash.
    seen_files: HashSet<OsString>,
    folders: HashSet<PathBuf>,
    loaded: HashSet<PathBuf>,
    /// The rules for which no file has been seen yet.
    scoped_rules: Vec<Rule>,
    notes: Vec<Note>,
    /// The most characters of new notes before one request.
    room: usize,
}

struct Note {
    heading: String,
    text: String,
}

impl NestedFiles {
    /// `folders` and `loaded` are what the system prompt covers.
    pub fn new(
        window: Option<u64>,
        name: Option<usize>,
        folders: Vec<PathBuf>,
        loaded: HashSet<PathBuf>,
        scoped_rules: Vec<Rule>,
    ) -> Self {
        let found = Found {
            folders: HashSet::from_iter(folders),
            loaded,
            scoped_rules,
            ..Found::default()
        };
        Self { window, name, found: Mutex::new(found) }
    }

    fn look_around(
        &self,
        paths: Vec<PathBuf>,
        found: &mut Found,
        agent: &AgentContext,
    ) -> Result<()> {
        let mut loader = Loader::new(agent, self.window)?;
        loader.loaded = std::mem::take(&mut found.loaded);
        found.room = loader.cap.saturating_mul(2);
        for path in paths {
            for folder in folders_above(&path, loader.project.root()) {
                if found.folders.insert(folder.clone()) {
                    found.add_folder(folder, self.name, &mut loader);
                }
            }
            for Rule { file, scope } in std::mem::take(&mut found.scoped_rules) {
                match scope {
                    Some(scope) if scope.covers(&path) => {
                        found.add_notes(file, &scope.description, &mut loader)
                    }
                    scope => found.scoped_rules.push(Rule { file, scope }),
                }
            }
            found.seen_files.insert(path.into());
        }
        found.loaded = loader.loaded;
        for warning in &loader.warnings {
            agent.root().transaction()?.warn_once(warning)?;
        }
        Ok(())
    }
}

impl NoteSource for NestedFiles {
    fn missing_notes(&self, agent: &AgentContext) -> Result<Vec<String>> {
        let mut found = self.found.lock();
        let mut new_files = Vec::new();
        for path in agent.session.state().file_hashes.keys() {
            if !found.seen_files.contains(path.as_os_str()) {
                new_files.push(path.clone());
            }
        }
        if new_files.iter().all(|path| found.has_all_for(path)) {
            found.seen_files.extend(new_files.into_iter().map(OsString::from));
        } else {
            new_files.sort_unstable();
            self.look_around(new_files, &mut found, agent)?;
        }
        if found.notes.is_empty() {
            return Ok(Vec::new());
        }
        let messages = agent.session.state().conversation.messages.clone();
        let mut room = found.room;
        let mut missing = Vec::new();
        for Note { heading, text } in found.notes.iter().filter(|note| !note.is_in(&messages)) {
            if let Some(left) = room.checked_sub(text.chars().count()) {
                room = left;
                missing.push(format!("{heading}{text}"));
            } else {
                missing.push(format!("{heading}{NO_ROOM}"));
            }
        }
        Ok(missing)
    }
}

impl Found {
    /// Whether a look around this file is sure to find nothing new.
    fn has_all_for(&self, file: &Path) -> bool {
        let is_in_known_folder = file.parent().is_some_and(|folder| self.folders.contains(folder));
        is_in_known_folder && self.scoped_rules.is_empty()
    }

    fn add_folder(&mut self, folder: PathBuf, name: Option<usize>, loader: &mut Loader) {
        let scope = format!("the files under {}", folder.display());
        let named = Named::find(loader, std::slice::from_ref(&folder), name);
        for file in &named.files {
            if loader.may_show(file) {
                self.add_notes(file.clone(), &scope, loader);
            }
        }
        for rule in Rule::find(loader, &folder) {
            match rule.scope {
                Some(_) => self.scoped_rules.push(rule),
                None => self.add_notes(rule.file, &scope, loader),
            }
        }
        named.report_hidden(loader);
    }

    fn add_notes(&mut self, file: File, scope: &str, loader: &mut Loader) {
        for File { path, text, .. } in loader.with_imports(file, Author::Project) {
            let heading =
                format!(include_str!("prompts/nested.md"), path = path.display(), scope = scope);
            self.notes.push(Note { heading, text });
        }
    }
}

impl Note {
    /// Whether the newest note under this heading says what the file says now.
    fn is_in(&self, messages: &[Arc<Message>]) -> bool {
        for message in messages.iter().rev() {
            if let Message::User { text, .. } = &**message
                && let Some(start) = text.rfind(&format!("<note>\n{}", self.heading))
            {
                let says = |body: &str| {
                    text[start..]
                        .starts_with(&PrivateEntry::framed(&format!("{}{body}", self.heading)))
                };
                return says(&self.text) || says(NO_ROOM);
            }
        }
        false
    }
}

/// Gives the project's folders that hold a file, from the outermost in.
fn folders_above(file: &Path, root: &Path) -> Vec<PathBuf> {
    let Some(relative) = file.strip_prefix(root).ok().and_then(Path::parent) else {
        return Vec::new();
    };
    let mut folders = Vec::new();
    let mut folder = root.to_owned();
    for name in relative {
        if FOREIGN_FOLDERS.iter().any(|foreign| name == *foreign) {
            break;
        }
        folder.push(name);
        folders.push(folder.clone());
    }
    folders
}
