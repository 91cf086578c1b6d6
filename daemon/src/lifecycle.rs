//! What the daemon does unasked: recovery, unloading, retention, and winding down.

use std::sync::Arc;
use std::time::Duration;

use cxagent_core::session::{Result, State};
use futures_util::future::join_all;
use tokio::time::sleep;

use crate::daemon::Daemon;
use crate::features::{automations, sessions, workflows};

/// This also bounds how long a turn stays open after a full disk has room again.
const LONGEST_TIDY_INTERVAL: Duration = Duration::from_secs(30);
const EXPIRY_INTERVAL: Duration = Duration::from_hours(6);

/// Closes what the last daemon left open. A damaged session doesn't keep the others from working.
pub fn recover(daemon: &Daemon) -> Result<()> {
    for stored in daemon.sessions.store().busy()? {
        match daemon.sessions.load(&stored.id) {
            Ok(_) => {
                tracing::info!("closed the interrupted turns of the session {}", stored.id)
            }
            Err(error) => tracing::error!("{error}"),
        }
    }
    Ok(())
}

/// Takes up the workflows and automations that the last daemon left running.
pub fn resume_scripts(daemon: &Arc<Daemon>) {
    workflows::recover(daemon);
    if let Err(error) = automations::recover(daemon) {
        tracing::error!("can't take up the armed automations: {error}");
    }
}

/// Runs for ever. With no session in memory it wakes only a few times a day.
pub async fn maintain(daemon: Arc<Daemon>) {
    let unload = async {
        loop {
            daemon.sessions.until_any_is_loaded().await;
            let idle = daemon.core.config().config.idle_unload;
            sleep((idle / 2).clamp(Duration::from_millis(10), LONGEST_TIDY_INTERVAL)).await;
            unload_idle_sessions(&daemon, idle);
        }
    };
    let expire = async {
        loop {
            if let Err(error) = sessions::delete_expired(&daemon).await {
                tracing::warn!("can't delete expired sessions: {error}");
            }
            sleep(EXPIRY_INTERVAL).await;
        }
    };
    tokio::join!(unload, expire);
}

/// Lets the features release what they keep for a session, once its last turn has ended.
pub fn session_closed(daemon: &Daemon, session_id: &str) {
    daemon.mcp.leases.release(session_id);
}

/// Takes idle sessions out of memory, with what the features keep for them.
fn unload_idle_sessions(daemon: &Daemon, idle: Duration) {
    daemon.sessions.tidy(idle);
    daemon.mcp.leases.release_unloaded(|id| daemon.sessions.in_memory(id).is_some());
}

/// Waits for turns and workflows, each of which can start the other.
pub async fn until_all_is_done(daemon: &Daemon) {
    let is_done = |state: &State| state.workflows.running().next().is_none();
    loop {
        until_idle(daemon).await;
        let Some(session) = daemon.sessions.loaded().into_iter().find(|it| !is_done(&it.state()))
        else {
            return until_idle(daemon).await;
        };
        if session.until(|state| is_done(state).then_some(())).await.is_err() {
            // The disk is full, and the run ends when the session is loaded again.
            sleep(Duration::from_secs(1)).await;
        }
    }
}

async fn until_idle(daemon: &Daemon) {
    // The sender is a field of the daemon, so it can't be gone.
    _ = daemon.running.subscribe().wait_for(|running| *running == 0).await;
}

/// Waits for the interrupted turns to be stored, and ends every child process.
pub async fn shut_down(daemon: &Daemon) {
    daemon.stopping.cancel();
    let jobs = || {
        join_all(daemon.sessions.all_jobs().iter().map(|jobs| jobs.end_all()).collect::<Vec<_>>())
    };
    daemon.background.close();
    tokio::join!(until_idle(daemon), daemon.background.wait(), jobs());
    tokio::join!(jobs(), daemon.core.providers.shutdown(), daemon.mcp.shutdown());
    for session in daemon.sessions.loaded() {
        if let Err(error) = session.committed().await {
            tracing::error!("the session {} was not stored whole: {error}", session.id);
        }
    }
}
