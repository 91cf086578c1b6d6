//! A session's worktree has no trust or rules of its own. It shares those of its repository.
//!
//! The tie is stored here, since the agent's commands can rewrite git's record of it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Entries, Folders, Stored, entry};
use crate::path::transplant;
use crate::rule::Rule;

pub struct Tie {
    worktree: PathBuf,
    repository: PathBuf,
}

impl Folders {
    /// The folder for which this one's trust and rules are stored.
    pub fn home(&self, real_dir: &Path) -> Result<PathBuf> {
        Ok(home(&self.read()?, real_dir))
    }

    pub fn tie(&self, worktree: &Path, repository: &Path) -> Result<()> {
        self.edit(|entries| {
            entries.remove(worktree);
            entry(entries, worktree)?.repository = Some(repository.into());
            Ok(())
        })
    }

    pub fn untie(&self, worktree: &Path) -> Result<()> {
        self.edit(|entries| Ok(entries.remove(worktree)))?;
        Ok(())
    }
}

/// The folder itself, unless it is in a session's worktree.
pub(super) fn home(entries: &Entries, real_dir: &Path) -> PathBuf {
    match Tie::of(entries, real_dir) {
        Some(tie) => tie.home_of(real_dir),
        None => real_dir.into(),
    }
}

impl Tie {
    pub(super) fn of(entries: &Entries, real_dir: &Path) -> Option<Self> {
        real_dir.ancestors().find_map(|folder| {
            let entry = entries.get(folder)?;
            let repository = entry.repository.clone().filter(|_| entry.is_for(folder))?;
            Some(Self { worktree: folder.into(), repository })
        })
    }

    /// The tie of an earlier folder at this path. Only its deny rules still hold.
    pub(super) fn lapsed(entries: &Entries, real_dir: &Path) -> Option<Self> {
        real_dir.ancestors().find_map(|folder| {
            let repository = entries.get(folder)?.lapsed().former_repository?;
            Some(Self { worktree: folder.into(), repository })
        })
    }

    /// The folder in the repository that corresponds to one in the worktree.
    pub(super) fn home_of(&self, real_dir: &Path) -> PathBuf {
        transplant(real_dir, &self.worktree, &self.repository).unwrap_or_else(|| real_dir.into())
    }

    /// Makes the repository's rules speak of the worktree. What is denied is denied in both.
    pub(super) fn apply(&self, stored: &mut Stored) {
        let moved = |rule: &Rule| {
            let folder = transplant(rule.folder()?, &self.repository, &self.worktree)?;
            Some(rule.clone().stored_for(&folder))
        };
        stored.allow = stored.allow.drain(..).map(|rule| moved(&rule).unwrap_or(rule)).collect();
        stored.deny.extend(stored.deny.iter().filter_map(moved).collect::<Vec<_>>());
    }
}
