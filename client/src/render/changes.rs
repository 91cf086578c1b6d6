//! Words for changed files, rewinds and redos.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use cxagent_protocol::{SessionRedone, SessionRewound, TurnEnded};

use super::format::count;

/// A line names this many files of each kind, and counts the others.
const MAX_NAMED_FILES: usize = 20;

/// Gives a phrase such as "changed a, b; removed c".
pub fn changed_files(ended: &TurnEnded, cwd: &Path) -> Option<String> {
    let removed: HashSet<_> = ended.removed_files.iter().collect();
    let (removed, changed): (Vec<_>, Vec<_>) =
        ended.changed_files.iter().partition(|path| removed.contains(path));
    let mut phrases = Vec::new();
    for (verb, paths) in [("changed", changed), ("removed", removed)] {
        if !paths.is_empty() {
            phrases.push(format!("{verb} {}", names(&paths, cwd)));
        }
    }
    if phrases.is_empty() { None } else { Some(phrases.join("; ")) }
}

fn names(paths: &[&PathBuf], cwd: &Path) -> String {
    let named = paths.iter().take(MAX_NAMED_FILES);
    let names: Vec<_> =
        named.map(|path| path.strip_prefix(cwd).unwrap_or(path).to_string_lossy()).collect();
    match paths.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// Names the turn by its prompt, if that is known.
pub fn rewind(rewound: &SessionRewound, prompt: Option<&str>) -> String {
    if rewound.partial == Some(true)
        && let Some(name) = rewound.restored.first().and_then(|path| path.file_name())
    {
        return format!("Took a part of the change of {} back", name.display());
    }
    let part = match (&rewound.paths, rewound.files, rewound.conversation) {
        (Some(_), ..) => count(rewound.restored.len(), "file"),
        (None, true, true) => "the files and conversation".into(),
        (None, true, false) => "the files".into(),
        (None, false, _) => "the conversation".into(),
    };
    let point = match (&rewound.run_id, prompt) {
        (Some(run_id), _) => format!("the run {run_id}"),
        (None, Some(prompt)) => format!("\"{prompt}\""),
        (None, None) => format!("the turn {}", rewound.to_turn_id),
    };
    let left = rewound.conflicts.len() + rewound.uncertain.len();
    format!("Took {part} back to before {point}{}", apart_from(left))
}

pub fn redo(redone: &SessionRedone) -> String {
    let part = if redone.conversation { "" } else { " of the files" };
    format!("Took the last rewind{part} back{}", apart_from(redone.conflicts.len()))
}

fn apart_from(files: usize) -> String {
    if files == 0 { String::new() } else { format!(", apart from {}", count(files, "file")) }
}
