//! The git worktrees that sessions are given, so that several can edit one repository at once.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;
use cxagent_core::session::{Error, Result};
use cxagent_os::{Env, Git};
use cxagent_permission::{real_path, repository_root, transplant};
use cxagent_protocol::{CreateSession, Deleted, Worktree, code};

use super::contents::{IgnoredFiles, ensure_clean, ensure_no_ignored_work};
use crate::daemon::Daemon;

/// Checking out a large repository takes minutes.
const TIME_LIMIT: Duration = Duration::from_mins(10);
const MAX_OUTPUT_BYTES: usize = 16 * 1024;

/// A worktree that outlives its session.
pub struct KeptWorktree {
    pub path: PathBuf,
    pub reason: String,
    /// The first of the ignored files that keep it.
    pub files: Vec<PathBuf>,
}

impl From<KeptWorktree> for Deleted {
    fn from(kept: KeptWorktree) -> Self {
        Deleted {
            kept_worktree: Some(kept.path),
            kept_reason: Some(kept.reason),
            kept_files: kept.files,
        }
    }
}

/// Removes the worktrees of deleted sessions, and returns those that stay.
pub async fn release_worktrees(
    daemon: &Daemon,
    worktrees: Vec<Worktree>,
    force: bool,
) -> Vec<KeptWorktree> {
    let mut kept = Vec::new();
    for worktree in worktrees {
        let _guard = daemon.worktree_lock.lock().await;
        if let Some(stays) = release_worktree(daemon, &worktree, &Env::of_requester(), force).await
        {
            kept.push(stays);
        }
    }
    kept
}

/// Makes a worktree of the repository that holds the request's folder. It also returns the
/// corresponding folder in it.
pub async fn add_worktree(
    daemon: &Daemon,
    request: &CreateSession,
    name: &str,
    env: &Env,
) -> Result<(Worktree, PathBuf)> {
    let source = request.cwd.as_path();
    let cant_make = |cause: &dyn Display| {
        Error::invalid(format!("can't make a worktree for {}: {cause:#}", source.display()))
    };
    let root = repository_root(source).ok_or_else(|| {
        cant_make(&"it is not in a git repository; run `git init` and commit, or do without")
    })?;
    // A worktree of a worktree goes beside it.
    let repository = daemon.core.folders.storage_folder(root).map_err(|error| cant_make(&error))?;
    let name = path_safe(name);
    let parent = real_path(&repository.with_added_extension("worktrees"));
    let path = parent.map_err(|error| cant_make(&error))?.join(&name);
    if path.symlink_metadata().is_ok() {
        let path = path.display();
        let message = format!("{path} exists; choose another name, or start a session in it");
        return Err(Error::new(code::NAME_TAKEN, message));
    }
    let cwd = transplant(source, root, &path).unwrap_or_else(|| path.clone());
    let branch = format!("cxagent/{name}");
    let worktree = Worktree { path, branch, repository, source: source.into() };

    let stored = daemon.core.folders.lookup(source).map_err(|error| cant_make(&error))?;
    let trusted = request.settings.trust.or(stored.trusted) == Some(true);
    check_out(&worktree, env, trusted).await.map_err(|error| cant_make(&error))?;
    let prepare = || {
        // Git knows no folder that holds only untracked files.
        fs::create_dir_all(&cwd)?;
        daemon.core.folders.link_worktree(&worktree.path, &worktree.repository)?;
        anyhow::Ok(real_path(&cwd)?)
    };
    match prepare() {
        Ok(cwd) => Ok((worktree, cwd)),
        Err(error) => {
            release_worktree(daemon, &worktree, env, false).await;
            Err(cant_make(&error))
        }
    }
}

