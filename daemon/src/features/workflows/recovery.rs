//! Resumes the runs that a crash of the daemon cut short.

use std::sync::Arc;

use cxagent_core::session::{Result, SessionHandle};
use cxagent_protocol::{WorkflowStatus, WorkflowUpdated};

use super::run::Launch;
use crate::daemon::Daemon;

/// A run that crashes the daemon every time must not be resumed for ever.
const MAX_CRASHES: u32 = 3;

/// Resumes the runs in the background. Their sessions were busy, so they are loaded already.
pub fn recover(daemon: &Arc<Daemon>) {
    for session in daemon.sessions.loaded() {
        for launch in interrupted_runs(daemon, &session) {
            daemon.background.spawn(async move {
                if let Err(error) = resume_or_give_up(launch).await {
                    tracing::error!("can't take up a workflow: {error}");
                }
            });
        }
    }
}

fn interrupted_runs(daemon: &Arc<Daemon>, session: &Arc<SessionHandle>) -> Vec<Launch> {
    let mut launches = Vec::new();
    for workflow in session.state().workflows.running() {
        let mut request = workflow.request.clone();
        request.crashes += 1;
        launches.push(Launch {
            daemon: daemon.clone(),
            session: session.clone(),
            name: workflow.run.name.clone(),
            request,
            env: None,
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
        let error = format!("the daemon crashed, and {reason}");
        let run = workflow.ended(WorkflowStatus::Interrupted, Some(error));
        transaction.emit(WorkflowUpdated { run })?;
    }
    Ok(())
}
