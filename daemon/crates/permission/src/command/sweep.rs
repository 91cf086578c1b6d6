//! Finds a file that a search or a diff would show although the agent may not read it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cxagent_os::Env;
use ignore::{DirEntry, WalkBuilder};

use super::read_only::{Reach, Sweep};
use crate::boundary::{Boundary, Place};
use crate::path::{real_path, repository_root};
use crate::rule::READ_FILE;

/// A larger tree is not searched to the end, and counts as exposing something.
const MAX_ENTRIES: usize = 200_000;
pub const MAX_LISTING: usize = 32 << 20;

pub fn exposed_on_disk(sweep: &Sweep<PathBuf>, boundary: &Boundary) -> Option<PathBuf> {
    let Sweep { root, reach } = sweep;
    if *reach == Reach::Tracked {
        return None;
    }
    if let Some(private) = boundary.private_under(root) {
        return Some(private.clone());
    }
    let follows_links = *reach == Reach::Linked;
    if boundary.place(root, false) != Place::Inside || !(follows_links || denies_reads(boundary)) {
        return None;
    }
    walk(sweep).enumerate().find_map(|(count, entry)| {
        let real = if follows_links { real_path(entry.path()).ok()? } else { entry.path().into() };
        let is_denied = [entry.path(), &real].iter().any(|path| is_denied(path, boundary));
        let is_beyond = boundary.place(&real, false) != Place::Inside;
        (is_denied || is_beyond)
            .then_some(real)
            .or_else(|| (count > MAX_ENTRIES).then(|| root.clone()))
    })
}

/// The files and folders that a search meets.
pub fn walk(Sweep { root, reach }: &Sweep<PathBuf>) -> impl Iterator<Item = DirEntry> {
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(*reach == Reach::Visible).follow_links(*reach == Reach::Linked);
    if *reach == Reach::Visible {
        walk.add_custom_ignore_filename(".rgignore");
    }
    // What can't be listed can't be shown either.
    walk.build().flatten()
}

pub async fn exposed_by_git(
    sweeps: &[Sweep<PathBuf>],
    env: &Env,
    boundary: &Boundary,
) -> Option<PathBuf> {
    let sweep =
        sweeps.iter().find(|sweep| sweep.reach == Reach::Tracked && denies_reads(boundary))?;
    let root = repository_root(&sweep.root).unwrap_or(&sweep.root);
    match cxagent_os::git(root, env, &["ls-files", "-z"], MAX_LISTING).await {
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
