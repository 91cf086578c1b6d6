//! Changes git's list of worktrees, one call at a time.

use anyhow::Result;
use cxagent_os::Git;
use tokio::sync::{Mutex, MutexGuard};

/// Git fails if it reads the record of a worktree that another git is still writing.
static LIST: Mutex<()> = Mutex::const_new(());

pub async fn hold_list() -> MutexGuard<'static, ()> {
    LIST.lock().await
}

/// Runs `git worktree ARGS`. Others wait for it, so a checkout is left to a later call.
pub async fn change_list(git: &Git<'_>, args: &[&str]) -> Result<()> {
    let _held = hold_list().await;
    git.text(&[&["worktree"], args].concat()).await?;
    Ok(())
}
