//! A session's worktree has no trust or rules of its own. It shares those of its repository.
//!
//! The link is stored in `folders.json`, since the agent's commands can rewrite git's record of it.

use std::path::{Path, PathBuf};

use super::entry::Entries;
use crate::path::transplant;
use crate::rule::Rule;

pub struct WorktreeLink {
    worktree: PathBuf,
    repository: PathBuf,
}

/// Gives the folder itself, or for one in a session's worktree its counterpart in the repository.
pub fn storage_folder(entries: &Entries, real_dir: &Path) -> PathBuf {
    match WorktreeLink::of(entries, real_dir) {
        Some(link) => link.in_repository(real_dir),
        None => real_dir.into(),
    }
}

impl WorktreeLink {
    pub fn of(entries: &Entries, real_dir: &Path) -> Option<Self> {
        for folder in real_dir.ancestors() {
            if let Some(entry) = entries.get(folder)
                && let Some(repository) = &entry.repository
                && entry.is_for(folder)
            {
                return Some(Self { worktree: folder.into(), repository: repository.clone() });
            }
        }
        None
    }

    /// Finds the link of an earlier folder at this path. Only its deny rules still hold.
    pub fn lapsed(entries: &Entries, real_dir: &Path) -> Option<Self> {
        real_dir.ancestors().find_map(|folder| {
            let repository = entries.get(folder)?.lapsed().former_repository?;
            Some(Self { worktree: folder.into(), repository })
        })
    }

    /// Gives the folder in the repository that corresponds to one in the worktree.
    pub fn in_repository(&self, real_dir: &Path) -> PathBuf {
        transplant(real_dir, &self.worktree, &self.repository).unwrap_or_else(|| real_dir.into())
    }

    /// Makes the repository's rules speak of the worktree. What is denied is denied in both.
    pub fn apply(&self, allow: &mut [Rule], deny: &mut Vec<Rule>) {
        let moved = |rule: &Rule| {
            let folder = transplant(rule.folder()?, &self.repository, &self.worktree)?;
            Some(rule.clone().stored_for(&folder))
        };
        for rule in allow {
            if let Some(moved) = moved(rule) {
                *rule = moved;
            }
        }
        let also_denied: Vec<_> = deny.iter().filter_map(moved).collect();
        deny.extend(also_denied);
    }
}
