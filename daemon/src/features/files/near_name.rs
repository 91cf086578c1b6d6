//! Guesses which file was meant by a path that doesn't exist.

use std::io;
use std::path::{Path, PathBuf};

use cxagent_core::tool::{CallContext, ToolError};
use cxagent_permission::Grant;
use ignore::WalkBuilder;

use super::target::Target;

/// A guess looks at no more entries than this, so that it stays quick in any project.
const MAX_ENTRIES: usize = 20_000;
const MAX_TYPOS: usize = 2;
const MAX_GUESSES: usize = 3;

/// Explains why the tool could not do `verb`, and offers the model near names for a missing path.
pub fn explain(target: &Target, verb: &str, error: &io::Error, call: &CallContext) -> ToolError {
    let explanation = target.io_error(verb, error);
    if error.kind() == io::ErrorKind::NotFound {
        add_to(explanation, target, call)
    } else {
        explanation
    }
}

/// Adds the near names, if there are any, to the error for a missing path.
pub fn add_to(error: ToolError, target: &Target, call: &CallContext) -> ToolError {
    if !call.is_from_model || target.suggest_look_alike().is_some() {
        return error;
    }
    let guesses = guess(&target.real, target.cwd(), &call.grant);
    if guesses.is_empty() {
        return error;
    }
    let names: Vec<_> = guesses.iter().map(|path| target.show(path).to_string()).collect();
    format!("{error} Did you mean {}?", names.join(" or ")).into()
}

/// Only the working directory is looked through, since an approval of one path outside it doesn't
/// cover that path's neighbours.
fn guess(missing: &Path, cwd: &Path, grant: &Grant) -> Vec<PathBuf> {
    if !missing.starts_with(cwd) {
        return Vec::new();
    }
    let hides = grant.hides.clone();
    let entries = WalkBuilder::new(cwd)
        .hidden(false)
        .require_git(false)
        .parents(false)
        .filter_entry(move |entry| entry.file_name() != ".git" && !hides(entry.path()))
        .build();
    let mut guesses = Vec::new();
    for entry in entries.take(MAX_ENTRIES).flatten() {
        let path = entry.path();
        if entry.depth() > 0 && is_near(missing, path) && !(grant.withholds)(path) {
            let distance =
                strsim::osa_distance(&missing.to_string_lossy(), &path.to_string_lossy());
            guesses.push((distance, entry.into_path()));
        }
    }
    guesses.sort();
    guesses.into_iter().take(MAX_GUESSES).map(|(_, path)| path).collect()
}

/// Whether a path has the same name in any folder, or nearly the same name in the same folder.
fn is_near(missing: &Path, path: &Path) -> bool {
    let [wanted, name] = [missing, path]
        .map(|path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase());
    if wanted == name {
        return true;
    }
    if missing.parent() != path.parent() {
        return false;
    }
    // Two short names are always only a few typos apart.
    let typos = MAX_TYPOS.min(missing.file_stem().unwrap_or_default().len() / 3);
    Path::new(&wanted).file_stem() == Path::new(&name).file_stem()
        || strsim::osa_distance(&wanted, &name) <= typos
}
