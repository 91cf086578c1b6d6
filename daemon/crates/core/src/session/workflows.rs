//! Recording that a workflow's run starts, or fails along with its session.

use cxagent_protocol::{WorkflowRun, WorkflowStatus, WorkflowUpdated};

use super::clock::now;
use super::error::Result;
use super::private::{PrivateEntry, WorkflowRequest};
use super::transaction::Transaction;

impl Transaction<'_> {
    /// Starts a run, or resumes the one that has the request's id.
    pub fn begin_workflow(&mut self, name: &str, request: WorkflowRequest) -> Result<WorkflowRun> {
        let id = request.run_id.clone();
        let mut run = match self.workflows.find(Some(&id)) {
            Ok(earlier) => earlier.run.clone(),
            Err(_) => {
                WorkflowRun { id, name: name.into(), started_at: now(), ..Default::default() }
            }
        };
        run.status = WorkflowStatus::Running;
        run.error = None;
        run.turn_id = None;
        run.ended_at = None;
        self.append_private(PrivateEntry::Workflow(request.into()))?;
        self.emit_in(None, WorkflowUpdated { run: run.clone() })?;
        Ok(run)
    }

    /// Ends the runs of a session that could not be stored.
    pub(super) fn fail_workflows(&mut self, cause: &str) -> Result<()> {
        let failed: Vec<_> = self
            .workflows
            .running()
            .map(|workflow| workflow.ended(WorkflowStatus::Failed, Some(cause.into())))
            .collect();
        for run in failed {
            self.emit(WorkflowUpdated { run })?;
        }
        Ok(())
    }
}
