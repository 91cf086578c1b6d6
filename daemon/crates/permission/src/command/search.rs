//! Finds a file that a search or a diff would show although the agent may not read it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cxagent_os::Env;
use cxagent_protocol::repository::repository_root;
use ignore::{DirEntry, WalkBuilder};

use super::read_only::{Coverage, Search};
use crate::boundary::{Boundary, Place};
use crate::path::real_path;
use crate::rule::READ_FILE;

/// A larger tree is not searched to the end, and counts as exposing something.
const MAX_ENTRIES: usize = 200_000;
pub const MAX_LISTING_BYTES: usize = 32 << 20;

pub fn exposed_on_disk(search: &Search<PathBuf>, boundary: &Boundary) -> Option<PathBuf> {
    let Search { root, coverage } = search;
    if *coverage == Coverage::Tracked {
        return None;
    }
    if let Some(private) = boundary.private_under(root) {
        return Some(private.clone());
    }
    let follows_links = *coverage == Coverage::Linked;
    if boundary.place(root, false) != Place::Inside || !(follows_links || denies_reads(boundary)) {
        return None;
    }
    for (count, entry) in walk(search).enumerate() {
        let real = if follows_links {
            let Ok(real) = real_path(entry.path()) else { continue };
            real
        } else {
            entry.path().to_owned()
        };
        let is_outside = boundary.place(&real, false) != Place::Inside;
        if is_outside || is_denied(entry.path(), boundary) || is_denied(&real, boundary) {
            return Some(real);
        }
        if count > MAX_ENTRIES {
            return Some(root.clone());
        }
    }
    None
}

/// Lists the files and folders that a search meets.
pub fn walk(Search { root, coverage }: &Search<PathBuf>) -> impl Iterator<Item = DirEntry> {
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(*coverage == Coverage::Visible)
        .follow_links(*coverage == Coverage::Linked);
    if *coverage == Coverage::Visible {
        walk.add_custom_ignore_filename(".rgignore");
    }
    // What can't be listed can't be shown either.
    walk.build().flatten()
}

pub async fn exposed_by_git(
    searches: &[Search<PathBuf>],
    env: &Env,
    boundary: &Boundary,
) -> Option<PathBuf> {
    if !denies_reads(boundary) {
        return None;
    }
    let search = searches.iter().find(|search| search.coverage == Coverage::Tracked)?;
    let root = repository_root(&search.root).unwrap_or(&search.root);
    let env = boundary.safe_env(env);
    match cxagent_os::git(root, &env, &["ls-files", "-z"], MAX_LISTING_BYTES).await {
        Ok(listed) if listed.status.success() && listed.dropped == 0 => {
            let names = listed.stdout.split(|byte| *byte == 0).filter(|name| !name.is_empty());
            names
                .map(|name| root.join(OsStr::from_bytes(name)))
                .find(|file| is_denied(file, boundary))
        }
        // Outside a repository, `git diff` compares any two folders.
        _ => Some(root.into()),
    }
}

fn denies_reads(boundary: &Boundary) -> bool {
    boundary.policy.deny.iter().any(|rule| rule.covers(READ_FILE))
}

fn is_denied(path: &Path, boundary: &Boundary) -> bool {
    boundary.denial(READ_FILE, path).is_some()
}
