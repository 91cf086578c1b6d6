//! The places that a session can go back to: the start of each turn, and the edits made since.

use std::path::Path;

use cxagent_protocol::SessionRewound;

use crate::session::error::InvalidEntry;
use crate::session::private::FileEdit;

/// One checkpoint for each turn that has started, oldest first.
#[derive(Default)]
pub struct Checkpoints(Vec<Checkpoint>);

pub struct Checkpoint {
    pub turn_id: String,
    /// The `seq` of the turn's `turn.started`.
    pub seq: u64,
    /// The edits up to the next turn that no rewind has undone, sub-agents' included.
    pub edits: Vec<FileEdit>,
    pub has_rewound_files: bool,
    pub has_rewound_conversation: bool,
}

impl Checkpoints {
    pub fn all(&self) -> &[Checkpoint] {
        &self.0
    }

    /// The checkpoint of a turn and the later ones. There are none for a turn that never started.
    pub fn since(&self, turn_id: &str) -> &[Checkpoint] {
        match self.index_of(turn_id) {
            Some(first) => &self.0[first..],
            None => &[],
        }
    }

    pub(super) fn edits_mut(&mut self) -> impl Iterator<Item = &mut FileEdit> {
        self.0.iter_mut().flat_map(|checkpoint| &mut checkpoint.edits)
    }

    /// Whether going back would need the content that this file has now.
    pub fn need_content(&self, path: &Path) -> bool {
        self.0.last().is_some_and(|newest| newest.edits.iter().all(|edit| edit.path != path))
    }

    pub(super) fn begin(&mut self, turn_id: &str, seq: u64) {
        self.0.push(Checkpoint {
            turn_id: turn_id.into(),
            seq,
            edits: Vec::new(),
            has_rewound_files: false,
            has_rewound_conversation: false,
        });
    }

    /// An edit that precedes every turn is dropped, since no rewind can reach it.
    pub(super) fn add(&mut self, edit: FileEdit) {
        if let Some(newest) = self.0.last_mut() {
            newest.edits.push(edit);
        }
    }

    /// Marks the turns as undone, and returns their checkpoints.
    pub(super) fn rewind(
        &mut self,
        rewound: &SessionRewound,
    ) -> Result<&[Checkpoint], InvalidEntry> {
        let first =
            self.index_of(&rewound.to_turn_id).ok_or(InvalidEntry("no such turn has started"))?;
        for checkpoint in &mut self.0[first..] {
            checkpoint.has_rewound_conversation |= rewound.conversation;
            if rewound.files {
                checkpoint.has_rewound_files = true;
                // Conflicting edits can still be undone once the other change is out of the way.
                checkpoint.edits.retain(|edit| rewound.conflicts.contains(&edit.path));
            }
        }
        Ok(&self.0[first..])
    }

    fn index_of(&self, turn_id: &str) -> Option<usize> {
        self.0.iter().rposition(|checkpoint| checkpoint.turn_id == turn_id)
    }
}
