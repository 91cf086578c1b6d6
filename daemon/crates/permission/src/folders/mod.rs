//! The trust, the rules and the approved scripts that are stored for folders.

mod entry;
mod rename;
#[cfg(test)]
mod tests;
mod worktrees;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cxagent_os::write_private;
use cxagent_protocol::Effect;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::entry::{Entries, Entry, Identity};
use self::worktrees::{WorktreeLink, storage_folder};
use crate::rule::Rule;

const VERSION: u32 = 1;

/// The file `folders.json`. It is read for every lookup, so nothing can go stale.
pub struct Folders {
    file: PathBuf,
    /// The bytes that were last parsed, and what they hold.
    parsed: Mutex<Option<(Vec<u8>, Arc<Entries>)>>,
    writing: Mutex<()>,
}

/// What is stored for a folder and its parents.
#[derive(Debug, Default)]
pub struct Stored {
    /// The decision for the nearest folder that has one.
    pub trusted: Option<bool>,
    /// What was said of the edit mode `contained` along with that decision.
    pub contained: Option<bool>,
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
    /// The digest that a person approved, by script.
    pub approved: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Document<Content> {
    version: u32,
    folders: Content,
}

impl Folders {
    pub fn new(state_dir: &Path) -> Self {
        Self {
            file: state_dir.join("folders.json"),
            parsed: Mutex::default(),
            writing: Mutex::new(()),
        }
    }

    pub fn lookup(&self, real_dir: &Path) -> Result<Stored> {
        let look_up = self.lookups()?;
        look_up(real_dir)
    }

    /// Reads the file once, and gives a function that looks up any number of folders.
    pub fn lookups(&self) -> Result<impl Fn(&Path) -> Result<Stored>> {
        let entries = self.read()?;
        Ok(move |real_dir: &Path| {
            let mut stored = self.gather_down_to(&entries, &storage_folder(&entries, real_dir))?;
            if let Some(link) = WorktreeLink::of(&entries, real_dir) {
                link.apply(&mut stored.allow, &mut stored.deny);
            } else if let Some(link) = WorktreeLink::lapsed(&entries, real_dir) {
                let mut shared = self.gather_down_to(&entries, &link.in_repository(real_dir))?;
                link.apply(&mut shared.allow, &mut shared.deny);
                stored.deny.extend(shared.deny);
            }
            Ok(stored)
        })
    }

    /// Gathers the rules of all folders.
    pub fn all(&self) -> Result<Stored> {
        self.gather(self.read()?.iter().filter(|(folder, _)| folder.exists()))
    }

    pub fn trust(&self, real_dir: &Path, trusted: bool) -> Result<()> {
        self.edit(|entries| {
            let entry = entry(entries, real_dir)?;
            entry.trusted = Some(trusted);
            if !trusted {
                entry.contained = None;
            }
            Ok(())
        })
    }

    pub fn set_contained(&self, real_dir: &Path, contained: bool) -> Result<()> {
        self.edit(|entries| {
            entry(entries, real_dir)?.contained = Some(contained);
            Ok(())
        })
    }

    pub fn approve(&self, real_dir: &Path, script: String, digest: String) -> Result<()> {
        self.edit(|entries| {
            entry(entries, real_dir)?.approved.insert(script, digest);
            Ok(())
        })
    }

    pub fn add(&self, real_dir: &Path, effect: Effect, rule: &Rule) -> Result<()> {
        self.edit(|entries| {
            let rules = entry(entries, real_dir)?.rules(effect);
            if !rules.contains(&rule.to_string()) {
                rules.push(rule.to_string());
            }
            Ok(())
        })
    }

    /// Removes a rule from a folder and its parents, and says whether any had it.
    pub fn remove(&self, real_dir: &Path, effects: &[Effect], rule: &Rule) -> Result<bool> {
        let rule = rule.to_string();
        self.edit(|entries| {
            let real_dir = storage_folder(entries, real_dir);
            let mut removed = false;
            for (folder, entry) in entries {
                if !real_dir.starts_with(folder) {
                    continue;
                }
                for &effect in effects {
                    let rules = entry.rules(effect);
                    removed |= rules.contains(&rule);
                    rules.retain(|stored| *stored != rule);
                }
            }
            Ok(removed)
        })
    }

