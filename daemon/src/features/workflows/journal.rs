//! The backend of a real run: it runs agents, or replays what they answered in an earlier attempt.
//!
//! The session's log says which sub-agent had which task, and the sub-agent's own log has its
//! result. So no crash can come between an agent's end and the record of it.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use cxagent_core::agent::AgentContext;
use cxagent_core::config::Config;
use cxagent_core::session::{PrivateEntry, WorkflowCall, content_hash};
use cxagent_protocol::{
    ErrorKind, EventBody, Limit, Outcome, TurnEnded, WorkflowAgent, WorkflowProgress,
};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::script::{Backend, Progress};
use super::task::Task;
use crate::daemon::Daemon;
use crate::features::scripts::{ToolOutcome, ToolRequest};
use crate::features::subagents::Child;

const MAX_PARALLEL_AGENTS: usize = 32;

pub struct JournalBackend {
    pub daemon: Arc<Daemon>,
    /// The run's own context, which is the parent of its agents.
    pub agent: Arc<AgentContext>,
    pub run_id: String,
    /// The agents that earlier attempts started.
    pub journal: Vec<WorkflowAgent>,
    /// How many agents the script has asked for in this attempt.
    pub requested_agents: usize,
    /// The tools that earlier attempts called, as far as their results still count.
    pub calls: Vec<WorkflowCall>,
    /// How many tools the script has called in this attempt.
    pub requested_calls: usize,
    /// Whether a tool is running whose result the journal lacks.
    pub is_in_call: bool,
    /// Whether what failed at the end of the journal gets another try. A restart repeats nothing.
    pub retries_failures: bool,
}

/// Where a task's result comes from.
enum ResultSource {
    Journal(TurnEnded),
    NewAgent(Box<Child>, WorkflowAgent),
}

/// Returns the folder of a run's scratch files. The session's agents may read it without asking.
pub fn scratch_dir(agent: &AgentContext, run_id: &str) -> PathBuf {
    agent.log_dir().join("workflows").join(run_id)
}

impl Backend for JournalBackend {
    fn config(&self) -> &Config {
        self.agent.config()
    }

    async fn run_agents(&mut self, tasks: &[Task]) -> Result<Vec<Value>> {
        let first_index = self.requested_agents;
        self.requested_agents += tasks.len();
        for (entry, task) in self.journal.iter().skip(first_index).zip(tasks) {
            ensure!(
                entry.digest == task.digest(),
                "agent {} ({}) is asked for something else than in the journal; undo that change \
                 to the script and resume, or start a new run",
                entry.number,
                entry.label
            );
        }
        self.run_in_parallel(first_index, tasks).await
    }

    async fn call_tool(&mut self, request: ToolRequest) -> Result<ToolOutcome> {
        let index = self.requested_calls;
        self.requested_calls += 1;
        let (name, digest) = self.name_and_digest(&request)?;
        if let Some(call) = self.calls.get(index).filter(|call| call.digest == digest) {
            let stored = self.agent.session.blob(&call.result)?;
            let outcome: ToolOutcome = serde_json::from_slice(&stored)?;
            // A call that failed, and that nothing in the journal follows, gets another try.
            if outcome.ok || !self.retries_failures || self.is_replaying() {
                return Ok(outcome);
            }
        }
        ensure!(
            self.requested_agents >= self.journal.len(),
            "it is asked for something else than in the journal; undo that change to the script \
             and resume, or start a new run"
        );
        self.calls.truncate(index);
        let holding = self.agent.session.pause().hold();
        let _hold =
            self.agent.cancel.run_until_cancelled(holding).await.context("it was stopped")?;
        self.is_in_call = true;
        let outcome = request.send(&self.daemon, &self.agent, format!("workflow {name}")).await?;
        ensure!(outcome.ok || !self.agent.cancel.is_cancelled(), "it was stopped");
        self.record_call(index, digest, &outcome)?;
        self.is_in_call = false;
        self.agent.session.committed().await?;
        Ok(outcome)
    }

    fn report(&mut self, progress: Progress) -> Result<()> {
        if self.is_replaying() {
            return Ok(());
        }
        let run_id = self.run_id.clone();
        self.emit(match progress {
            Progress::Phase(phase) => WorkflowProgress { run_id, phase: Some(phase), text: None },
            Progress::Log(text) => WorkflowProgress { run_id, phase: None, text: Some(text) },
        })
    }

    fn write_scratch(&self, name: &str, text: &str) -> Result<PathBuf> {
        let dir = scratch_dir(&self.agent, &self.run_id);
        let path = dir.join(name);
        let written = block_in_place(|| {
            fs::create_dir_all(&dir)?;
            fs::write(&path, text)
        });
        written.with_context(|| format!("can't write {}", path.display()))?;
        Ok(path)
    }
}

impl JournalBackend {
    fn is_replaying(&self) -> bool {
        self.requested_agents < self.journal.len() || self.requested_calls < self.calls.len()
    }

    /// The digest covers the agents so far, since a result is stale once one of them has run again.
    fn name_and_digest(&self, request: &ToolRequest) -> Result<(String, String)> {
        let state = self.agent.session.state();
        let workflow = state.workflows.find(Some(&self.run_id))?;
        let agents = workflow.agents.iter().take(self.requested_agents);
        let agents: Vec<_> = agents.map(|agent| &agent.child_id).collect();
        let digest = content_hash(json!([request, agents]).to_string().as_bytes());
        Ok((workflow.run.name.clone(), digest))
    }

