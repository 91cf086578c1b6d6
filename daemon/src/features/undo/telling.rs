//! Tells the user and the model what a rewind or a redo did, and what stays.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use cxagent_core::agent::git_head;
use cxagent_core::session::{Selection, SessionHandle, for_clients};
use cxagent_protocol::Rewound;

use super::plan::{Plan, Verdict};

/// A text names this many files of each kind, and counts the others.
const MAX_NAMED_FILES: usize = 50;
const MAX_DIFF_BYTES: usize = 8 * 1024;
const IN_THE_WAY: &str = "Not undone, since its new content has no copy. To get the old content, \
    move the file away and undo its path";

/// What became of the files. The remarks name those that have no copy.
pub fn outcome(plan: &Plan, cwd: &Path) -> Rewound {
    let unkept = plan.files(|verdict| matches!(verdict, Verdict::Unkept));
    let in_the_way = plan.files(|verdict| matches!(verdict, Verdict::InTheWay));
    let mut remarks = lines("Not undone, since no copy of it was kept", &unkept, cwd);
    remarks.extend(lines(IN_THE_WAY, &in_the_way, cwd));
    Rewound {
        turn_id: String::new(),
        restored: for_clients(&plan.files(Verdict::is_write)),
        removed: for_clients(&plan.files(Verdict::is_removal)),
        conflicts: for_clients(&plan.files(|verdict| matches!(verdict, Verdict::Conflict))),
        uncertain: for_clients(&plan.files(|verdict| matches!(verdict, Verdict::Uncertain))),
        remarks,
    }
}

/// Sentences about what no rewind takes back.
pub fn remarks(session: &SessionHandle, selection: &Selection) -> Vec<String> {
    let mut remarks = selection.remarks.clone();
    if let Some(then) = &selection.git_head
        && let Some(now) = git_head(&session.cwd())
        && now != *then
    {
        remarks.push(format!(
            "Git's HEAD has moved from {then} to {now}. Commits, branches and the index stay."
        ));
    }
    for job in session.jobs().list() {
        remarks.push(format!("{} is still running, and may change files again.", job.label()));
    }
    remarks
}

/// A line for each file that was written.
pub fn done(rewound: &Rewound, cwd: &Path) -> Vec<String> {
    let removed: HashSet<_> = rewound.removed.iter().collect();
    let mut restored = rewound.restored.clone();
    restored.retain(|path| !removed.contains(path));
    [lines("Restored", &restored, cwd), lines("Removed", &rewound.removed, cwd)].concat()
}

/// A line for each thing that stays.
pub fn left(rewound: &Rewound, cwd: &Path) -> Vec<String> {
    [
        lines("Left as it is, since someone else changed it", &rewound.conflicts, cwd),
        lines("Left as it is, since the change may be someone else's", &rewound.uncertain, cwd),
        rewound.remarks.clone(),
    ]
    .concat()
}

pub fn note_of_rewind(rewound: &Rewound, cwd: &Path, is_forgotten: bool) -> Option<String> {
    if is_forgotten {
        note(include_str!("prompts/stays.md"), &left(rewound, cwd))
    } else {
        note(include_str!("prompts/undone.md"), &[done(rewound, cwd), left(rewound, cwd)].concat())
    }
}

pub fn note_of_redo(redone: &Rewound, cwd: &Path, is_remembered: bool) -> Option<String> {
    if is_remembered {
        note(include_str!("prompts/not-redone.md"), &left(redone, cwd))
    } else {
        note(include_str!("prompts/redone.md"), &[done(redone, cwd), left(redone, cwd)].concat())
    }
}

pub fn note_of_revert(path: &Path, cwd: &Path, diff: &str) -> String {
    let opening = format!(include_str!("prompts/part-undone.md"), name = shown(path, cwd));
    let shown = &diff[..diff.floor_char_boundary(MAX_DIFF_BYTES)];
    let rest = if shown.len() < diff.len() { "\n[The rest of the diff is left out.]" } else { "" };
    // What a file holds must not be able to close the note.
    format!("{opening}\n{shown}{rest}").replace('<', "&lt;")
}

fn note(opening: &str, lines: &[String]) -> Option<String> {
    if lines.is_empty() {
        return None;
    }
    // The name of a file must not be able to close the note.
    Some(format!("{opening}{}", lines.join("\n").replace('<', "&lt;")))
}

fn lines(label: &str, paths: &[PathBuf], cwd: &Path) -> Vec<String> {
    let named = paths.iter().take(MAX_NAMED_FILES);
    let mut lines: Vec<_> = named.map(|path| format!("{label}: {}", shown(path, cwd))).collect();
    if paths.len() > MAX_NAMED_FILES {
        lines.push(format!("{label}: {} more", paths.len() - MAX_NAMED_FILES));
    }
    lines
}

/// A path as the session would write it, on one line.
pub fn shown(path: &Path, cwd: &Path) -> String {
    let name = path.strip_prefix(cwd).unwrap_or(path).to_string_lossy();
    if name.contains(char::is_control) { format!("{name:?}") } else { name.into() }
}
