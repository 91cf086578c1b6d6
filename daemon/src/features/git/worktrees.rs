//! The git worktrees that sessions are given, so that several can edit one repository at once.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{bail, ensure};
use cxagent_core::session::{Error, Result};
use cxagent_os::{Env, Git};
use cxagent_permission::{real_path, transplant};
use cxagent_protocol::repository::repository_root;
use cxagent_protocol::{CreateSession, Deleted, Worktree, code};
use tokio::sync::OwnedMutexGuard;

use super::contents::{IgnoredFiles, ensure_dispensable};
use super::filling;
use super::filters::disarm_filters;
use super::worktree_list::{change_list, hold_list};
use crate::daemon::Daemon;

/// Checking out a large repository takes minutes.
const TIME_LIMIT: Duration = Duration::from_mins(10);
const UNREVIEWED_BRANCH: &str = "The branch has an earlier session's work, which a filter could run \
    outside the sandbox. Review it, and start from it under another name, with --base.";

pub struct NewWorktree {
    pub worktree: Worktree,
    /// The folder in it that corresponds to the request's.
    pub cwd: PathBuf,
    /// Sentences about what it lacks.
    pub warnings: Vec<String>,
}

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

/// Waits until no worktree is being made or removed for a session of this name.
pub async fn lock_name(daemon: &Daemon, name: &str) -> OwnedMutexGuard<()> {
    daemon.worktree_locks.of(path_safe(name)).lock_owned().await
}

pub async fn lock_worktree(daemon: &Daemon, worktree: &Worktree) -> OwnedMutexGuard<()> {
    lock_name(daemon, &worktree.path.file_name().unwrap_or_default().to_string_lossy()).await
}

/// Removes the worktrees of deleted sessions, and returns those that stay.
pub async fn release_worktrees(
    daemon: &Daemon,
    worktrees: Vec<Worktree>,
    force: bool,
) -> Vec<KeptWorktree> {
    let mut kept = Vec::new();
    for worktree in worktrees {
        let _guard = lock_worktree(daemon, &worktree).await;
        kept.extend(release_worktree(daemon, &worktree, &Env::of_requester(), force, None).await);
    }
    kept
}

/// Makes a worktree of the repository that holds the request's folder.
pub async fn add_worktree(
    daemon: &Daemon,
    request: &CreateSession,
    name: &str,
    env: &Env,
) -> Result<NewWorktree> {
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
    let mut worktree = Worktree { path, branch, repository, source: source.into(), target: None };

    let stored = daemon.core.folders.lookup(source).map_err(|error| cant_make(&error))?;
    let trusted = request.settings.trust.or(stored.trusted) == Some(true);
    let mut git = git_in(source, env, trusted);
    let checked_out = check_out(&mut git, root, &worktree, request.base.as_deref()).await;
    worktree.target = checked_out.map_err(|error| cant_make(&error))?;
    let warnings = filling::complete(&git.at(&worktree.path), root).await;
    let prepare = || {
        // Git knows no folder that holds only untracked files.
        fs::create_dir_all(&cwd)?;
        daemon.core.folders.link_worktree(&worktree.path, &worktree.repository)?;
        anyhow::Ok(real_path(&cwd)?)
    };
    match prepare() {
        Ok(cwd) => Ok(NewWorktree { worktree, cwd, warnings }),
        Err(error) => {
            release_worktree(daemon, &worktree, env, false, None).await;
            Err(cant_make(&error))
        }
    }
}

