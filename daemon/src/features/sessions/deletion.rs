//! Deletes sessions with all that belongs to them, on request or when they expire.

use std::io::ErrorKind;

use cxagent_core::config::Config;
use cxagent_core::session::{DeletionGuard, Error, Result};
use cxagent_core::store::{Cursor, SessionRow};
use cxagent_protocol::{Session, code};
use jiff::Timestamp;

use super::prompt_history;
use super::retention::{DEFAULT_RETENTION, expires_at};
use crate::daemon::Daemon;
use crate::features::git::{self, KeptWorktree};

const PAGE_ROWS: u32 = 100;

/// Deletes sessions in which nothing runs any more, and returns the worktrees that had to stay.
pub async fn erase(
    daemon: &Daemon,
    guards: &[DeletionGuard<'_>],
    force: bool,
) -> Result<Vec<KeptWorktree>> {
    let ids: Vec<&str> = guards.iter().map(|guard| &*guard.id).collect();
    let mut worktrees = Vec::new();
    for id in &ids {
        // A damaged session is deleted all the same.
        if let Ok(session) = daemon.sessions.describe(id).await
            && let Some(worktree) = session.worktree
        {
            worktrees.push(worktree);
        }
    }
    prompt_history::forget_prompts(daemon, &ids).await?;
    daemon.sessions.delete(guards).await?;
    daemon.core.recorder.remove_unused(&daemon.sessions);
    let kept = git::release_worktrees(daemon, worktrees, force).await;
    for id in ids {
        let dir = daemon.core.log_dir(id, None);
        if let Err(error) = tokio::fs::remove_dir_all(&dir).await
            && error.kind() != ErrorKind::NotFound
        {
            let message = format!("the session is deleted, but {} remains: {error}", dir.display());
            return Err(Error::new(code::STORAGE, message));
        }
    }
    Ok(kept)
}

pub async fn delete_expired(daemon: &Daemon) -> Result<()> {
    let snapshot = daemon.core.config();
    // The default must not stand in for a longer time in a config that has a typo elsewhere.
    if snapshot.exists && !snapshot.usable {
        return Ok(());
    }
    let config = &snapshot.config;
    let retention = config.retention.unwrap_or(DEFAULT_RETENTION);
    let Ok(cutoff) = Timestamp::now().checked_sub(retention) else { return Ok(()) };
    let mut cursor = Cursor::at(cutoff);
    loop {
        let rows = daemon.sessions.store().list(None, Some(cursor), PAGE_ROWS)?;
        let Some(last) = rows.last() else { return Ok(()) };
        cursor = last.cursor;
        let mut expired = Vec::new();
        for row in &rows {
            if !has_expired(daemon, row, cutoff, config) {
                continue;
            }
            let guard = daemon.sessions.guard_deletion(&row.id);
            // The session may have been used again since the query.
            let fresh = daemon.sessions.store().session(&row.id)?;
            if fresh.is_some_and(|row| has_expired(daemon, &row, cutoff, config)) {
                expired.push(guard);
            }
        }
        if !expired.is_empty() {
            erase(daemon, &expired, false).await?;
        }
        tokio::task::yield_now().await;
    }
}

fn has_expired(daemon: &Daemon, row: &SessionRow, cutoff: Timestamp, config: &Config) -> bool {
    // A damaged row can't show that its session may go.
    let Ok(session) = serde_json::from_str::<Session>(&row.summary) else { return false };
    row.cursor.is_before(cutoff)
        && expires_at(&session, config).is_some()
        && !daemon.sessions.is_in_use(&row.id)
}
