//! The one rule for what counts as a git repository, which the client and the daemon share.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Whether a folder is the top of a checkout. Its `.git` may be a file. An empty folder doesn't
/// count, since other sandboxes leave those behind, even in `/tmp`.
pub fn is_repository(folder: &Path) -> bool {
    let dot_git = folder.join(".git");
    let Ok(found) = dot_git.metadata() else { return false };
    // On most file systems each subfolder adds a link, which spares the much slower listing.
    if !found.is_dir() || found.nlink() > 2 {
        return true;
    }
    let is_empty = dot_git.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    !is_empty
}

/// Finds the nearest repository at or above `folder`.
pub fn repository_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| is_repository(folder))
}