/// Removes a worktree unless it holds work or a session other than `leaving`. `force` gives up
/// ignored files.
pub async fn release_worktree(
    daemon: &Daemon,
    worktree: &Worktree,
    env: &Env,
    force: bool,
    leaving: Option<&str>,
) -> Option<KeptWorktree> {
    let path = &worktree.path;
    let removed = remove_worktree(daemon, worktree, env, force, leaving).await;
    if let Some(parent) = path.parent() {
        let _held = hold_list().await;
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
    leaving: Option<&str>,
) -> anyhow::Result<()> {
    let Worktree { path, repository, .. } = worktree;
    let path_text = path.to_string_lossy();
    let is_shared = daemon.sessions.store().has_any_within(&path_text, leaving)?;
    ensure!(!is_shared, "another session is in it");
    let trusted = daemon.core.folders.lookup(repository)?.trusted == Some(true);
    // Git looks at the worktree under that worktree's config, so it has to start there too.
    let mut git = git_in(if path.exists() { path } else { repository }, env, trusted);
    // A file that is as its commit has it holds no work, so the check is safe without filters.
    git.unfiltered = true;
    if path.exists() {
        for submodule in ensure_dispensable(&git, repository, force).await? {
            change_list(&git.at(&submodule), &["remove", &submodule.to_string_lossy()]).await?;
            // Without its empty folder, the submodule would count as deleted.
            fs::create_dir(&submodule)?;
        }
    }
    change_list(&git, &["remove", &path_text]).await?;
    daemon.core.folders.unlink_worktree(path)
}

/// Makes a session's name fit as one part of a path and of a branch.
fn path_safe(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && c != '.' && c != '_', "-").replace("..", "--")
}

/// Finds the commit at which a worktree starts, and the branch that its work is for.
async fn find_start(git: &Git<'_>, base: Option<&str>) -> anyhow::Result<(String, Option<String>)> {
    let Some(commit) = git.find_commit(base.unwrap_or("HEAD")).await? else {
        match base {
            Some(base) => bail!("there is no branch, tag or commit {base:?}"),
            None => bail!("its repository has no commit yet; make one first"),
        }
    };
    // A tag of the same name must not take the place of a branch.
    if let Some(base) = base
        && git.has_branch(base).await?
    {
        let tip = git.text(&["rev-parse", &format!("refs/heads/{base}")]).await?;
        return Ok((tip, Some(base.into())));
    }
    // A merge into the current branch must not bring the commits of another along.
    let is_on_branch = base.is_none() || git.is_ancestor(&commit, "HEAD").await?;
    Ok((commit, if is_on_branch { git.branch().await? } else { None }))
}

/// Adds the worktree to git, and returns its target. It reuses the branch if an earlier session has
/// left it. If that has work which the checkout `original` lacks, `git` gets its filters disarmed.
async fn check_out(
    git: &mut Git<'_>,
    original: &Path,
    worktree: &Worktree,
    base: Option<&str>,
) -> anyhow::Result<Option<String>> {
    let Worktree { path, branch, .. } = worktree;
    let (commit, target) = find_start(git, base).await?;
    let path_text = path.to_string_lossy();
    let mut add = vec!["add", "--quiet", "--no-checkout"];
    let is_reused = git.has_branch(branch).await?;
    if is_reused {
        ensure!(base.is_none(), "the branch {branch} exists; choose another name, or no base");
        add.extend([&*path_text, branch]);
    } else {
        add.extend(["-b", branch, &path_text, &commit]);
    }
    let range = format!("HEAD...refs/heads/{branch}");
    let has_no_work = ["diff", "--quiet", "--ignore-submodules=none", &range, "--"];
    // Git fails if the two have no history in common, and then all of the branch is work.
    let has_agents_work = is_reused && !git.holds(&has_no_work).await.unwrap_or(false);
    change_list(git, &add).await?;

    let filled = async {
        if has_agents_work {
            // The first knows the submodules, and the second the filters of the branch.
            disarm_filters(git, original, UNREVIEWED_BRANCH).await?;
            disarm_filters(git, path, UNREVIEWED_BRANCH).await?;
        }
        filling::write_tracked(&git.at(path)).await
    };
    let filled = filled.await;
    if filled.is_err()
        && let Err(error) = change_list(git, &["remove", "--force", &path_text]).await
    {
        tracing::warn!("the unfinished worktree {path_text} stays: {error:#}");
    }
    filled.map(|()| target)
}

pub fn git_in<'a>(cwd: &'a Path, env: &Env, trusted: bool) -> Git<'a> {
    Git { timeout: TIME_LIMIT, ..Git::new(cwd, env, trusted) }
}
