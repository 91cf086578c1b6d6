//! `history.db`: the figures behind the statistics. No turn waits for it, or fails with it.

mod fact;
mod tables;

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, iter, thread};

use cxagent_protocol::{Stats, Usage};
use jiff::civil::Date;
use jiff::{ToSpan, ZonedDateTime};
use rusqlite::Connection;
use rusqlite_migration::M;
use tokio::sync::oneshot;

pub use self::fact::{Fact, MAIN_AGENT};
use super::error::StoreError;
use super::sqlite;
use super::sqlite::{OpenFiles, Presence};

/// A released migration never changes.
const MIGRATIONS: &[M] = &[M::up(include_str!("1.sql")), M::up(include_str!("2.sql"))];
/// Facts wait this long for others, unless a report needs them, so a burst costs one commit.
const BATCH_DELAY: Duration = Duration::from_millis(200);
/// A longer period starts before any history.
const MAX_PERIOD_DAYS: u32 = 100_000;

/// One thread does all the work in order, so a report has every fact recorded before it.
pub struct History {
    jobs: mpsc::Sender<Job>,
    thread: thread::Thread,
}

enum Job {
    Record(Fact),
    Run(Box<dyn FnOnce(&mut Worker) + Send>),
}

impl History {
    /// The file is opened on first use.
    pub fn start(state_dir: &Path) -> io::Result<Self> {
        let (sender, jobs) = mpsc::channel();
        let worker =
            Worker { path: state_dir.join("history.db"), connection: None, last_failure: None };
        let started =
            thread::Builder::new().name("history".into()).spawn(move || worker.serve(&jobs))?;
        Ok(Self { jobs: sender, thread: started.thread().clone() })
    }

    pub fn record(&self, fact: Fact) {
        if self.jobs.send(Job::Record(fact)).is_err() {
            tracing::error!("the thread that writes the history is gone");
        }
    }

    /// Sums up this many calendar days, today included, or all for 0.
    pub async fn sum(&self, days: u32) -> Result<Stats, StoreError> {
        let since = first_day_of(days).map(|day| day.to_string());
        self.run(|worker| {
            let mut stats =
                worker.with_connection("read", |connection| tables::sum(connection, since))?;
            stats.warning = worker.warning();
            Ok(stats)
        })
        .await?
    }

    /// What today has cost, also before the history was cleared, and a warning if some is missing.
    pub async fn cost_today(&self) -> Result<(Usage, Option<String>), StoreError> {
        self.run(|worker| {
            let cost = worker
                .with_connection("read", |connection| tables::cost_on(connection, &today()))?;
            Ok((cost, worker.warning()))
        })
        .await?
    }

    pub async fn clear(&self) -> Result<(), StoreError> {
        self.run(|worker| {
            worker.with_connection("clear", |connection| tables::clear(connection, &today()))?;
            worker.last_failure = None;
            Ok(())
        })
        .await?
    }

    /// Writes what is queued, and leaves the database as one file.
    pub async fn close(&self) {
        _ = self.run(Worker::close).await;
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Worker) -> T + Send + 'static,
    ) -> Result<T, StoreError> {
        let (sender, outcome) = oneshot::channel();
        let job = Job::Run(Box::new(move |worker| _ = sender.send(work(worker))));
        self.jobs.send(job).map_err(|_| StoreError::closed())?;
        self.thread.unpark();
        outcome.await.map_err(|_| StoreError::closed())
    }
}

fn today() -> String {
    ZonedDateTime::now().date().to_string()
}

/// The first day of a period that ends today, or `None` if the period is the whole history.
fn first_day_of(period_days: u32) -> Option<Date> {
    if period_days == 0 || period_days > MAX_PERIOD_DAYS {
        return None;
    }
    let days_ago = i64::from(period_days - 1).days();
    Some(ZonedDateTime::now().date().saturating_sub(days_ago))
}

/// What the history's thread owns.
struct Worker {
    path: PathBuf,
    connection: Option<(Connection, OpenFiles)>,
    /// Why facts were last dropped.
    last_failure: Option<String>,
}

impl Worker {
    fn serve(mut self, jobs: &mpsc::Receiver<Job>) {
        while let Ok(first) = jobs.recv() {
            if matches!(first, Job::Record(_)) {
                thread::park_timeout(BATCH_DELAY);
            }
            let mut facts = Vec::new();
            for job in iter::once(first).chain(jobs.try_iter()) {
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
        let added = self
            .with_connection("write to", |connection| tables::add(connection, &today(), &facts));
        if let Err(StoreError { message: cause, .. }) = added
            && self.last_failure.as_ref() != Some(&cause)
        {
            tracing::warn!("usage is not recorded: {cause}");
            self.last_failure = Some(cause);
        }
    }

    fn warning(&self) -> Option<String> {
        self.last_failure.as_ref().map(|cause| format!("Some usage is missing: {cause}"))
    }

    /// After a failure the file is opened afresh, so moving a bad one away needs no restart.
    fn with_connection<T>(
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
            None => (sqlite::open(&self.path, MIGRATIONS)?, OpenFiles::of(&self.path)?),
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
