//! The record of what a session and its sub-agents changed in the project.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::session::error::InvalidEntry;
use crate::session::file_change::{ChangeSet, FileChange, Version, for_clients};

/// All changes, oldest first. Stored entries refer to them by their index.
#[derive(Default)]
pub struct Record(Vec<Recorded>);

#[derive(Clone)]
pub struct Recorded {
    pub index: usize,
    pub change: Arc<FileChange>,
    pub is_uncertain: bool,
    pub is_edit: bool,
    pub run_id: Option<Arc<str>>,
    pub is_undone: bool,
    /// Whether a rewind took the change off the disk, rather than finding it gone.
    pub is_reverted: bool,
}

impl Recorded {
    /// The step from where this change ends to another version.
    pub fn onward_to(&self, after: Version) -> Self {
        let FileChange { path, after: before, .. } = FileChange::clone(&self.change);
        Self { change: FileChange { path, before, after }.into(), ..self.clone() }
    }
}

/// The files and links that differ at the end of some changes, in the order of their first change.
#[derive(Default)]
pub struct ChangedFiles {
    pub all: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
}

impl Record {
    pub fn all(&self) -> &[Recorded] {
        &self.0
    }

    /// The changes from an index on that no rewind has undone.
    pub fn since(&self, first: usize) -> impl DoubleEndedIterator<Item = &Recorded> {
        self.0[first..].iter().filter(|recorded| !recorded.is_undone)
    }

    pub(super) fn changed_files(&self, first: usize) -> ChangedFiles {
        let mut net: Vec<(&FileChange, &FileChange)> = Vec::new();
        let mut places: HashMap<&Path, usize> = HashMap::new();
        for Recorded { change, .. } in self.since(first) {
            let place = *places.entry(&change.path).or_insert(net.len());
            match net.get_mut(place) {
                Some((_, last)) => *last = change,
                None => net.push((change, change)),
            }
        }
        net.retain(|(first, last)| {
            (first.before.is_file() || last.after.is_file()) && !first.before.is_like(&last.after)
        });
        let removals = net.iter().filter(|(_, last)| !last.after.is_file());
        ChangedFiles {
            all: for_clients(net.iter().map(|(first, _)| &first.path)),
            removed: for_clients(removals.map(|(first, _)| &first.path)),
        }
    }

    pub(super) fn add(&mut self, set: ChangeSet) {
        let run_id: Option<Arc<str>> = set.run_id.map(Into::into);
        for change in set.changes {
            self.0.push(Recorded {
                index: self.0.len(),
                change: change.into(),
                is_uncertain: set.is_uncertain,
                is_edit: set.is_edit,
                run_id: run_id.clone(),
                is_undone: false,
                is_reverted: false,
            });
        }
    }

    pub(super) fn update(
        &mut self,
        indexes: &[usize],
        update: impl Fn(&mut Recorded),
    ) -> Result<(), InvalidEntry> {
        for index in indexes {
            update(self.0.get_mut(*index).ok_or(InvalidEntry("no such change is recorded"))?);
        }
        Ok(())
    }

    /// Gives a change another end, and returns the one that it had.
    pub(super) fn replace_end(
        &mut self,
        index: usize,
        after: Version,
    ) -> Result<Version, InvalidEntry> {
        let recorded = self.0.get_mut(index).ok_or(InvalidEntry("no such change is recorded"))?;
        Ok(std::mem::replace(&mut Arc::make_mut(&mut recorded.change).after, after))
    }

    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.0.iter_mut().map(|recorded| &mut Arc::make_mut(&mut recorded.change).path)
    }
}
