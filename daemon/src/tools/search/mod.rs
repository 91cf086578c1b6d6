//! `glob` and `grep`, and the walk that they share.

mod glob;
mod grep;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::path::Path;

use globset::{GlobBuilder, GlobSet};
use ignore::{DirEntry, WalkBuilder};

pub use self::glob::GLOB;
pub use self::grep::GREP;
use super::Call;
use super::target::Target;
use crate::permission::repository_root;

const MAX_GLOB: usize = 4096;
const MAX_BRACES: usize = 32;

/// Everything but folders at or under `root`, in a stable order, until the call is cancelled.
///
/// It follows no link, so every path is a real one under the root that the gate saw.
fn walk(
    root: &Target,
    depth: Option<usize>,
    call: &Call,
) -> Result<impl Iterator<Item = Result<DirEntry, ignore::Error>> + use<>, String> {
    root.verify()?;
    root.real.metadata().map_err(|error| root.cannot("search", &error))?;
    let (hides, cancel) = (call.grant.hides.clone(), call.cancel.clone());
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

/// As in an ignore file, a pattern without a slash matches a name at any depth.
fn matcher(pattern: &str) -> Result<GlobSet, String> {
    let anchored = match pattern.strip_prefix("./") {
        Some(rest) => rest.into(),
        None if pattern.contains('/') => pattern.into(),
        None => format!("**/{pattern}"),
    };
    let bad = |reason: &dyn Display| format!("Bad glob: {reason}. Write it like src/**/*.py");
    // Braces nest, and the library follows them down the stack.
    if pattern.len() > MAX_GLOB || pattern.matches('{').count() > MAX_BRACES {
        return Err(bad(&"it is too long"));
    }
    let glob = GlobBuilder::new(&anchored).literal_separator(true).build();
    glob.and_then(|glob| GlobSet::new([glob])).map_err(|error| bad(error.kind()))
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
        let Self { limit, found, skipped, first_skipped } = self;
        let notes = [
            (*found == 0).then(|| if_none.into()),
            self.is_over()
                .then(|| format!("[Stopped at {limit}. Narrow the search or raise limit.]")),
            (*skipped > 0).then(|| format!("[{skipped} skipped, such as {first_skipped:.200}]")),
        ];
        notes.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }
}
