//! Recognises the uses of `mkdir`, `touch`, `mv` and `cp` that are no more than edits: they do what
//! the file tools may do without an ask, and replace nothing.

use std::path::{Path, PathBuf};

use cxagent_protocol::{Approver, SandboxMode};
use ignore::WalkBuilder;

use super::file::{self, FileCall};
use super::verdict::Finding;
use crate::boundary::Boundary;
use crate::command::{Command, Step};
use crate::path::{real_path, transplant};
use crate::rule::{READ_FILE, WRITE_FILE};

/// A larger folder is not looked through, so moving or copying it asks.
const MAX_ENTRIES: usize = 10_000;

/// Whether each step of a command is such an edit, or `is_free`.
pub fn is_all_edits(
    boundary: &Boundary,
    command: &Command,
    is_free: impl Fn(&Step) -> bool,
) -> bool {
    // The disk is looked at before the first step, which may change what a glob or a search finds.
    let acting =
        command.steps.iter().filter(|step| step.part.argv.first().is_none_or(|name| name != "cd"));
    if command.unclear.is_some() || command.detaches || (command.has_glob && acting.count() > 1) {
        return false;
    }
    let mut edits = Edits { boundary, taken: Vec::new() };
    command.steps.iter().all(|step| {
        (is_free(step) && step.searches.is_empty())
            || only_creates(boundary, step)
            || edits.add_transfer(step).is_some()
    })
}

/// Whether a step is a `mkdir` or a `touch` of paths that are free to write.
pub fn only_creates(boundary: &Boundary, step: &Step) -> bool {
    let Some(operands) = operands(step, "mkdir", "pv").or_else(|| operands(step, "touch", "c"))
    else {
        return false;
    };
    operands.iter().all(|word| {
        // `mkdir -p` also makes the folders that `..` leads out of.
        !word.split('/').any(|name| name == "..")
            && real_path(&step.dir.join(word)).is_ok_and(|path| is_free(boundary, &path, true))
    })
}

struct Edits<'a> {
    boundary: &'a Boundary,
    /// What earlier moves and copies make or take away. The disk doesn't show that yet.
    taken: Vec<PathBuf>,
}

impl Edits<'_> {
    /// Adds a `mv` or a `cp`, unless it is more than an edit.
    fn add_transfer(&mut self, step: &Step) -> Option<()> {
        let moved = operands(step, "mv", "fnv");
        let is_move = moved.is_some();
        let operands = moved.or_else(|| operands(step, "cp", "afnpRrv"))?;
        let [sources @ .., last] = operands.as_slice() else { return None };
        let destination = unlinked(&step.dir, last)?;
        for word in sources {
            // `cp -r a/. b` copies what is in the folder, and not the folder.
            let name = word.trim_end_matches('/').rsplit('/').next()?;
            if matches!(name, "" | "." | "..") {
                return None;
            }
            let source = unlinked(&step.dir, word)?;
            let mut targets = vec![destination.join(name)];
            // A destination that is no folder yet may be one by the time of this step, or not.
            let needs_folder = sources.len() > 1 || (last.ends_with('/') && source.is_file());
            if !destination.is_dir() && !needs_folder {
                targets.push(destination.clone());
            }
            let is_new = |target: &PathBuf| target.symlink_metadata().is_err();
            if !targets.iter().all(is_new)
                || targets.iter().chain([&source]).any(|path| self.is_taken(path))
                || !self.may_carry(&source, &targets, is_move)
            {
                return None;
            }
            self.taken.extend(targets);
            if is_move {
                self.taken.push(source);
            }
        }
        if sources.is_empty() { None } else { Some(()) }
    }

    fn is_taken(&self, path: &Path) -> bool {
        self.taken.iter().any(|taken| taken.starts_with(path) || path.starts_with(taken))
    }

    /// Whether all that is under `source` is free to use, both where it is and where it goes.
    fn may_carry(&self, source: &Path, targets: &[PathBuf], is_move: bool) -> bool {
        if !is_free(self.boundary, source, is_move) {
            return false;
        }
        let mut walk = WalkBuilder::new(source).standard_filters(false).build().enumerate();
        walk.all(|(count, entry)| {
            let Ok(entry) = entry else { return false };
            let may_arrive = |target: &PathBuf| {
                transplant(entry.path(), source, target)
                    .is_some_and(|path| is_free(self.boundary, &path, true))
            };
            // A link leads elsewhere from another place.
            let is_ordinary = entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_dir());
            count < MAX_ENTRIES
                && is_ordinary
                && is_free(self.boundary, entry.path(), is_move)
                && targets.iter().all(may_arrive)
        })
    }
}

/// Gives the operands of a plain call of this program, with no other flags than these letters.
fn operands<'a>(step: &'a Step, program: &str, letters: &str) -> Option<Vec<&'a str>> {
    let (name, words) = step.part.argv.split_first()?;
    if name != program || !step.part.assignments.is_empty() || !step.redirections.is_empty() {
        return None;
    }
    let mut operands = Vec::new();
    for word in words {
        match word.strip_prefix('-') {
            // Some programs take a flag after an operand for a file.
            Some(flags) if operands.is_empty() && !flags.is_empty() => {
                if !flags.chars().all(|flag| letters.contains(flag)) {
                    return None;
                }
            }
            Some(_) => return None,
            None => operands.push(word.as_str()),
        }
    }
    if operands.is_empty() { None } else { Some(operands) }
}

/// Gives the real path of an operand that is no link itself.
fn unlinked(dir: &Path, word: &str) -> Option<PathBuf> {
    let written: PathBuf = dir.join(word).components().collect();
    if written.is_symlink() { None } else { real_path(&written).ok() }
}

/// Whether a file tool could read this path, or also write it, without a rule or an ask.
fn is_free(boundary: &Boundary, path: &Path, writes: bool) -> bool {
    // The sandbox bounds a path that is swapped for a link after it was judged.
    if !boundary.policy.has_sandbox || boundary.policy.sandbox_mode == SandboxMode::Off {
        return false;
    }
    let call = FileCall::new(if writes { WRITE_FILE } else { READ_FILE }, writes, true);
    matches!(file::examine(boundary, &call, path), Finding::Passes(Approver::Boundary))
}
