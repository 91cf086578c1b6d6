//! `history.db`: the figures behind the statistics. No turn waits for it, or fails with it.

mod tables;

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use cxagent_protocol::{Outcome, Stats, Usage};
use jiff::civil::Date;
use jiff::{ToSpan, ZonedDateTime};
use rusqlite::Connection;
use rusqlite_migration::M;
use tokio::sync::oneshot;

use super::error::StoreError;
use super::sqlite;
use super::sqlite::{Files, Presence};

/// A released migration never changes.
const MIGRATIONS: &[M] = &[M::up(include_str!("1.sql"))];
/// Facts wait this long for others, unless a report needs them, so a burst costs one commit.
const GATHERING: Duration = Duration::from_millis(200);

/// Stands for the type of a top-level agent. No real type can have this name.
pub const MAIN_AGENT: &str = "(main)";

/// One thread does all the work in order, so a report has every fact recorded before it.
pub struct History {
    jobs: mpsc::Sender<Job>,
    thread: thread::Thread,
}

pub enum Fact {
    Request { project: String, model: String, agent_type: String, usage: Usage },
    Call { tool: String, is_error: bool, characters: usize },
    Turn { agent_type: String, outcome: Outcome },
}

enum Job {
    Record(Fact),
    Run(Box<dyn FnOnce(&mut Keeper) + Send>),
}

impl History {
    /// The file is opened on first use.
    pub fn start(state_dir: &Path) -> io::Result<Self> {
        let (sender, jobs) = mpsc::channel();
        let keeper = Keeper { path: state_dir.join("history.db"), connection: None, loss: None };
        let started =
            thread::Builder::new().name("history".into()).spawn(move || keeper.serve(&jobs));
        Ok(Self { jobs: sender, thread: started?.thread().clone() })
    }

    pub fn record(&self, fact: Fact) {
        if self.jobs.send(Job::Record(fact)).is_err() {
            tracing::error!("the thread that writes the history is gone");
        }
    }

    /// Sums up this many calendar days, today included, or all for 0.
    pub async fn sum(&self, days: u32) -> Result<Stats, StoreError> {
        let since = days.checked_sub(1).and_then(days_ago).map(|day| day.to_string());
        self.run(|keeper| {
            let mut stats = keeper.with("read", |file| tables::sum(file, since))?;
            stats.warning =
                keeper.loss.as_ref().map(|cause| format!("Some usage is missing: {cause}"));
            Ok(stats)
        })
        .await?
    }

    pub async fn clear(&self) -> Result<(), StoreError> {
        self.run(|keeper| keeper.with("clear", tables::clear).map(|()| keeper.loss = None)).await?
    }

    /// Writes what is queued, and leaves the database as one file.
    pub async fn close(&self) {
        _ = self.run(Keeper::close).await;
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Keeper) -> T + Send + 'static,
    ) -> Result<T, StoreError> {
        let (sender, outcome) = oneshot::channel();
        let job = Job::Run(Box::new(move |keeper| _ = sender.send(work(keeper))));
        self.jobs.send(job).map_err(|_| StoreError::closed())?;
        self.thread.unpark();
        outcome.await.map_err(|_| StoreError::closed())
    }
}

/// Gives nothing for a day before any history.
fn days_ago(days: u32) -> Option<Date> {
    (days < 100_000).then(|| ZonedDateTime::now().date().saturating_sub(i64::from(days).days()))
}

struct Keeper {
    path: PathBuf,
    connection: Option<(Connection, Files)>,
    /// Why facts were last dropped.
    loss: Option<String>,
}

impl Keeper {
    fn serve(mut self, jobs: &mpsc::Receiver<Job>) {
        while let Ok(first) = jobs.recv() {
            if matches!(first, Job::Record(_)) {
                thread::park_timeout(GATHERING);
            }
            let mut facts = Vec::new();
            for job in [first].into_iter().chain(jobs.try_iter()) {
                match job {
                    Job::Record(fact) => facts.push(fact),
                    Job::Run(work) => {
                        self.write(std::mem::take(&mut facts));
                        work(&mut self);
                    }
                }
            }
            self.write(facts);
        }
    }

    fn write(&mut self, facts: Vec<Fact>) {
        if facts.is_empty() {
            return;
        }
        let today = ZonedDateTime::now().date().to_string();
        let added = self.with("write to", |file| tables::add(file, &today, &facts));
        if let Err(StoreError { message: cause, .. }) = added
            && self.loss.as_ref() != Some(&cause)
        {
            tracing::warn!("usage is not recorded: {cause}");
            self.loss = Some(cause);
        }
    }

    /// After a failure the file is opened afresh, so moving a bad one away needs no restart.
    fn with<T>(
        &mut self,
        verb: &str,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        if self.connection.as_ref().is_some_and(|(_, files)| files.presence() != Presence::There) {
            self.close();
        }
        let (verb, result) = match self.connect() {
            Ok(connection) => (verb, work(connection).map_err(anyhow::Error::from)),
            Err(error) => ("open", Err(error)),
        };
        result.map_err(|error| {
            self.close();
            StoreError::explain(verb, &self.path, &error, "move it away to start afresh")
        })
    }

    fn connect(&mut self) -> anyhow::Result<&mut Connection> {
        let opened = match self.connection.take() {
            Some(opened) => opened,
            None => (sqlite::open(&self.path, MIGRATIONS)?, Files::of(&self.path)?),
        };
        Ok(&mut self.connection.insert(opened).0)
    }

    fn close(&mut self) {
        let Some((connection, files)) = self.connection.take() else { return };
        drop(connection);
        if files.presence() == Presence::Replaced
            && let Err(error) = files.remove_own_log()
        {
            tracing::warn!("can't remove the log of {}: {error}", self.path.display());
        }
    }
}
