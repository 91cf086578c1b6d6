//! Puts back what edits replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::anyhow;
use cxagent_core::session::{FileChange, Version};
use cxagent_permission::real_path;
use cxagent_protocol::Rewound;

use crate::features::files::{edit, file};

/// Undoes edits, which are given oldest first. It blocks. After an error it can be run again,
/// since a file that has its old content is left alone.
pub fn undo(
    edits: &[FileChange],
    is_dry_run: bool,
    load_blob: impl Fn(&str) -> io::Result<Vec<u8>>,
) -> anyhow::Result<Rewound> {
    let mut files: BTreeMap<&Path, Vec<&FileChange>> = BTreeMap::new();
    for edit in edits.iter().filter(|edit| edit.before.is_file() || edit.after.is_file()) {
        files.entry(&edit.path).or_default().push(edit);
    }

    let mut rewound = Rewound::default();
    for (path, edits) in files {
        let failure = |error| anyhow!("can't restore {}: {error}", path.display());
        let _lock = edit::Lock::acquire(path);
        match examine(path, &edits).map_err(failure)? {
            FileState::Original => {}
            FileState::ChangedByOthers => rewound.conflicts.push(path.into()),
            FileState::Edited(content) => {
                if !is_dry_run {
                    restore(edits[0], &content, &load_blob).map_err(failure)?;
                }
                rewound.restored.push(path.into());
            }
        }
    }
    if !is_dry_run {
        remove_new_folders(edits);
    }
    Ok(rewound)
}

enum FileState {
    /// The file is as it was before the first edit.
    Original,
    /// The file has this content, which the edits alone lead to.
    Edited(Vec<u8>),
    /// Someone else has changed the file, after the edits or between them.
    ChangedByOthers,
}

fn examine(path: &Path, edits: &[&FileChange]) -> io::Result<FileState> {
    if !has_no_links(path) {
        return Ok(FileState::ChangedByOthers);
    }
    let content = match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => Some(file::load(&file::open(path)?)?),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Ok(_) => return Ok(FileState::ChangedByOthers),
        Err(error) if error.kind() == ErrorKind::NotADirectory => {
            return Ok(FileState::ChangedByOthers);
        }
        Err(error) => return Err(error),
    };
    let now = content.as_deref().map_or(Version::Absent, |content| Version::file(content, None));
    if now.has_content_of(&edits[0].before) {
        return Ok(FileState::Original);
    }
    match content {
        Some(content) if leads_back(&now, edits) => Ok(FileState::Edited(content)),
        _ => Ok(FileState::ChangedByOthers),
    }
}

/// Tells whether each version, from the one with this hash back, is the work of the edit before it.
fn leads_back<'a>(mut now: &'a Version, edits: &[&'a FileChange]) -> bool {
    for edit in edits.iter().rev() {
        let before = &edit.before;
        // A write that failed, or that a crash prevented, left the old version.
        if !now.has_content_of(&edit.after) && !now.has_content_of(before) {
            return false;
        }
        now = before;
    }
    true
}

fn restore(
    first: &FileChange,
    content: &[u8],
    load_blob: impl Fn(&str) -> io::Result<Vec<u8>>,
) -> io::Result<()> {
    match (&first.before, first.before.blob()) {
        (Version::Absent, _) => fs::remove_file(&first.path),
        (_, Some(key)) => edit::replace(&first.path, content, &load_blob(key)?),
        (_, None) => Err(io::Error::other("its old content was not kept")),
    }
}

fn remove_new_folders(edits: &[FileChange]) {
    let folders: BTreeSet<_> = edits
        .iter()
        .filter(|edit| edit.before == Version::Absent && !edit.after.is_file())
        .map(|edit| &edit.path)
        .collect();
    for folder in folders.into_iter().rev().filter(|folder| has_no_links(folder)) {
        // This fails for a folder that holds something, and such a folder is to stay.
        _ = fs::remove_dir(folder);
    }
}

/// A link that has taken the place of a file or folder must not lead a rewind elsewhere.
fn has_no_links(real: &Path) -> bool {
    real_path(real).is_ok_and(|now| now == real)
}
