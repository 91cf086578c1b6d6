//! What the daemon does unasked: recovery, unloading, retention, and winding down.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;

use super::{Result, Service};
use crate::session::State;

/// This also bounds how long a turn stays open after a full disk has room again.
const LONGEST_TIDY_INTERVAL: Duration = Duration::from_secs(30);
const EXPIRY_INTERVAL: Duration = Duration::from_hours(6);

impl Service {
    /// Closes what the last daemon left open. A damaged session doesn't keep the others from working.
    pub fn recover(&self) -> Result<()> {
        for stored in self.sessions.store().busy()? {
            match self.sessions.load(&stored.id) {
                Ok(_) => {
                    tracing::info!("closed the interrupted turns of the session {}", stored.id)
                }
                Err(error) => tracing::error!("{error}"),
            }
        }
        Ok(())
    }

    /// Runs for ever. With no session in memory it wakes only a few times a day.
    pub async fn keep_up(self: Arc<Self>) {
        let unload = async {
            loop {
                self.sessions.until_any_is_loaded().await;
                let idle = self.host.config().config.idle_unload;
                sleep((idle / 2).clamp(Duration::from_millis(10), LONGEST_TIDY_INTERVAL)).await;
                self.sessions.tidy(idle);
            }
        };
        let expire = async {
            loop {
                if let Err(error) = self.delete_expired().await {
                    tracing::warn!("can't delete expired sessions: {error}");
                }
                sleep(EXPIRY_INTERVAL).await;
            }
        };
        tokio::join!(unload, expire);
    }

    /// Waits for turns and workflows, each of which can start the other.
    pub(super) async fn until_all_is_done(&self) {
        let is_done = |state: &State| state.workflows.running().next().is_none();
        loop {
            self.until_idle().await;
            let Some(session) = self.sessions.loaded().into_iter().find(|it| !is_done(&it.state()))
            else {
                return self.until_idle().await;
            };
            if session.until(|state| is_done(state).then_some(())).await.is_err() {
                // The disk is full, and the run ends when the session is loaded again.
                sleep(Duration::from_secs(1)).await;
            }
        }
    }

    async fn until_idle(&self) {
        // The sender is a field of `self`, so it can't be gone.
        _ = self.running.subscribe().wait_for(|running| *running == 0).await;
    }

    /// Waits for the interrupted turns to be stored, and ends every child process.
    pub async fn wind_down(&self) {
        self.stopping.cancel();
        let jobs = || {
            join_all(self.sessions.all_jobs().iter().map(|jobs| jobs.end_all()).collect::<Vec<_>>())
        };
        self.background.close();
        tokio::join!(self.until_idle(), self.background.wait(), jobs());
        tokio::join!(jobs(), self.host.providers.shutdown(), self.mcp.shutdown());
        for session in self.sessions.loaded() {
            if let Err(error) = session.committed().await {
                tracing::error!("the session {} was not stored whole: {error}", session.id);
            }
        }
    }
}
