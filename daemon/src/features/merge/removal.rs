//! Removes a merged worktree with its branch, unless that would lose anything.

use anyhow::{Result, bail, ensure};
use cxagent_core::agent::AgentContext;
use cxagent_os::Git;
use cxagent_protocol::Worktree;

use super::conflicts::{Forecast, forecast};
use super::target::Target;
use super::telling::list;
use crate::daemon::Daemon;
use crate::features::git::{lock_worktree, release_worktree};

/// Gives sentences about what is gone. The error is a clause that says why the worktree stays.
pub async fn remove(
    daemon: &Daemon,
    agent: &AgentContext,
    worktree: &Worktree,
    git: &Git<'_>,
    target: &Target<'_>,
) -> Result<String> {
    let Worktree { branch, repository, source, .. } = worktree;
    let session = &agent.session;
    ensure!(session.jobs().list().is_empty(), "a job is running in it; /jobs lists it.");
    ensure!(session.state().turns.queue.is_empty(), "a prompt is waiting.");
    let tip = target.tip().await?;
    let is_merged = forecast(git, &tip, "HEAD").await? == Forecast::NothingNew;
    ensure!(is_merged, "it has commits that {} lacks.", target.branch);
    // The agent may have left its branch for another, or deleted it.
    let reference = format!("refs/heads/{branch}");
    let is_branch_merged = git.has_branch(branch).await?
        && forecast(git, &tip, &reference).await? == Forecast::NothingNew;

    let _guard = lock_worktree(daemon, worktree).await;
    let leaving = Some(&*session.id);
    if let Some(kept) = release_worktree(daemon, worktree, &agent.env, false, leaving).await {
        ensure!(kept.files.is_empty(), "{}:{}", kept.reason, list(&kept.files));
        bail!("{}.", kept.reason);
    }
    let cwd = if source.is_dir() { source } else { repository };
    session.transaction()?.leave_worktree(cwd.clone())?;

    let delete = ["branch", "--delete", "--force", branch];
    let is_deleted = is_branch_merged && target.git.text(&delete).await.is_ok();
    let gone = if is_deleted {
        "The worktree and its branch are removed.".to_owned()
    } else {
        format!("The worktree is removed, but not the branch {branch}.")
    };
    Ok(format!("{gone} The session now works in {}.", cwd.display()))
}
