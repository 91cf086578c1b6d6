//! The places that a session can go back to, and the rewinds that it can take back.

use std::collections::HashSet;

use cxagent_protocol::SessionRewound;

use super::record::{ChangedFiles, Record};
use crate::session::error::InvalidEntry;
use crate::session::file_change::Version;

#[derive(Default)]
pub struct Checkpoints {
    /// Each turn that has started has one, oldest first.
    turns: Vec<Checkpoint>,
    pub record: Record,
    /// The rewinds that no redo has taken back, oldest first.
    rewinds: Vec<PastRewind>,
}

#[derive(Default)]
pub struct Checkpoint {
    pub turn_id: String,
    /// The `seq` of the turn's `turn.started`.
    pub seq: u64,
    /// The turn's changes begin at this index of the record, and end where the next turn's begin.
    pub first_change: usize,
    /// Sentences about what the record lacks.
    pub remarks: Vec<String>,
    /// Where git's `HEAD` was when the turn started.
    pub git_head: Option<String>,
    pub has_rewound_files: bool,
    pub has_rewound_conversation: bool,
}

#[derive(Default)]
pub struct PastRewind {
    /// The `seq` of its `session.rewound`.
    pub seq: u64,
    /// The indexes of the changes that it undid.
    pub changes: Vec<usize>,
    /// The index of the change that it undid a part of, and the end which that had before.
    pub part: Option<(usize, Version)>,
    /// The indexes of the turns whose files it took back.
    reverted_turns: Vec<usize>,
    /// The indexes of the turns that it took out of the conversation. A new turn empties the list,
    /// since the conversation has then gone another way.
    forgotten_turns: Vec<usize>,
    /// A rewind of the first release, or one that a fork inherited, can't be taken back.
    can_redo: bool,
}

impl PastRewind {
    pub fn returns_conversation(&self) -> bool {
        !self.forgotten_turns.is_empty()
    }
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

    /// The checkpoint of the turn that a change belongs to, and the later ones.
    pub fn since_change(&self, index: usize) -> &[Checkpoint] {
        let later = self.turns.partition_point(|turn| turn.first_change <= index);
        &self.turns[later.saturating_sub(1)..]
    }

    /// What has changed since the start of the newest turn.
    pub fn changed_files(&self) -> ChangedFiles {
        match self.turns.last() {
            Some(newest) => self.changed_files_since(newest),
            None => ChangedFiles::default(),
        }
    }

    pub fn changed_files_since(&self, turn: &Checkpoint) -> ChangedFiles {
        self.record.changed_files(turn.first_change)
    }

    pub fn next_redo(&self) -> Option<&PastRewind> {
        self.rewinds.last().filter(|rewind| rewind.can_redo)
    }

    pub(super) fn begin(&mut self, turn_id: &str, seq: u64) {
        self.turns.push(Checkpoint {
            turn_id: turn_id.into(),
            seq,
            first_change: self.record.all().len(),
            git_head: self.turns.last().and_then(|newest| newest.git_head.clone()),
            ..Checkpoint::default()
        });
        self.rewinds.retain(|rewind| !rewind.changes.is_empty());
        for rewind in &mut self.rewinds {
            rewind.forgotten_turns.clear();
        }
    }

    /// Makes an undo that names no turn pass over the newest, which has nothing of its own to undo.
    pub(super) fn pass_over_newest(&mut self) {
        if let Some(newest) = self.turns.last_mut() {
            newest.has_rewound_files = true;
            newest.has_rewound_conversation = true;
        }
    }

    pub(super) fn begin_changes_here(&mut self) {
        if let Some(newest) = self.turns.last_mut() {
            newest.first_change = self.record.all().len();
        }
    }

    pub(in crate::session) fn lacks_remark(&self, text: &str) -> bool {
        self.turns.last().is_none_or(|newest| newest.remarks.iter().all(|other| other != text))
    }

    pub(super) fn add_remark(&mut self, text: String) {
        if let Some(newest) = self.turns.last_mut() {
            newest.remarks.push(text);
        }
    }

    pub(super) fn set_git_head(&mut self, head: Option<String>) {
        if let Some(newest) = self.turns.last_mut() {
            newest.git_head = head;
        }
    }

