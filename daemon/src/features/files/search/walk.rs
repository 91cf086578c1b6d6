//! Walks the files that a search covers.

use std::path::Path;

use cxagent_core::tool::{CallContext, ToolError};
use cxagent_permission::repository_root;
use ignore::{DirEntry, WalkBuilder};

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
    root.real.metadata().map_err(|error| root.io_error("search", &error))?;
    let hides = call.grant.hides.clone();
    let cancel = call.cancel.clone();
    let entries = WalkBuilder::new(&root.real)
        .hidden(false)
        // In a repository, this keeps the ignore files above it from counting.
        .require_git(repository_root(&root.real).is_some())
        .current_dir(&root.real)
        .max_depth(depth)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| entry.file_name() != ".git" && !hides(entry.path()))
        .build()
        .take_while(move |_| !cancel.is_cancelled());
    let is_folder = |entry: &DirEntry| entry.file_type().is_some_and(|kind| kind.is_dir());
    Ok(entries.filter(move |entry| !entry.as_ref().is_ok_and(is_folder)))
}

/// A file's path from the root, or its name if it is the root.
pub fn relative<'a>(entry: &'a DirEntry, root: &Target) -> &'a Path {
    match entry.path().strip_prefix(&root.real) {
        Ok(relative) if entry.depth() > 0 => relative,
        _ => Path::new(entry.file_name()),
    }
}