    /// Gives the folder for which this one's trust and rules are stored.
    pub fn storage_folder(&self, real_dir: &Path) -> Result<PathBuf> {
        Ok(storage_folder(&*self.read()?, real_dir))
    }

    /// Makes a session's worktree share the trust and rules of its repository.
    pub fn link_worktree(&self, worktree: &Path, repository: &Path) -> Result<()> {
        self.edit(|entries| {
            entries.remove(worktree);
            entry(entries, worktree)?.repository = Some(repository.into());
            Ok(())
        })
    }

    pub fn unlink_worktree(&self, worktree: &Path) -> Result<()> {
        self.edit(|entries| Ok(entries.remove(worktree)))?;
        Ok(())
    }

    fn gather_down_to(&self, entries: &Entries, real_dir: &Path) -> Result<Stored> {
        let upward = real_dir.ancestors().filter_map(|folder| entries.get_key_value(folder));
        let upward: Vec<_> = upward.collect();
        self.gather(upward.into_iter().rev())
    }

    /// Merges entries, in which parents must come before their subfolders.
    fn gather<'a>(
        &self,
        entries: impl Iterator<Item = (&'a PathBuf, &'a Entry)>,
    ) -> Result<Stored> {
        let mut stored = Stored::default();
        for (folder, entry) in entries {
            let entry = if entry.is_for(folder) { entry } else { &entry.lapsed() };
            if entry.trusted.is_some() {
                stored.trusted = entry.trusted;
                stored.contained = entry.contained;
            }
            stored.approved.extend(entry.approved.clone());
            for (texts, rules) in
                [(&entry.allow, &mut stored.allow), (&entry.deny, &mut stored.deny)]
            {
                for text in texts {
                    let rule: Rule = text.parse().with_context(|| self.unreadable())?;
                    rules.push(rule.stored_for(folder));
                }
            }
        }
        Ok(stored)
    }

    fn read(&self) -> Result<Arc<Entries>> {
        let bytes = match std::fs::read(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Arc::default()),
            read => read.with_context(|| self.unreadable())?,
        };
        let mut parsed = self.parsed.lock();
        if let Some((known, entries)) = &*parsed
            && *known == bytes
        {
            return Ok(entries.clone());
        }
        let entries = Arc::new(self.parse(&bytes)?);
        *parsed = Some((bytes, entries.clone()));
        Ok(entries)
    }

    fn parse(&self, bytes: &[u8]) -> Result<Entries> {
        let document: Document<&serde_json::value::RawValue> =
            serde_json::from_slice(bytes).with_context(|| self.unreadable())?;
        let file = self.file.display();
        ensure!(
            document.version <= VERSION,
            "{file} was written by a newer cxagent; upgrade to use it"
        );
        serde_json::from_str(document.folders.get()).with_context(|| self.unreadable())
    }

    fn unreadable(&self) -> String {
        let file = self.file.display();
        format!(
            "can't read the stored trust and rules; repair {file}, or remove it to start afresh"
        )
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Entries) -> Result<T>) -> Result<T> {
        let _writing = self.writing.lock();
        let mut folders = Arc::unwrap_or_clone(self.read()?);
        let result = change(&mut folders)?;
        let json = serde_json::to_vec_pretty(&Document { version: VERSION, folders })?;
        write_private(&self.file, &json)
            .with_context(|| format!("can't write {}", self.file.display()))?;
        Ok(result)
    }
}

/// Gives the entry of a folder's [`storage_folder`], lapsed if it was made for an earlier folder at
/// that path.
fn entry<'a>(entries: &'a mut Entries, folder: &Path) -> Result<&'a mut Entry> {
    let folder = &storage_folder(entries, folder);
    let identity =
        Identity::of(folder).with_context(|| format!("can't find {}", folder.display()))?;
    let entry = entries.entry(folder.into()).or_default();
    if entry.identity != identity {
        *entry = Entry { identity, ..entry.lapsed() };
    }
    Ok(entry)
}