/// Removes a worktree unless it holds work or another session. `force` gives up ignored files.
pub async fn release_worktree(
    daemon: &Daemon,
    worktree: &Worktree,
    env: &Env,
    force: bool,
) -> Option<KeptWorktree> {
    let path = &worktree.path;
    let removed = remove_worktree(daemon, worktree, env, force).await;
    if let Some(parent) = path.parent() {
        // This fails unless the worktree was the last one in the folder.
        _ = fs::remove_dir(parent);
    }
    let Err(cause) = removed else { return None };
    tracing::info!("the worktree {} stays: {cause:#}", path.display());
    let reason = format!("{cause:#}");
    let files = match cause.downcast() {
        Ok(IgnoredFiles(files)) => files,
        Err(_) => Vec::new(),
    };
    if !path.exists() {
        return None;
    }
    Some(KeptWorktree { path: path.clone(), reason, files })
}

async fn remove_worktree(
    daemon: &Daemon,
    worktree: &Worktree,
    env: &Env,
    force: bool,
) -> anyhow::Result<()> {
    let Worktree { path, repository, .. } = worktree;
    let path_text = path.to_string_lossy();
    ensure!(!daemon.sessions.store().has_any_within(&path_text)?, "another session is in it");
    let trusted = daemon.core.folders.lookup(repository)?.trusted == Some(true);
    // Git looks at the worktree under that worktree's config, so it has to start there too.
    let git = git_in(if path.exists() { path } else { repository }, env, trusted);
    if path.exists() {
        ensure_clean(&git).await?;
        if !force {
            ensure_no_ignored_work(&git).await?;
        }
    }
    git.succeed(&["worktree", "remove", &path_text], MAX_OUTPUT_BYTES).await?;
    daemon.core.folders.unlink_worktree(path)
}

/// Makes a session's name fit as one part of a path and of a branch.
fn path_safe(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && c != '.' && c != '_', "-").replace("..", "--")
}

/// Adds the worktree to git. It reuses the branch if an earlier session has left it.
async fn check_out(worktree: &Worktree, env: &Env, trusted: bool) -> anyhow::Result<()> {
    let Worktree { path, branch, source, .. } = worktree;
    let git = git_in(source, env, trusted);
    let exists = async |revision: &str| {
        let query = ["rev-list", "--max-count=1", "--ignore-missing", revision, "--"];
        git.succeed(&query, MAX_OUTPUT_BYTES).await.map(|found| !found.stdout.is_empty())
    };
    let path_text = path.to_string_lossy();
    let mut add = vec!["worktree", "add", "--quiet", "--no-checkout"];
    if exists(&format!("refs/heads/{branch}")).await? {
        add.extend([&*path_text, branch]);
    } else {
        ensure!(exists("HEAD").await?, "its repository has no commit yet; make one first");
        add.extend(["-b", branch, &path_text, "HEAD"]);
    }
    git.succeed(&add, MAX_OUTPUT_BYTES).await?;

    let filled = fill(path, env, trusted).await;
    if filled.is_err()
        && let Err(error) =
            git.succeed(&["worktree", "remove", "--force", &path_text], MAX_OUTPUT_BYTES).await
    {
        tracing::warn!("the unfinished worktree {path_text} stays: {error:#}");
    }
    filled
}

/// Writes the files of a new worktree. This is a step of its own, because a config can name
/// filters that hold only on the new branch, and those can be seen only from there.
async fn fill(path: &Path, env: &Env, trusted: bool) -> anyhow::Result<()> {
    let mut git = git_in(path, env, trusted);
    // A `core.worktree` in the config must not lead the files elsewhere.
    git.env = git.env.with("GIT_WORK_TREE", &path.to_string_lossy());

    // git-crypt looks for its keys in the git directory of each worktree.
    let found = git.succeed(&["rev-parse", "--absolute-git-dir"], MAX_OUTPUT_BYTES).await?;
    let git_dir = Path::new(OsStr::from_bytes(found.stdout.trim_ascii_end()));
    let keys = "../../git-crypt";
    if git_dir.join(keys).is_dir() {
        symlink(keys, git_dir.join("git-crypt"))?;
    }
    git.succeed(&["reset", "--hard", "--quiet", "--no-recurse-submodules"], MAX_OUTPUT_BYTES)
        .await?;
    Ok(())
}

fn git_in<'a>(cwd: &'a Path, env: &Env, trusted: bool) -> Git<'a> {
    Git { timeout: TIME_LIMIT, ..Git::new(cwd, env, trusted) }
}