    fn record_call(&self, index: usize, digest: String, outcome: &ToolOutcome) -> Result<()> {
        let mut transaction = self.agent.transaction()?;
        let result = transaction.blob(serde_json::to_vec(outcome)?);
        let call = WorkflowCall { run_id: self.run_id.clone(), index, digest, result };
        transaction.append_private(PrivateEntry::WorkflowCall(call))?;
        // A command may have left a job.
        Ok(transaction.record_jobs()?)
    }

    /// After an error no more agents start. Those that are running finish, so that no work that was
    /// paid for is lost.
    async fn run_in_parallel(&self, first_index: usize, tasks: &[Task]) -> Result<Vec<Value>> {
        let mut waiting = tasks.iter().enumerate();
        let mut running = FuturesUnordered::new();
        let mut results = vec![Value::Null; tasks.len()];
        let mut first_error = None;
        loop {
            // Agents are created one after another, since the journal can have no gap.
            while running.len() < MAX_PARALLEL_AGENTS
                && first_error.is_none()
                && !self.agent.cancel.is_cancelled()
                && let Some((offset, task)) = waiting.next()
            {
                match self.begin(first_index + offset, task).await {
                    Ok(source) => running.push(async move { (offset, self.finish(source).await) }),
                    Err(error) => first_error = Some(error),
                }
            }
            match running.next().await {
                Some((offset, Ok(ended))) => results[offset] = tasks[offset].result(ended),
                Some((_, Err(error))) => first_error = first_error.or(Some(error)),
                None => break,
            }
        }
        match first_error {
            Some(error) => Err(error),
            None => Ok(results),
        }
    }

    /// Finds a task's result in the journal, or else creates an agent for it.
    async fn begin(&self, index: usize, task: &Task) -> Result<ResultSource> {
        if let Some(entry) = self.journal.get(index)
            && let Some(session) = self.daemon.sessions.in_memory(&entry.child_id)
            && session.transaction().is_ok_and(|transaction| transaction.is_unclaimed())
        {
            let (daemon, parent) = (self.daemon.clone(), self.agent.clone());
            let child = Child::take_up(daemon, parent, &entry.child_id, task.assignment())?;
            return Ok(ResultSource::NewAgent(Box::new(child), entry.clone()));
        }
        if let Some(entry) = self.journal.get(index)
            && let Some(ended) = self.stored_result(entry).await.with_context(|| {
                format!("the journal is damaged at agent {}, so start a new run", entry.number)
            })?
        {
            if entry.outcome.is_none() {
                self.record_end(entry.clone(), &ended)?;
            }
            // No later agent depends on the results of the journal's last call, so an agent that
            // failed or was stopped there gets another try.
            let is_final =
                matches!(ended.outcome, Outcome::Completed | Outcome::Capped | Outcome::Stuck)
                    && ended.limit != Some(Limit::Cost);
            let stands = !self.retries_failures && require_others_can_work(&ended).is_ok();
            if is_final || stands || self.requested_agents < self.journal.len() {
                return Ok(ResultSource::Journal(ended));
            }
        }
        if self.agent.is_out_of_tokens() {
            bail!(
                "the token budget of the turn that started this run is spent; a person can go on \
                 with `/workflows resume`"
            );
        }
        let assignment = task.assignment();
        let label = assignment.shown_title();
        let child = Child::create(self.daemon.clone(), self.agent.clone(), assignment)?;
        let entry = WorkflowAgent {
            run_id: self.run_id.clone(),
            number: index as u32 + 1,
            label,
            child_id: child.id().into(),
            digest: task.digest(),
            outcome: None,
            tokens: 0,
            denials: Vec::new(),
        };
        self.emit(entry.clone())?;
        Ok(ResultSource::NewAgent(Box::new(child), entry))
    }

    async fn finish(&self, source: ResultSource) -> Result<TurnEnded> {
        let (child, entry) = match source {
            ResultSource::Journal(ended) => return Ok(ended),
            ResultSource::NewAgent(child, entry) => (child, entry),
        };
        let ended = child.run(&self.run_id, &self.agent.cancel).await?.ended;
        self.record_end(entry, &ended)?;
        require_others_can_work(&ended)?;
        Ok(ended)
    }

    /// Reads how an agent ended from its log. Returns `None` if a crash kept it from starting.
    async fn stored_result(&self, entry: &WorkflowAgent) -> Result<Option<TurnEnded>> {
        let child = self.daemon.sessions.load(&entry.child_id)?;
        let turn_id = child.state().turns.newest.clone();
        let Some(turn_id) = turn_id else {
            ensure!(entry.outcome.is_none(), "its end is missing");
            return Ok(None);
        };
        match child.ended(&turn_id).await?.body {
            EventBody::TurnEnded(ended) => Ok(Some(ended)),
            _ => bail!("its end is missing"),
        }
    }

    fn record_end(&self, mut entry: WorkflowAgent, ended: &TurnEnded) -> Result<()> {
        entry.outcome = Some(ended.outcome);
        entry.tokens = ended.usage.tokens();
        entry.denials.clone_from(&ended.denials);
        self.emit(entry)
    }

    fn emit(&self, event: impl Into<EventBody>) -> Result<()> {
        self.agent.transaction()?.emit(event)?;
        Ok(())
    }
}

fn require_others_can_work(ended: &TurnEnded) -> Result<()> {
    use ErrorKind::{Auth, Config, Quota, Storage};
    // Every other agent would fail alike, and the script would complete with nothing.
    if let Some(error) = &ended.error
        && matches!(error.kind, Auth | Config | Quota | Storage)
    {
        bail!("{}", error.message);
    }
    if ended.limit == Some(Limit::Cost) {
        bail!(
            "the cap on cost of this run or of the day is reached; a person can go on with \
                 `/workflows resume`"
        );
    }
    Ok(())
}
