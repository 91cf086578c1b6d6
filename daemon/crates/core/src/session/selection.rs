//! Picks the changes that a request to show or undo them means.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::error::{Error, Result};
use super::state::State;
use super::state::checkpoints::Checkpoint;
use super::state::record::Recorded;

/// Changes that are not undone, and what else is known of their turns.
#[derive(Default)]
pub struct Selection {
    /// The oldest comes first.
    pub changes: Vec<Recorded>,
    /// Sentences about what the record lacks.
    pub remarks: Vec<String>,
    /// Where git's `HEAD` was before the changes.
    pub git_head: Option<String>,
}

impl Selection {
    fn new<'a>(changes: impl Iterator<Item = &'a Recorded>, turns: &[Checkpoint]) -> Self {
        let mut seen = HashSet::new();
        let remarks = turns.iter().flat_map(|turn| &turn.remarks);
        Self {
            changes: changes.cloned().collect(),
            remarks: remarks.filter(|remark| seen.insert(*remark)).cloned().collect(),
            git_head: turns.first().and_then(|turn| turn.git_head.clone()),
        }
    }

    /// Keeps what is at or under these paths, and the making or removal of the folders above them.
    pub fn narrow(&mut self, paths: &[PathBuf]) {
        let named: HashSet<&Path> = paths.iter().map(PathBuf::as_path).collect();
        let above: HashSet<&Path> = paths.iter().flat_map(|path| path.ancestors()).collect();
        self.changes.retain(|Recorded { change, .. }| {
            let is_of_folder = change.before.is_folder() != change.after.is_folder();
            change.path.ancestors().any(|path| named.contains(path))
                || (is_of_folder && above.contains(change.path.as_path()))
        });
    }
}

impl State {
    pub fn all_changes(&self) -> Selection {
        Selection::new(self.checkpoints.record.since(0), self.checkpoints.all())
    }

    /// The changes of a turn and of all later ones.
    pub fn changes_since(&self, turn_id: &str) -> Result<Selection> {
        let turns = self.started_since(turn_id)?;
        Ok(Selection::new(self.checkpoints.record.since(turns[0].first_change), turns))
    }

    pub fn changes_of_turn(&self, turn_id: &str) -> Result<Selection> {
        let turns = self.started_since(turn_id)?;
        let end = turns.get(1).map_or(usize::MAX, |next| next.first_change);
        let changes = self.checkpoints.record.since(turns[0].first_change);
        Ok(Selection::new(changes.take_while(|recorded| recorded.index < end), &turns[..1]))
    }

    pub fn changes_of_run(&self, run_id: &str) -> Result<Selection> {
        self.workflows.find(Some(run_id))?;
        let is_of_run = |recorded: &&Recorded| recorded.run_id.as_deref() == Some(run_id);
        let mut changes = self.checkpoints.record.since(0).filter(is_of_run).peekable();
        let turns = match changes.peek() {
            Some(first) => self.checkpoints.since_change(first.index),
            None => &[],
        };
        Ok(Selection::new(changes, turns))
    }

    /// The checkpoint of a turn, which must have started, and the later ones.
    pub(super) fn started_since(&self, turn_id: &str) -> Result<&[Checkpoint]> {
        match self.checkpoints.since(turn_id) {
            [] if self.turns.knows(turn_id) => Err(Error::invalid(format!(
                "the turn {turn_id} has not started; name one that has"
            ))),
            [] => Err(Error::not_found(format!("this session has no turn {turn_id:?}"))),
            turns => Ok(turns),
        }
    }
}
