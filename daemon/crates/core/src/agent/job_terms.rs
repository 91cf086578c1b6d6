//! Holds a job to the same terms in the next daemon: the gate for its connections, the record of
//! its changes, and the watch on what it plants.

use std::sync::{Arc, Weak};

use anyhow::{Result, anyhow};
use cxagent_os::Job;
use cxagent_protocol::ToolCall;
use tokio_util::sync::CancellationToken;

use super::connections::CommandConnections;
use super::context::AgentContext;
use super::core::Core;
use super::planted::Baseline;
use super::recording::Recording;
use super::runner::ToolRunner;
use super::running_jobs::{JobTerms, RunningJob};
use super::terms::rights;
use super::toolset::Toolset;
use super::watches::Watch;
use crate::session::{SessionHandle, StartedTurn, TurnRequest, new_short_id};
use crate::tool::ConnectionGate;

impl ToolRunner {
    /// Notes the terms of a job that a call has left.
    pub(super) fn note_job(
        &self,
        job: &Arc<Job>,
        call: &ToolCall,
        is_recorded: bool,
        watch: Option<Weak<Watch>>,
    ) {
        let agent = &self.agent;
        let terms = JobTerms {
            call: call.clone(),
            callers: self.callers.clone(),
            overrides: agent.root().overrides(),
            env: agent.env.clone(),
            is_read_only: agent.role.is_read_only,
            run_id: agent.run_id(),
            is_recorded,
            baseline: None,
            watch_file: None,
        };
        let rights = rights(&agent.snapshot);
        agent.core.running_jobs.add(RunningJob { job: Arc::downgrade(job), terms, rights, watch });
    }
}

impl JobTerms {
    /// Gives the terms of a running job, unless the next daemon could not hold it to them.
    pub fn hand_over(job: &Arc<Job>, core: &Core, session: &SessionHandle) -> Option<Self> {
        let RunningJob { mut terms, rights: at_start, watch, .. } = core.running_jobs.take(job)?;
        if at_start != rights(&core.config_in(&session.cwd())) {
            return None;
        }
        if let Some(watch) = watch {
            let watch = watch.upgrade()?;
            terms.watch_file = Some(watch.hand_over());
            terms.baseline = Some(watch.baseline().store());
        }
        Some(terms)
    }
}

/// A job that the last daemon has passed on.
pub struct InheritedJob {
    /// The top-level agent, as it was for the call that started the job.
    pub agent: Arc<AgentContext>,
    terms: JobTerms,
}

impl InheritedJob {
    pub fn new(core: Arc<Core>, session: Arc<SessionHandle>, terms: JobTerms) -> Self {
        let request = TurnRequest { overrides: terms.overrides.clone(), ..TurnRequest::default() };
        let env = Some(terms.env.clone());
        let turn = StartedTurn { request: request.into(), cancel: CancellationToken::new(), env };
        let mut agent = AgentContext::new(core, session, turn);
        agent.role.is_read_only = terms.is_read_only;
        agent.role.run_id.clone_from(&terms.run_id);
        Self { agent: Arc::new(agent), terms }
    }

    /// Gives a runner with the job's environment, and the gate for the job's connections.
    pub fn connection_gate(
        &self,
        toolset: Toolset,
        ended: CancellationToken,
    ) -> (ToolRunner, Arc<dyn ConnectionGate>) {
        let mut runner = ToolRunner::new(self.agent.clone(), Arc::new(toolset), ended);
        runner.callers.clone_from(&self.terms.callers);
        let gate = CommandConnections::new(runner.clone(), self.terms.call.clone());
        (runner, Arc::new(gate))
    }

    /// Goes on with the record and the watch, until the job ends.
    pub async fn watch(&self, job: &Arc<Job>) -> Result<()> {
        let Self { agent, terms } = self;
        let mut watch = None;
        if let Some(stored) = terms.baseline.clone() {
            let name = terms.watch_file.clone().unwrap_or_else(new_short_id);
            let baseline = Baseline::restore(stored);
            let started = agent.core.watches.start_as(&name, agent.outlook(), baseline);
            watch = Some(Arc::downgrade(&started));
            tokio::spawn(agent.clone().watch_jobs(vec![job.info.id], started));
        }
        if terms.is_recorded {
            let resumed = Recording::resume(agent, job).await;
            resumed.map_err(|cause| anyhow!("its changes can't be recorded, because {cause}"))?;
        }
        let job = Arc::downgrade(job);
        let rights = rights(&agent.snapshot);
        agent.core.running_jobs.add(RunningJob { job, terms: terms.clone(), rights, watch });
        Ok(())
    }
}
