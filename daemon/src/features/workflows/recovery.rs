//! Resumes the runs that the last daemon handed over, or that its crash cut short.

use std::sync::Arc;

use cxagent_core::session::{Result, SessionHandle};
use cxagent_protocol::{WorkflowStatus, WorkflowUpdated};

use super::run::{Launch, Occasion};
use crate::daemon::Daemon;

/// A run that crashes the daemon every time must not be resumed for ever.
const MAX_CRASHES: u32 = 3;

/// Resumes the runs in the background. Their sessions were busy, so they are loaded already.
pub fn recover(daemon: &Arc<Daemon>, has_crashed: bool) {
    for session in daemon.sessions.loaded() {
        for launch in interrupted_runs(daemon, &session, has_crashed) {
            daemon.background.spawn(async move {
                if let Err(error) = resume_or_give_up(launch).await {
                    tracing::error!("can't take up a workflow: {error}");
                }
            });
        }
    }
}

fn interrupted_runs(
    daemon: &Arc<Daemon>,
    session: &Arc<SessionHandle>,
    has_crashed: bool,
) -> Vec<Launch> {
    let mut launches = Vec::new();
    // A session that can't be stored fails its runs when it is loaded again.
    let Ok(transaction) = session.transaction() else { return launches };
    for workflow in transaction.workflows.running() {
        let mut request = workflow.request.clone();
        request.crashes += u32::from(has_crashed);
        launches.push(Launch {
            daemon: daemon.clone(),
            session: session.clone(),
            name: workflow.run.name.clone(),
            env: transaction.run_env(&request.run_id),
            request,
            occasion: if has_crashed { Occasion::Crash } else { Occasion::Restart },
        });
    }
    launches
}

async fn resume_or_give_up(launch: Launch) -> Result<()> {
    let daemon = launch.daemon.clone();
    let session = launch.session.clone();
    let run_id = launch.request.run_id.clone();
    let reason = if launch.request.crashes > MAX_CRASHES {
        format!("this run was taken up {MAX_CRASHES} times already")
    } else {
        match launch.spawn().await {
            Ok(_) => return Ok(()),
            Err(error) => error.message,
        }
    };
    let mut transaction = session.transaction()?;
    let workflow = transaction.workflows.find(Some(&run_id))?;
    // A client may have stopped or resumed the run meanwhile.
    if workflow.is_running() && !daemon.workflows.contains(&run_id) {
        let error = format!("the daemon crashed or was restarted, and {reason}");
        let run = workflow.ended(WorkflowStatus::Interrupted, Some(error));
        transaction.emit(WorkflowUpdated { run })?;
    }
    Ok(())
}
