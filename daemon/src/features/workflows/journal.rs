//! The real stage: runs agents, or replays what they answered before.
//!
//! The session's log says which sub-agent had which task, and the sub-agent's own log has its result.
//! So no crash can come between an agent's end and the record of it.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use cxagent_core::agent::AgentContext;
use cxagent_core::config::Config;
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{ErrorKind, EventBody, Outcome, TurnEnded, WorkflowAgent, WorkflowProgress};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;
use tokio::task::block_in_place;

use super::director::Stage;
use super::task::Task;
use crate::daemon::Daemon;
use crate::features::subagents::Child;

const MAX_SIDE_BY_SIDE: usize = 32;

pub struct Journalled {
    pub daemon: Arc<Daemon>,
    /// The run's own, above its agents.
    pub agent: Arc<AgentContext>,
    pub run_id: String,
    /// The agents that earlier attempts started.
    pub journal: Vec<WorkflowAgent>,
    /// How many agents the script has asked for.
    pub asked: usize,
}

/// Where a task's result comes from.
enum Origin {
    Journal(TurnEnded),
    Agent(Box<Child>, WorkflowAgent),
}

/// The agents of a session may read it without asking.
pub fn folder(agent: &AgentContext, run_id: &str) -> PathBuf {
    agent.log_dir().join("workflows").join(run_id)
}

impl Stage for Journalled {
    fn config(&self) -> &Config {
        self.agent.config()
    }

    async fn agents(&mut self, tasks: &[Task]) -> Result<Vec<Value>, String> {
        let first = self.asked;
        self.asked += tasks.len();
        self.run_all(first, tasks).await.map_err(|error| error.message)
    }

    fn progress(&mut self, mut progress: WorkflowProgress) -> Result<(), String> {
        if self.is_replaying() {
            return Ok(());
        }
        progress.run_id.clone_from(&self.run_id);
        self.emit(progress).map_err(|error| error.message)
    }

    fn scratch(&self, name: &str, text: &str) -> Result<PathBuf, String> {
        let folder = folder(&self.agent, &self.run_id);
        let path = folder.join(name);
        match block_in_place(|| fs::create_dir_all(&folder).and_then(|()| fs::write(&path, text))) {
            Ok(()) => Ok(path),
            Err(error) => Err(format!("can't write {}: {error}", path.display())),
        }
    }
}

impl Journalled {
    fn is_replaying(&self) -> bool {
        self.asked < self.journal.len()
    }

    /// After an error no more agents start, but those at work finish, so that nothing paid is lost.
    async fn run_all(&self, first: usize, tasks: &[Task]) -> Result<Vec<Value>> {
        self.journal.iter().skip(first).zip(tasks).try_for_each(check_match)?;
        let mut waiting = tasks.iter().enumerate();
        let mut at_work = FuturesUnordered::new();
        let mut results = vec![Value::Null; tasks.len()];
        let mut failure = None;
        loop {
            // Agents begin one after another, since the journal can have no gap.
            while at_work.len() < MAX_SIDE_BY_SIDE
                && failure.is_none()
                && !self.agent.cancel.is_cancelled()
                && let Some((place, task)) = waiting.next()
            {
                match self.begin(first + place, task).await {
                    Ok(origin) => at_work.push(async move { (place, self.finish(origin).await) }),
                    Err(error) => failure = Some(error),
                }
            }
            match at_work.next().await {
                Some((place, Ok(ended))) => results[place] = tasks[place].result(ended),
                Some((_, Err(error))) => failure = failure.or(Some(error)),
                None => return failure.map_or(Ok(results), Err),
            }
        }
    }

    async fn begin(&self, index: usize, task: &Task) -> Result<Origin> {
        if let Some(entry) = self.journal.get(index)
            && let Some(ended) = self.recall(entry).await?
        {
            if entry.outcome.is_none() {
                self.record_end(entry.clone(), &ended)?;
            }
            // No later agent rests on the last call's results, so a mishap there gets another try.
            let is_paid =
                matches!(ended.outcome, Outcome::Completed | Outcome::Capped | Outcome::Stuck);
            if is_paid || self.is_replaying() {
                return Ok(Origin::Journal(ended));
            }
        }
        if self.agent.is_out_of_tokens() {
            return Err(Error::invalid(
                "the token budget of the turn that started this run is spent; a person can go on \
                 with `/workflows resume`",
            ));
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
        self.emit(entry.clone()).map(|()| Origin::Agent(child.into(), entry))
    }

    async fn finish(&self, origin: Origin) -> Result<TurnEnded> {
        use ErrorKind::{Auth, Config, Quota, Storage};
        let (child, entry) = match origin {
            Origin::Journal(ended) => return Ok(ended),
            Origin::Agent(child, entry) => (child, entry),
        };
        let ended = child.run(&self.agent.cancel).await?.ended;
        self.record_end(entry, &ended)?;
        match &ended.error {
            // Every other agent would fail alike, and the script would complete with nothing.
            Some(error) if matches!(error.kind, Auth | Config | Quota | Storage) => {
                Err(Error::config(&error.message))
            }
            _ => Ok(ended),
        }
    }

    /// Gives nothing for an agent that a crash kept from starting.
    async fn recall(&self, entry: &WorkflowAgent) -> Result<Option<TurnEnded>> {
        let read = async {
            let child = self.daemon.sessions.load(&entry.child_id)?;
            let Some(turn_id) = child.state().turns.newest.clone() else { return Ok(None) };
            child.ended(&turn_id).await.map(|event| Some(event.body))
        };
        let cause = match read.await {
            Ok(Some(EventBody::TurnEnded(ended))) => return Ok(Some(ended)),
            Ok(None) if entry.outcome.is_none() => return Ok(None),
            Ok(_) => "its end is missing".into(),
            Err(Error { message, .. }) => message,
        };
        Err(Error::invalid(format!(
            "the journal is damaged at agent {}, so start a new run: {cause}",
            entry.number
        )))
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

fn check_match((entry, task): (&WorkflowAgent, &Task)) -> Result<()> {
    if entry.digest == task.digest() {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "agent {} ({}) is asked for something else than in the journal; undo that change to the \
         script and resume, or start a new run",
        entry.number, entry.label
    )))
}
