//! The places that a session can go back to: the start of each turn, and the changes made since.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_protocol::SessionRewound;

use crate::session::error::InvalidEntry;
use crate::session::file_change::{ChangeSet, FileChange};

#[derive(Default)]
pub struct Checkpoints {
    /// Each turn that has started has one, oldest first.
    turns: Vec<Checkpoint>,
    /// The record of changes, oldest first. It includes those of sub-agents.
    changes: Vec<Recorded>,
}

pub struct Checkpoint {
    pub turn_id: String,
    /// The `seq` of the turn's `turn.started`.
    pub seq: u64,
    /// The turn's changes begin at this index of the record, and end where the next turn's begin.
    first_change: usize,
    /// Sentences about what the record lacks.
    pub remarks: Vec<String>,
    pub has_rewound_files: bool,
    pub has_rewound_conversation: bool,
}

#[derive(Clone)]
pub struct Recorded {
    pub change: Arc<FileChange>,
    pub is_uncertain: bool,
    pub run_id: Option<Arc<str>>,
    pub is_undone: bool,
}

impl Checkpoints {
    pub fn all(&self) -> &[Checkpoint] {
        &self.turns
    }

    /// The checkpoint of a turn and the later ones. There are none for a turn that never started.
    pub fn since(&self, turn_id: &str) -> &[Checkpoint] {
        match self.index_of(turn_id) {
            Some(first) => &self.turns[first..],
            None => &[],
        }
    }

    /// The changes from the start of a turn on that no rewind has undone.
    pub fn changes_since(&self, turn: &Checkpoint) -> impl Iterator<Item = &Recorded> {
        self.changes[turn.first_change..].iter().filter(|recorded| !recorded.is_undone)
    }

    /// The files that differ from what they were at the start of the newest turn.
    pub fn changed_files(&self) -> Vec<PathBuf> {
        let Some(newest) = self.turns.last() else { return Vec::new() };
        let mut net: Vec<(&FileChange, &FileChange)> = Vec::new();
        let mut places: HashMap<&Path, usize> = HashMap::new();
        for Recorded { change, .. } in self.changes_since(newest) {
            let place = *places.entry(&change.path).or_insert(net.len());
            match net.get_mut(place) {
                Some((_, last)) => *last = change,
                None => net.push((change, change)),
            }
        }
        let mut files = Vec::new();
        for (first, last) in net {
            let is_file = first.before.is_file() || last.after.is_file();
            if is_file && !first.before.is_like(&last.after) {
                files.push(first.path.to_string_lossy().into_owned().into());
            }
        }
        files
    }

    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.changes.iter_mut().map(|recorded| &mut Arc::make_mut(&mut recorded.change).path)
    }

    pub(super) fn begin(&mut self, turn_id: &str, seq: u64) {
        self.turns.push(Checkpoint {
            turn_id: turn_id.into(),
            seq,
            first_change: self.changes.len(),
            remarks: Vec::new(),
            has_rewound_files: false,
            has_rewound_conversation: false,
        });
    }

    pub(super) fn add(&mut self, set: ChangeSet) {
        let run_id: Option<Arc<str>> = set.run_id.map(Into::into);
        self.changes.extend(set.changes.into_iter().map(|change| Recorded {
            change: change.into(),
            is_uncertain: set.is_uncertain,
            run_id: run_id.clone(),
            is_undone: false,
        }));
    }

    pub(in crate::session) fn lacks_remark(&self, text: &str) -> bool {
        self.turns.last().is_none_or(|newest| newest.remarks.iter().all(|other| other != text))
    }

    pub(super) fn add_remark(&mut self, text: String) {
        if let Some(newest) = self.turns.last_mut() {
            newest.remarks.push(text);
        }
    }

    /// Marks the turns as undone, and returns their checkpoints.
    pub(super) fn rewind(
        &mut self,
        rewound: &SessionRewound,
    ) -> Result<&[Checkpoint], InvalidEntry> {
        let first =
            self.index_of(&rewound.to_turn_id).ok_or(InvalidEntry("no such turn has started"))?;
        for checkpoint in &mut self.turns[first..] {
            checkpoint.has_rewound_conversation |= rewound.conversation;
            checkpoint.has_rewound_files |= rewound.files;
        }
        if rewound.files {
            for recorded in &mut self.changes[self.turns[first].first_change..] {
                // A conflict can still be undone once the other change is out of the way.
                recorded.is_undone |= !rewound.conflicts.contains(&recorded.change.path);
            }
        }
        Ok(&self.turns[first..])
    }

    fn index_of(&self, turn_id: &str) -> Option<usize> {
        self.turns.iter().rposition(|checkpoint| checkpoint.turn_id == turn_id)
    }
}
