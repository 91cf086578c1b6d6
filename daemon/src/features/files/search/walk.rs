//! Walks the files that a search covers.

use std::path::Path;

use cxagent_core::agent::plan;
use cxagent_core::tool::{CallContext, ToolError};
use cxagent_permission::{Grant, repository_root};
use ignore::{DirEntry, WalkBuilder};

use crate::features::files::near_name;
use crate::features::files::target::Target;

/// Yields everything but folders at or under `root`, in a stable order, until the call is cancelled.
///
/// It follows no link, so every path is a real one under the root that the gate saw.
pub fn walk(
    root: &Target,
    depth: Option<usize>,
    call: &CallContext,
) -> Result<impl Iterator<Item = Result<DirEntry, ignore::Error>> + use<>, ToolError> {
    root.verify()?;
    root.real.metadata().map_err(|error| near_name::explain(root, "search", &error, call))?;
    let hides = call.grant.hides.clone();
    let grant = call.grant.clone();
    let cancel = call.cancel.clone();
    let entries = WalkBuilder::new(&root.real)
        .hidden(false)
        // In a repository, this keeps the ignore files above it from counting.
        .require_git(repository_root(&root.real).is_some())
        .current_dir(&root.real)
        .max_depth(depth)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| {
            entry.file_name() != ".git" && !hides(entry.path()) && !is_plan(entry)
        })
        .build()
        .flat_map(move |entry| {
            let mut entries =
                entry.as_ref().map(|entry| plans_in(entry, &grant)).unwrap_or_default();
            entries.push(entry);
            entries
        })
        .take_while(move |_| !cancel.is_cancelled());
    Ok(entries.filter(move |entry| !entry.as_ref().is_ok_and(is_folder)))
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// Plans are kept out of git, and are still to be found. So they are listed apart from the walk.
fn plans_in(folder: &DirEntry, grant: &Grant) -> Vec<Result<DirEntry, ignore::Error>> {
    if folder.file_name() != plan::FOLDER || !is_folder(folder) {
        return Vec::new();
    }
    let hides = grant.hides.clone();
    WalkBuilder::new(folder.path())
        .standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| is_plan(entry) && !hides(entry.path()))
        .build()
        .collect()
}

fn is_plan(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name.starts_with(plan::PREFIX)
        && name.ends_with(".md")
        && entry.path().parent().is_some_and(|folder| folder.ends_with(plan::FOLDER))
        && !is_folder(entry)
}

/// A file's path from the root, or its name if it is the root.
pub fn relative<'a>(entry: &'a DirEntry, root: &Target) -> &'a Path {
    match entry.path().strip_prefix(&root.real) {
        Ok(relative) if entry.depth() > 0 => relative,
        _ => Path::new(entry.file_name()),
    }
}
