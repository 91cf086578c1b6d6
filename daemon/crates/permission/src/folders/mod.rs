//! The trust, the rules and the approved scripts that are stored for folders.

#[cfg(test)]
mod tests;
mod worktrees;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use cxagent_os::write_private;
use cxagent_protocol::Effect;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::worktrees::{Tie, home};
use crate::rule::Rule;

const VERSION: u32 = 1;

/// The file `folders.json`. It is read for every lookup, so there is no copy to go stale.
pub struct Folders {
    file: PathBuf,
    writing: Mutex<()>,
}

/// What is stored for a folder and its parents.
#[derive(Debug, Default)]
pub struct Stored {
    /// The decision for the nearest folder that has one.
    pub trusted: Option<bool>,
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
    /// The digest that a person approved, by script.
    pub approved: BTreeMap<String, String>,
}

type Entries = BTreeMap<PathBuf, Entry>;

#[derive(Serialize, Deserialize)]
struct Document<Content> {
    version: u32,
    folders: Content,
}

#[derive(Default, Serialize, Deserialize)]
struct Entry {
    identity: Identity,
    trusted: Option<bool>,
    allow: Vec<String>,
    deny: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    approved: BTreeMap<String, String>,
    /// For a session's worktree: the repository whose trust and rules it shares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repository: Option<PathBuf>,
    /// For a copy in a worktree's place: the repository whose deny rules it keeps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    former_repository: Option<PathBuf>,
}

/// Tells a folder from a later one at its path. Inode numbers alone are soon used again, and
/// device numbers change at a reboot.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Identity {
    inode: u64,
    born: Option<Duration>,
}

impl Folders {
    pub fn new(state_dir: &Path) -> Self {
        Self { file: state_dir.join("folders.json"), writing: Mutex::new(()) }
    }

    pub fn lookup(&self, real_dir: &Path) -> Result<Stored> {
        self.lookups()?(real_dir)
    }

    /// Looks up any number of folders, for one reading of the file.
    pub fn lookups(&self) -> Result<impl Fn(&Path) -> Result<Stored>> {
        let entries = self.read()?;
        Ok(move |real_dir: &Path| {
            let mut stored = self.gather_down_to(&entries, &home(&entries, real_dir))?;
            if let Some(tie) = Tie::of(&entries, real_dir) {
                tie.apply(&mut stored);
            } else if let Some(tie) = Tie::lapsed(&entries, real_dir) {
                let mut shared = self.gather_down_to(&entries, &tie.home_of(real_dir))?;
                tie.apply(&mut shared);
                stored.deny.extend(shared.deny);
            }
            Ok(stored)
        })
    }

    /// The rules of all folders.
    pub fn all(&self) -> Result<Stored> {
        self.gather(self.read()?.iter().filter(|(folder, _)| folder.exists()))
    }

    pub fn trust(&self, real_dir: &Path, trusted: bool) -> Result<()> {
        self.edit(|entries| {
            entry(entries, real_dir)?.trusted = Some(trusted);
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
            let real_dir = home(entries, real_dir);
            let mut removed = 0;
            for (_, entry) in entries.iter_mut().filter(|(folder, _)| real_dir.starts_with(folder))
            {
                for &effect in effects {
                    removed += entry.rules(effect).extract_if(.., |stored| *stored == rule).count();
                }
            }
            Ok(removed > 0)
        })
    }

    fn gather_down_to(&self, entries: &Entries, real_dir: &Path) -> Result<Stored> {
        let upward = real_dir.ancestors().filter_map(|folder| entries.get_key_value(folder));
        self.gather(Vec::from_iter(upward).into_iter().rev())
    }

    /// Parents come before their subfolders.
    fn gather<'a>(
        &self,
        entries: impl Iterator<Item = (&'a PathBuf, &'a Entry)>,
    ) -> Result<Stored> {
        let mut stored = Stored::default();
        for (folder, entry) in entries {
            let lapsed = (!entry.is_for(folder)).then(|| entry.lapsed());
            let entry = lapsed.as_ref().unwrap_or(entry);
            stored.trusted = entry.trusted.or(stored.trusted);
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

    fn read(&self) -> Result<Entries> {
        let bytes = match std::fs::read(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Entries::new()),
            read => read.with_context(|| self.unreadable())?,
        };
        let document: Document<&serde_json::value::RawValue> =
            serde_json::from_slice(&bytes).with_context(|| self.unreadable())?;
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
        let mut folders = self.read()?;
        let result = change(&mut folders)?;
        let json = serde_json::to_vec_pretty(&Document { version: VERSION, folders })?;
        write_private(&self.file, &json)
            .with_context(|| format!("can't write {}", self.file.display()))?;
        Ok(result)
    }
}

/// The entry of a folder's [`home`], lapsed if it was made for an earlier folder at that path.
fn entry<'a>(entries: &'a mut Entries, folder: &Path) -> Result<&'a mut Entry> {
    let folder = &home(entries, folder);
    let identity =
        Identity::of(folder).with_context(|| format!("can't find {}", folder.display()))?;
    let entry = entries.entry(folder.into()).or_default();
    if entry.identity != identity {
        *entry = Entry { identity, ..entry.lapsed() };
    }
    Ok(entry)
}

impl Entry {
    fn is_for(&self, folder: &Path) -> bool {
        Identity::of(folder).is_ok_and(|now| now == self.identity)
    }

    /// What holds for a later folder at the same path, such as a restored copy. Trust and allow
    /// rules lapse. An approval stays, since it is for a script's exact bytes and may keep a guard on.
    fn lapsed(&self) -> Self {
        Self {
            trusted: self.trusted.filter(|trusted| !trusted),
            deny: self.deny.clone(),
            approved: self.approved.clone(),
            former_repository: self.repository.clone().or_else(|| self.former_repository.clone()),
            ..Self::default()
        }
    }

    fn rules(&mut self, effect: Effect) -> &mut Vec<String> {
        match effect {
            Effect::Allow => &mut self.allow,
            Effect::Deny | Effect::Unknown => &mut self.deny,
        }
    }
}

impl Identity {
    fn of(folder: &Path) -> std::io::Result<Self> {
        let metadata = folder.metadata()?;
        let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(Self { inode: metadata.ino(), born })
    }
}
