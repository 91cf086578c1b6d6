//! Waits until the daemon has no work.

use std::time::Duration;

use cxagent_core::session::State;
use tokio::time::sleep;

use crate::daemon::Daemon;

/// Waits for turns and workflows, each of which can start the other.
pub async fn until_all_is_done(daemon: &Daemon) {
    loop {
        daemon.until_idle().await;
        let sessions = daemon.sessions.loaded();
        let Some(session) = sessions.into_iter().find(|session| runs_workflow(&session.state()))
        else {
            // A workflow that has just ended may have started a turn.
            return daemon.until_idle().await;
        };
        let ended = session.until(|state| if runs_workflow(state) { None } else { Some(()) });
        if ended.await.is_err() {
            // The disk is full, and the run ends when the session is loaded again.
            sleep(Duration::from_secs(1)).await;
        }
    }
}

fn runs_workflow(state: &State) -> bool {
    state.workflows.running().next().is_some()
}
