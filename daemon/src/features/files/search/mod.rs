//! `glob` and `grep`, and the walk that they share.

mod glob;
mod grep;
mod links;
mod pattern;
#[cfg(test)]
mod tests;

use std::path::Path;

use cxagent_core::tool::CallContext;
use cxagent_permission::repository_root;
use ignore::{DirEntry, WalkBuilder};

pub use self::glob::GLOB;
pub use self::grep::GREP;
use self::links::Links;
use super::target::Target;

/// Everything but folders at or under `root`, in a stable order, until the call is cancelled.
///
/// It follows no link, so every path is a real one under the root that the gate saw.
fn walk(
    root: &Target,
    depth: Option<usize>,
    call: &CallContext,
) -> Result<impl Iterator<Item = Result<DirEntry, ignore::Error>> + use<>, String> {
    root.verify()?;
    root.real.metadata().map_err(|error| root.cannot("search", &error))?;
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
fn relative<'a>(entry: &'a DirEntry, root: &Target) -> &'a Path {
    match entry.path().strip_prefix(&root.real) {
        Ok(relative) if entry.depth() > 0 => relative,
        _ => Path::new(entry.file_name()),
    }
}

/// What a search has found and missed, for the note that ends its result.
#[derive(Default)]
struct Tally {
    limit: usize,
    /// One more than the limit shows that there are more.
    found: usize,
    skipped: usize,
    first_skipped: String,
    links: Links,
}

impl Tally {
    fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Counts a find, and says whether to show it.
    fn admit(&mut self) -> bool {
        self.found += 1;
        !self.is_over()
    }

    fn is_over(&self) -> bool {
        self.found > self.limit
    }

    fn skip(&mut self, reason: impl ToString) {
        if self.skipped == 0 {
            self.first_skipped = reason.to_string();
        }
        self.skipped += 1;
    }

    fn footer(&self, if_none: &str) -> String {
        let Self { limit, found, skipped, first_skipped, links } = self;
        let notes = [
            (*found == 0).then(|| if_none.into()),
            self.is_over()
                .then(|| format!("[Stopped at {limit}. Narrow the search or raise limit.]")),
            (*skipped > 0).then(|| format!("[{skipped} skipped, such as {first_skipped:.200}]")),
            links.remark(*found == 0),
        ];
        notes.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }
}
