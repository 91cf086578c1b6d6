//! A session's runs of workflows, as its log tells them.

use std::collections::VecDeque;

use cxagent_protocol::{
    Settings, WorkflowAgent, WorkflowProgress, WorkflowRun, WorkflowStatus, WorkflowUpdated,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::{Error, Result};
use super::private::PrivateEntry;
use super::state::Refusal;
use super::transaction::{Transaction, now};

const LOG_LINES: usize = 20;

/// Oldest first.
#[derive(Default)]
pub struct Workflows(Vec<Workflow>);

#[derive(Default)]
pub struct Workflow {
    pub run: WorkflowRun,
    pub request: WorkflowRequest,
    /// The journal. An agent's number is its place, from 1.
    pub agents: Vec<WorkflowAgent>,
    pub log: VecDeque<String>,
}

/// What a run was asked to do, when it was started or last taken up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkflowRequest {
    pub run_id: String,
    pub args: Value,
    pub overrides: Settings,
    /// Whether the result starts a turn of the session's agent.
    #[serde(rename = "handsOver")]
    pub reports_to_agent: bool,
    /// The budget of the turn that started it, which its agents draw on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<SharedBudget>,
    /// How many runs led to this one, each through the turn that got its result.
    pub generation: u32,
    /// How often it was taken up after a crash.
    pub crashes: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SharedBudget {
    /// The turn that was given the budget.
    pub turn_id: String,
    pub tokens: u64,
}

impl Workflows {
    /// The budget that this sub-agent draws on, if a run with a budget started it.
    pub(super) fn budget_of(&self, child_id: &str) -> Option<&SharedBudget> {
        self.running().find_map(|workflow| {
            let budget = workflow.request.budget.as_ref()?;
            workflow.agents.iter().any(|agent| agent.child_id == child_id).then_some(budget)
        })
    }

    pub fn all(&self) -> &[Workflow] {
        &self.0
    }

    pub fn running(&self) -> impl Iterator<Item = &Workflow> {
        self.0.iter().filter(|workflow| workflow.is_running())
    }

    /// The newest one, without an id.
    pub fn find(&self, id: Option<&str>) -> Result<&Workflow> {
        let found = self.0.iter().rfind(|workflow| id.is_none_or(|id| workflow.run.id == id));
        found.ok_or_else(|| match id {
            Some(id) => Error::not_found(format!(
                "this session has no workflow run {id:?}; `/workflows runs` lists them"
            )),
            None => Error::not_found("no workflow has run in this session"),
        })
    }

    pub(super) fn order(&mut self, order: WorkflowRequest) {
        match self.get(&order.run_id) {
            Ok(workflow) => workflow.request = order,
            Err(_) => {
                let run = WorkflowRun {
                    id: order.run_id.clone(),
                    name: String::new(),
                    status: Default::default(),
                    phase: None,
                    agents_started: 0,
                    agents_ended: 0,
                    tokens: 0,
                    denial_count: 0,
                    result: None,
                    error: None,
                    turn_id: None,
                    started_at: Default::default(),
                    ended_at: None,
                };
                self.0.push(Workflow { run, request: order, ..Workflow::default() });
            }
        }
    }

    pub(super) fn update(&mut self, run: &WorkflowRun) -> Result<(), Refusal> {
        self.get(&run.id).map(|workflow| workflow.run = run.clone())
    }

    pub(super) fn progress(&mut self, progress: &WorkflowProgress) -> Result<(), Refusal> {
        let Workflow { run, log, .. } = self.get(&progress.run_id)?;
        run.phase = progress.phase.clone().or(run.phase.take());
        log.extend(progress.text.clone());
        log.drain(..log.len().saturating_sub(LOG_LINES));
        Ok(())
    }

    pub(super) fn agent(&mut self, agent: &WorkflowAgent) -> Result<(), Refusal> {
        let Workflow { run, agents, .. } = self.get(&agent.run_id)?;
        match (agent.number as usize).checked_sub(1) {
            Some(place) if place == agents.len() => agents.push(agent.clone()),
            Some(place) if place < agents.len() => agents[place] = agent.clone(),
            _ => return Err("the agent before it is missing"),
        }
        run.agents_started = agents.len() as u32;
        run.agents_ended = agents.iter().filter(|agent| agent.outcome.is_some()).count() as u32;
        run.tokens += agent.tokens;
        run.denial_count += agent.denials.len() as u32;
        Ok(())
    }

    fn get(&mut self, id: &str) -> Result<&mut Workflow, Refusal> {
        self.0.iter_mut().rfind(|workflow| workflow.run.id == id).ok_or("no such run was ordered")
    }
}

impl Workflow {
    pub fn is_running(&self) -> bool {
        self.run.status == WorkflowStatus::Running
    }

    /// The run as it is once it has ended.
    pub fn ended(&self, status: WorkflowStatus, error: Option<String>) -> WorkflowRun {
        let mut run = self.run.clone();
        run.status = status;
        run.error = error;
        run.ended_at = Some(now());
        run
    }
}

impl Transaction<'_> {
    /// Starts a run, or takes it up again.
    pub fn begin_workflow(&mut self, name: &str, order: WorkflowRequest) -> Result<WorkflowRun> {
        let id = order.run_id.clone();
        let mut run = match self.workflows.find(Some(&id)) {
            Ok(earlier) => earlier.run.clone(),
            Err(_) => WorkflowRun {
                id,
                name: name.into(),
                started_at: now(),
                status: Default::default(),
                phase: None,
                agents_started: 0,
                agents_ended: 0,
                tokens: 0,
                denial_count: 0,
                result: None,
                error: None,
                turn_id: None,
                ended_at: None,
            },
        };
        run.status = WorkflowStatus::Running;
        run.error = None;
        run.turn_id = None;
        run.ended_at = None;
        self.append_private(PrivateEntry::Workflow(order.into()))?;
        self.emit_in(None, WorkflowUpdated { run: run.clone() }).map(|_| run)
    }

    /// Ends the runs of a session that could not be stored.
    pub(super) fn fail_workflows(&mut self, cause: &str) -> Result<()> {
        let fail = |workflow: &Workflow| workflow.ended(WorkflowStatus::Failed, Some(cause.into()));
        let failed: Vec<_> = self.workflows.running().map(fail).collect();
        for run in failed.into_iter() {
            self.emit(WorkflowUpdated { run })?;
        }
        Ok(())
    }
}
