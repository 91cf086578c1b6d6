//! The git worktrees that sessions are given, so that several can edit one repository at once.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use cxagent_protocol::{CreateSession, Worktree, build, code};

use super::sessions::as_asked_for;
use super::settings::env_or_own;
use super::{Error, Result, Service};
use crate::permission::{real_path, repository_root, transplant};
use crate::process::{Env, git_within};
use crate::session::{Handle, Origin};

/// Checking out a large repository takes minutes.
const TIME_LIMIT: Duration = Duration::from_mins(10);
const MAX_OUTPUT: usize = 16 * 1024;
/// As much of an id as listings show.
const SHORT_ID: usize = 6;
/// A client that runs in a git hook has these, and they would lead git to the hook's own files.
const HOOK_VARIABLES: [&str; 3] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];

impl Service {
    pub(super) async fn create_in_worktree(
        &self,
        origin: Origin,
        request: &CreateSession,
    ) -> Result<Arc<Handle>> {
        // A request that is refused should leave no branch behind.
        self.check_settings(request.settings.clone(), &request.cwd)?;
        let env = env_or_own(request.env.clone())?;
        let _working = self.worktree_work.lock().await;
        if let Some(name) = &request.name
            && let Some(holder) = self.sessions.named(name)?
        {
            return as_asked_for(holder, name, request);
        }
        let name = request.name.as_deref().unwrap_or(&origin.id[..SHORT_ID]);
        let (worktree, cwd) = self.add_worktree(&request.cwd, name, &env).await?;
        let origin = Origin { cwd, worktree: Some(worktree.clone()), ..origin };
        let made = self.find_or_make(origin, request);
        if made.is_err() {
            self.release_worktree(&worktree, &env).await;
        }
        made
    }

    /// For the worktrees of deleted sessions. Gives those that stay.
    pub(super) async fn release_worktrees(&self, worktrees: Vec<Worktree>) -> Vec<PathBuf> {
        let mut kept = Vec::new();
        for worktree in worktrees {
            let _working = self.worktree_work.lock().await;
            self.release_worktree(&worktree, &Env::of_requester()).await;
            kept.extend(Some(worktree.path).filter(|path| path.exists()));
        }
        kept
    }

    /// Makes a worktree of the repository that holds `source`. Also gives the folder in it that
    /// corresponds to `source`.
    async fn add_worktree(
        &self,
        source: &Path,
        name: &str,
        env: &Env,
    ) -> Result<(Worktree, PathBuf)> {
        let refusal = |cause: &dyn Display| {
            Error::invalid(format!("can't make a worktree for {}: {cause:#}", source.display()))
        };
        let root = repository_root(source).ok_or_else(|| {
            refusal(&"it is not in a git repository; run `git init` and commit, or do without")
        })?;
        // A worktree of a worktree goes beside it.
        let repository = self.host.folders.home(root).map_err(|error| refusal(&error))?;
        let name = plain(name);
        let parent = real_path(&repository.with_added_extension("worktrees"));
        let path = parent.map_err(|error| refusal(&error))?.join(&name);
        if path.symlink_metadata().is_ok() {
            let path = path.display();
            let message = format!("{path} exists; choose another name, or start a session in it");
            return Err(Error::new(code::NAME_TAKEN, message));
        }
        let cwd = transplant(source, root, &path).unwrap_or_else(|| path.clone());
        let branch = format!("cxagent/{name}");
        let worktree = build!(Worktree { path, branch, repository, source: source.into() });

        check_out(&worktree, env).await.map_err(|error| refusal(&error))?;
        let prepare = || {
            // Git knows no folder that holds only untracked files.
            fs::create_dir_all(&cwd)?;
            self.host.folders.tie(&worktree.path, &worktree.repository)?;
            anyhow::Ok(real_path(&cwd)?)
        };
        match prepare() {
            Ok(cwd) => Ok((worktree, cwd)),
            Err(error) => {
                self.release_worktree(&worktree, env).await;
                Err(refusal(&error))
            }
        }
    }

    /// Removes a worktree unless it has changes or another session.
    async fn release_worktree(&self, worktree: &Worktree, env: &Env) {
        let Worktree { path, repository, .. } = worktree;
        let remove = async {
            let text = path.to_string_lossy();
            ensure!(!self.sessions.store().has_any_within(&text)?, "another session is in it");
            if path.exists() {
                // Git's own check follows the user's config, which may hide new files, and lets
                // commits go that are on no branch.
                let query = ["status", "--porcelain", "--branch", "--untracked-files=normal"];
                let status = git(path, env, &query).await?;
                let is_clean = status.lines().count() == 1 && !status.contains("(no branch)");
                ensure!(is_clean, "it has changes");
            }
            git(repository, env, &["worktree", "remove", &text]).await?;
            self.host.folders.untie(path)
        };
        if let Err(cause) = remove.await {
            tracing::info!("the worktree {} stays: {cause:#}", path.display());
        }
        if let Some(parent) = path.parent() {
            // This fails unless it was the last.
            _ = fs::remove_dir(parent);
        }
    }
}

/// A session's name as one part of a path and of a branch.
fn plain(name: &str) -> String {
    name.replace(|char: char| !char.is_alphanumeric() && !"._".contains(char), "-")
        .replace("..", "--")
}

/// Takes up the branch if an earlier session has left it.
async fn check_out(worktree: &Worktree, env: &Env) -> anyhow::Result<()> {
    let Worktree { path, branch, source, .. } = worktree;
    let exists = async |revision: &str| {
        let query = ["rev-list", "--max-count=1", "--ignore-missing", revision, "--"];
        git(source, env, &query).await.map(|found| !found.is_empty())
    };
    let path = path.to_string_lossy();
    if exists(&format!("refs/heads/{branch}")).await? {
        return git(source, env, &["worktree", "add", "--quiet", &path, branch]).await.map(drop);
    }
    ensure!(exists("HEAD").await?, "its repository has no commit yet; make one first");
    git(source, env, &["worktree", "add", "--quiet", "-b", branch, &path, "HEAD"]).await.map(drop)
}

async fn git(cwd: &Path, env: &Env, args: &[&str]) -> anyhow::Result<String> {
    let env = env.clone().without(&HOOK_VARIABLES.map(String::from));
    let ran = git_within(TIME_LIMIT, cwd, &env, args, MAX_OUTPUT).await?;
    ensure!(ran.status.success(), "git failed: {}", String::from_utf8_lossy(&ran.stderr).trim());
    Ok(String::from_utf8_lossy(&ran.stdout).into())
}
