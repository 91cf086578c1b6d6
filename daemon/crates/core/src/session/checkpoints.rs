//! The places that a session can go back to: the start of each turn, and the edits made since.

use std::path::{Path, PathBuf};

use cxagent_protocol::SessionRewound;
use serde::{Deserialize, Serialize};

use super::state::Refusal;

/// Oldest first.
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

/// One edit of a file. It is stored before the file is written, so it may never have landed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileEdit {
    /// A real path.
    pub path: PathBuf,
    /// The stamp of the old content, if there was a file.
    pub before: Option<String>,
    pub after: String,
    /// The key of the old content. No rewind stops inside a turn, so only a turn's first edit of
    /// a file has one.
    pub blob: Option<String>,
    /// The folders that had to be made.
    pub new_folders: Vec<PathBuf>,
}

impl Checkpoints {
    pub fn all(&self) -> &[Checkpoint] {
        &self.0
    }

    /// That of a turn, and the later ones. It is empty for a turn that never started.
    pub fn since(&self, turn_id: &str) -> &[Checkpoint] {
        &self.0[self.place(turn_id).unwrap_or(self.0.len())..]
    }

    pub(super) fn edits_mut(&mut self) -> impl Iterator<Item = &mut FileEdit> {
        self.0.iter_mut().flat_map(|checkpoint| &mut checkpoint.edits)
    }

    /// Whether going back would need the content that this file has now.
    pub(super) fn need_content(&self, path: &Path) -> bool {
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

    /// Nothing can go back to before an edit that precedes every turn.
    pub(super) fn add(&mut self, edit: FileEdit) {
        if let Some(newest) = self.0.last_mut() {
            newest.edits.push(edit);
        }
    }

    /// Gives the checkpoints that were passed.
    pub(super) fn rewind(&mut self, rewound: &SessionRewound) -> Result<&[Checkpoint], Refusal> {
        let first = self.place(&rewound.to_turn_id).ok_or("no such turn has started")?;
        for checkpoint in &mut self.0[first..] {
            checkpoint.has_rewound_conversation |= rewound.conversation;
            if rewound.files {
                checkpoint.has_rewound_files = true;
                // These can still be undone once the other change is out of the way.
                checkpoint.edits.retain(|edit| rewound.conflicts.contains(&edit.path));
            }
        }
        Ok(&self.0[first..])
    }

    fn place(&self, turn_id: &str) -> Option<usize> {
        self.0.iter().rposition(|checkpoint| checkpoint.turn_id == turn_id)
    }
}