    /// Marks the turns as undone, and returns their checkpoints.
    pub(super) fn rewind(
        &mut self,
        rewound: &SessionRewound,
        seq: u64,
    ) -> Result<&[Checkpoint], InvalidEntry> {
        let mut past = PastRewind { seq, ..PastRewind::default() };
        if rewound.paths.is_some() || rewound.run_id.is_some() {
            self.rewinds.push(past);
            return Ok(&[]);
        }
        let first =
            self.index_of(&rewound.to_turn_id).ok_or(InvalidEntry("no such turn has started"))?;
        for (index, turn) in self.turns.iter_mut().enumerate().skip(first) {
            if rewound.conversation && !turn.has_rewound_conversation {
                turn.has_rewound_conversation = true;
                past.forgotten_turns.push(index);
            }
            if rewound.files && !turn.has_rewound_files {
                turn.has_rewound_files = true;
                past.reverted_turns.push(index);
            }
        }
        if rewound.files {
            // The first release stored no list of what it undid, which was all but the conflicts.
            let conflicts: HashSet<_> = rewound.conflicts.iter().collect();
            let changes = self.record.since(self.turns[first].first_change);
            let undone = changes.filter(|recorded| !conflicts.contains(&recorded.change.path));
            past.changes = undone.map(|recorded| recorded.index).collect();
            self.record.update(&past.changes, |recorded| recorded.is_undone = true)?;
        }
        self.rewinds.push(past);
        Ok(&self.turns[first..])
    }

    pub(super) fn set_reverted(&mut self, changes: &[usize]) -> Result<(), InvalidEntry> {
        self.record.update(changes, |recorded| recorded.is_reverted = true)
    }

    /// Says exactly which changes the newest rewind undid.
    pub(super) fn set_undone(&mut self, changes: Vec<usize>) -> Result<(), InvalidEntry> {
        let rewind = self.rewinds.last_mut().ok_or(InvalidEntry("there was no rewind"))?;
        self.record.update(&rewind.changes, |recorded| recorded.is_undone = false)?;
        self.record.update(&changes, |recorded| recorded.is_undone = true)?;
        rewind.changes = changes;
        rewind.can_redo = true;
        Ok(())
    }

    /// Says that the newest rewind undid a part of a change. The change is rewritten rather than
    /// followed by another, so that the part is gone from its own turn.
    pub(super) fn set_part_undone(
        &mut self,
        change: usize,
        after: Version,
    ) -> Result<(), InvalidEntry> {
        let rewind = self.rewinds.last_mut().ok_or(InvalidEntry("there was no rewind"))?;
        rewind.part = Some((change, self.record.replace_end(change, after)?));
        rewind.can_redo = true;
        Ok(())
    }

    pub(super) fn set_redone(&mut self, changes: &[usize]) -> Result<(), InvalidEntry> {
        if let Some((change, end)) = self.rewinds.last().and_then(|rewind| rewind.part.clone())
            && changes.contains(&change)
        {
            self.record.replace_end(change, end)?;
        }
        self.record.update(changes, |recorded| {
            recorded.is_undone = false;
            recorded.is_reverted = false;
        })
    }

    /// Takes the newest rewind back, after [`Self::set_redone`].
    pub(super) fn redo(&mut self) {
        // A fork has the events of its source, but not the changes that keep a rewind in the list.
        let Some(rewind) = self.rewinds.pop() else { return };
        for index in rewind.reverted_turns {
            self.turns[index].has_rewound_files = false;
        }
        for index in rewind.forgotten_turns {
            self.turns[index].has_rewound_conversation = false;
        }
        // The next redo tries the conflicts again.
        let mut left = rewind.changes;
        left.retain(|index| self.record.all()[*index].is_undone);
        match self.rewinds.last_mut() {
            Some(earlier) if earlier.can_redo && earlier.part.is_none() => {
                earlier.changes.extend(left)
            }
            _ if left.is_empty() => {}
            _ => self.rewinds.push(PastRewind {
                changes: left,
                can_redo: true,
                ..PastRewind::default()
            }),
        }
    }

    fn index_of(&self, turn_id: &str) -> Option<usize> {
        self.turns.iter().rposition(|checkpoint| checkpoint.turn_id == turn_id)
    }
}
