//! The wider sandbox of a command that has only git calls.
//!
//! No part of `.git` is safe to leave open: one new file in it leads git to another config. So it is
//! opened whole, but only for git itself, and only for subcommands that do no more than their work.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cxagent_os::Env;
use cxagent_os::sandbox::Sandbox;
use cxagent_protocol::repository::is_repository;
use ignore::WalkBuilder;

use super::repository::{Repository, is_git_dir};

/// What stays read-only in a git directory that is opened.
const SETTINGS: [&str; 4] = ["commondir", "config", "config.worktree", "hooks"];
/// Past this many files in masked folders, git gets no wider sandbox.
const MAX_MASKED_FILES: usize = 1000;
const MAX_LISTING_BYTES: usize = 1 << 20;

/// How a command of git calls alone uses git.
#[derive(Clone)]
pub struct GitUse {
    /// The folders in which the calls run.
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) writes: bool,
    /// Whether a step would show a denied or secret file.
    pub(crate) shows_hidden: bool,
}

/// A command may write in `.git`, so whatever else it starts needs another sandbox.
#[derive(Clone)]
pub struct GitAccess {
    /// The hooks of the repositories that it may change.
    pub hooks: Vec<PathBuf>,
    /// The sandbox before it was widened.
    ordinary: Sandbox,
}

impl GitAccess {
    /// Gives a sandbox that has this access the limits of any other command again.
    pub fn withdraw(&self, mut sandbox: Sandbox) -> Sandbox {
        sandbox.read_only.extend_from_slice(&self.ordinary.read_only);
        sandbox.masked.extend_from_slice(&self.ordinary.masked);
        sandbox
    }
}

impl GitUse {
    /// Widens an ordinary sandbox as far as these calls need.
    pub(super) async fn open(
        &self,
        sandbox: &mut Sandbox,
        repositories: &[Repository],
        env: &Env,
    ) -> Result<Option<GitAccess>> {
        // A repository that is not known could be one that a command made, with any config.
        let used: Option<Vec<_>> =
            self.folders.iter().map(|folder| repository_of(folder, repositories)).collect();
        let Some(mut used) = used else { return Ok(None) };
        used.dedup_by_key(|repository| &repository.root);
        let Some(mut masked) = file_by_file(&sandbox.masked, &used) else { return Ok(None) };
        if !self.shows_hidden {
            for repository in &used {
                let tracked = self.tracked(&repository.root, &masked, env).await?;
                masked.retain(|file| !tracked.contains(file));
            }
        }
        let ordinary = sandbox.clone();
        sandbox.masked = masked;
        if !self.writes {
            return Ok(None);
        }
        sandbox.read_only.extend(ordinary.masked.iter().filter(|path| path.is_dir()).cloned());
        for git_dir in used.iter().flat_map(|repository| &repository.git_dirs) {
            sandbox.read_only.retain(|path| path != git_dir);
            sandbox.read_only.extend(SETTINGS.map(|name| git_dir.join(name)));
            // As a mount of its own, it is out of reach for `git mv`.
            if ordinary.read_only.contains(git_dir) && !sandbox.writable.contains(git_dir) {
                sandbox.writable.push(git_dir.clone());
            }
        }
        let hooks = used.iter().flat_map(|repository| repository.hooks.clone()).collect();
        Ok(Some(GitAccess { hooks, ordinary }))
    }

    /// Finds the masked files that git may see, since it would fail on a tracked one. A call that
    /// writes sees only those that are unchanged, so it can store nothing that git doesn't have.
    async fn tracked(
        &self,
        root: &Path,
        masked: &[PathBuf],
        env: &Env,
    ) -> Result<HashSet<PathBuf>> {
        let names = masked.iter().filter_map(|file| file.strip_prefix(root).ok()?.to_str());
        let patterns: Vec<_> = names.map(|name| format!(":(literal){name}")).collect();
        if patterns.is_empty() {
            return Ok(HashSet::new());
        }
        let mut arguments = vec!["ls-files", "-z", "-t", "--cached", "--modified", "--"];
        arguments.extend(patterns.iter().map(String::as_str));
        let listed = cxagent_os::git(root, env, &arguments, MAX_LISTING_BYTES).await?;
        ensure!(listed.dropped == 0, "too many tracked files are denied");
        let tagged = |tag: &'static [u8]| {
            let lines = listed.stdout.split(|byte| *byte == 0);
            let names = lines.filter_map(move |line| line.strip_prefix(tag));
            names.map(|name| root.join(OsStr::from_bytes(name)))
        };
        let mut tracked: HashSet<_> = tagged(b"H ").collect();
        if self.writes {
            for changed in tagged(b"C ") {
                tracked.remove(&changed);
            }
        }
        Ok(tracked)
    }
}

/// Finds the repository that git would use in this folder, if it is a known one.
fn repository_of<'a>(folder: &Path, known: &'a [Repository]) -> Option<&'a Repository> {
    let is_top = |folder: &&Path| is_repository(folder) || is_git_dir(folder);
    let root = folder.ancestors().find(is_top)?;
    known.iter().find(|repository| repository.root == root)
}

/// A masked folder looks empty, and git would stage its files as deleted. So in these repositories,
/// each of its files is masked instead.
fn file_by_file(masked: &[PathBuf], repositories: &[&Repository]) -> Option<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in masked {
        if !repositories.iter().any(|repository| path.starts_with(&repository.root)) {
            files.push(path.clone());
            continue;
        }
        for entry in WalkBuilder::new(path).standard_filters(false).build().flatten() {
            if entry.file_type().is_some_and(|kind| kind.is_file()) {
                files.push(entry.into_path());
            }
            if files.len() > MAX_MASKED_FILES {
                return None;
            }
        }
    }
    Some(files)
}
