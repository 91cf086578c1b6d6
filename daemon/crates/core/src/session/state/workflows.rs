//! A session's runs of workflows, as its log tells them.

use std::collections::VecDeque;

use cxagent_protocol::{WorkflowAgent, WorkflowProgress, WorkflowRun, WorkflowStatus};

use crate::session::clock::now;
use crate::session::error::{Error, InvalidEntry, Result};
use crate::session::private::{SharedBudget, WorkflowCall, WorkflowRequest};

const MAX_LOG_LINES: usize = 20;

/// All runs of a session, oldest first.
#[derive(Default)]
pub struct Workflows(Vec<Workflow>);

#[derive(Default)]
pub struct Workflow {
    pub run: WorkflowRun,
    pub request: WorkflowRequest,
    /// The run's sub-agents, in the order of their numbers, which count from 1.
    pub agents: Vec<WorkflowAgent>,
    /// The tools that the script has called, in order.
    pub calls: Vec<WorkflowCall>,
    /// The last lines that the script has logged.
    pub log: VecDeque<String>,
}

impl Workflows {
    pub fn all(&self) -> &[Workflow] {
        &self.0
    }

    pub fn running(&self) -> impl Iterator<Item = &Workflow> {
        self.0.iter().filter(|workflow| workflow.is_running())
    }

    /// The run with this id, or the newest run if no id is given.
    pub fn find(&self, id: Option<&str>) -> Result<&Workflow> {
        let Some(id) = id else {
            let newest = self.0.last();
            return newest.ok_or_else(|| Error::not_found("no workflow has run in this session"));
        };
        self.0.iter().rfind(|workflow| workflow.run.id == id).ok_or_else(|| {
            Error::not_found(format!(
                "this session has no workflow run {id:?}; `/workflows runs` lists them"
            ))
        })
    }

    /// The run that started this sub-agent.
    pub fn run_of(&self, child_id: &str) -> Option<&Workflow> {
        self.0.iter().rfind(|run| run.agents.iter().any(|agent| agent.child_id == child_id))
    }

    /// The budget that this sub-agent draws on, if a run with a budget started it.
    pub(super) fn budget_of(&self, child_id: &str) -> Option<&SharedBudget> {
        for workflow in self.running() {
            if let Some(budget) = &workflow.request.budget
                && workflow.agents.iter().any(|agent| agent.child_id == child_id)
            {
                return Some(budget);
            }
        }
        None
    }

    /// Adds a run, or replaces the request of a run that is resumed.
    pub(super) fn set_request(&mut self, request: WorkflowRequest) {
        if let Ok(workflow) = self.get_mut(&request.run_id) {
            workflow.request = request;
        } else {
            // The `workflow.updated` event that follows fills in the rest.
            let run = WorkflowRun { id: request.run_id.clone(), ..WorkflowRun::default() };
            self.0.push(Workflow { run, request, ..Workflow::default() });
        }
    }

    pub(super) fn update(&mut self, run: &WorkflowRun) -> Result<(), InvalidEntry> {
        self.get_mut(&run.id)?.run = run.clone();
        Ok(())
    }

    pub(super) fn add_progress(&mut self, progress: &WorkflowProgress) -> Result<(), InvalidEntry> {
        let Workflow { run, log, .. } = self.get_mut(&progress.run_id)?;
        if let Some(phase) = &progress.phase {
            run.phase = Some(phase.clone());
        }
        if let Some(line) = &progress.text {
            log.push_back(line.clone());
        }
        if log.len() > MAX_LOG_LINES {
            log.pop_front();
        }
        Ok(())
    }

    pub(super) fn update_agent(&mut self, agent: &WorkflowAgent) -> Result<(), InvalidEntry> {
        let Workflow { run, agents, .. } = self.get_mut(&agent.run_id)?;
        match (agent.number as usize).checked_sub(1) {
            Some(index) if index == agents.len() => agents.push(agent.clone()),
            Some(index) if index < agents.len() => agents[index] = agent.clone(),
            _ => return Err(InvalidEntry("the agent before it is missing")),
        }
        run.agents_started = agents.len() as u32;
        run.agents_ended = agents.iter().filter(|agent| agent.outcome.is_some()).count() as u32;
        run.tokens += agent.tokens;
        run.denial_count += agent.denials.len() as u32;
        Ok(())
    }

    pub(super) fn add_call(&mut self, call: WorkflowCall) -> Result<(), InvalidEntry> {
        let calls = &mut self.get_mut(&call.run_id)?.calls;
        calls.truncate(call.index);
        calls.push(call);
        Ok(())
    }

    fn get_mut(&mut self, id: &str) -> Result<&mut Workflow, InvalidEntry> {
        let found = self.0.iter_mut().rfind(|workflow| workflow.run.id == id);
        found.ok_or(InvalidEntry("no such run was requested"))
    }
}

impl Workflow {
    pub fn is_running(&self) -> bool {
        self.run.status == WorkflowStatus::Running
    }

    /// The run as it is once it has ended.
    pub fn ended(&self, status: WorkflowStatus, error: Option<String>) -> WorkflowRun {
        WorkflowRun { status, error, ended_at: Some(now()), ..self.run.clone() }
    }
}
