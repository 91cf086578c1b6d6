//! Puts back what edits replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use cxagent_core::session::FileEdit;
use cxagent_permission::real_path;
use cxagent_protocol::Rewound;

use crate::features::files::{edit, file};

/// Undoes edits, which are given oldest first. It blocks. After an error it can be run again,
/// since a file that has its old content is left alone.
pub fn undo(
    edits: &[FileEdit],
    is_dry_run: bool,
    load_blob: impl Fn(&str) -> io::Result<Vec<u8>>,
) -> Result<Rewound, String> {
    let mut files: BTreeMap<&Path, Vec<&FileEdit>> = BTreeMap::new();
    for edit in edits.iter() {
        files.entry(&edit.path).or_default().push(edit);
    }

    let mut rewound = Rewound::default();
    for (path, edits) in files {
        let failure = |error| format!("can't restore {}: {error}", path.display());
        let _lock = edit::Lock::acquire(path);
        match examine(path, &edits).map_err(failure)? {
            Found::Original => {}
            Found::Foreign => rewound.conflicts.push(path.into()),
            Found::Edited(content) => {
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

enum Found {
    Original,
    /// With this content, which the edits alone lead to.
    Edited(Vec<u8>),
    /// Someone else has changed it, after the edits or between them.
    Foreign,
}

fn examine(path: &Path, edits: &[&FileEdit]) -> io::Result<Found> {
    if !is_as_named(path) {
        return Ok(Found::Foreign);
    }
    let content = match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => Some(file::load(&file::open(path)?)?),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) if error.kind() != ErrorKind::NotADirectory => return Err(error),
        _ => return Ok(Found::Foreign),
    };
    let now = content.as_deref().map(file::content_hash);
    Ok(match content {
        _ if now == edits[0].before => Found::Original,
        Some(content) if leads_back(now.as_deref(), edits) => Found::Edited(content),
        _ => Found::Foreign,
    })
}

/// Whether each version, from this one back, is the work of the edit before it.
fn leads_back<'a>(mut version: Option<&'a str>, edits: &[&'a FileEdit]) -> bool {
    edits.iter().rev().all(|edit| {
        let found = std::mem::replace(&mut version, edit.before.as_deref());
        // A write that failed, or that a crash prevented, left the old version.
        found == Some(&edit.after) || found == version
    })
}

fn restore(
    first: &FileEdit,
    content: &[u8],
    load_blob: impl Fn(&str) -> io::Result<Vec<u8>>,
) -> io::Result<()> {
    match (&first.before, &first.blob) {
        (None, _) => fs::remove_file(&first.path),
        (_, Some(key)) => edit::replace(&first.path, content, &load_blob(key)?),
        (_, None) => Err(io::Error::other("its old content was not kept")),
    }
}

fn remove_new_folders(edits: &[FileEdit]) {
    let folders: BTreeSet<_> = edits.iter().flat_map(|edit| &edit.new_folders).collect();
    for folder in folders.into_iter().rev().filter(|folder| is_as_named(folder)) {
        // This fails for one that holds something, and that one is to stay.
        _ = fs::remove_dir(folder);
    }
}

/// A link that has taken the place of a file or folder must not lead a rewind elsewhere.
fn is_as_named(real: &Path) -> bool {
    real_path(real).is_ok_and(|now| now == real)
}
