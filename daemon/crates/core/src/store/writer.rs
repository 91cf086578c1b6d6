//! Commits all that is queued as one transaction.
//!
//! A small commit takes less time than waking another thread for it, so a task makes it on its own
//! thread. Whatever is large, has to wait or has failed goes to the thread `store`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::{io, mem, thread};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::database::Database;
use super::error::{Cause, StoreError};
use super::packs::OpenRuns;
use super::progress::Reporter;
use super::records::{Batch, Key, ROW_BYTES};
use super::syncer::Syncer;

/// A commit of this size takes about a quarter of a millisecond.
const MAX_QUICK_BYTES: usize = 64 * 1024;

#[derive(Clone)]
pub struct Writer {
    jobs: mpsc::Sender<Job>,
    shared: Arc<Shared>,
}

struct Shared {
    database: Arc<Database>,
    queue: Mutex<Vec<Append>>,
    /// Only its holder takes from the queue, which keeps the commits in order.
    committer: Mutex<Committer>,
    /// Whether a task is about to commit the queue.
    is_scheduled: AtomicBool,
}

enum Job {
    Commit,
    /// The sender is dropped after the commit.
    Flush(oneshot::Sender<()>),
    /// The sender is dropped once the file is closed.
    Close(oneshot::Sender<()>),
}

pub struct Append {
    pub key: Key,
    pub batch: Batch,
    pub reporter: Arc<Reporter>,
}

impl Writer {
    pub fn start(database: Arc<Database>, syncer: Syncer) -> io::Result<Self> {
        let (sender, jobs) = mpsc::channel();
        let committer = Committer { database: database.clone(), syncer, runs: OpenRuns::default() };
        let shared = Arc::new(Shared {
            database,
            queue: Mutex::default(),
            committer: Mutex::new(committer),
            is_scheduled: AtomicBool::new(false),
        });
        let writer = Self { jobs: sender, shared: shared.clone() };
        thread::Builder::new().name("store".into()).spawn(move || shared.serve(jobs))?;
        Ok(writer)
    }

    /// One of the two methods that commit must follow.
    pub fn queue(&self, append: Append) {
        self.shared.queue.lock().push(append);
    }

    /// Commits when the running task yields, so that all it appends until then is one commit.
    pub fn commit_soon(&self) {
        let Ok(runtime) = Handle::try_current() else { return self.commit_on_thread() };
        if !self.shared.is_scheduled.swap(true, SeqCst) {
            let writer = self.clone();
            runtime.spawn(async move {
                writer.shared.is_scheduled.store(false, SeqCst);
                writer.commit_now();
            });
        }
    }

    /// Commits before it returns if that is quick, and otherwise has the thread do it.
    pub fn commit_now(&self) {
        if !self.shared.commit_quickly() {
            self.commit_on_thread();
        }
    }

    fn commit_on_thread(&self) {
        // The thread lives as long as any sender does.
        _ = self.jobs.send(Job::Commit);
    }

    /// Waits until all that is committed would survive a power cut. Other commits go on meanwhile.
    pub async fn sync(self) -> Result<(), StoreError> {
        let synced = tokio::task::spawn_blocking(move || self.shared.database.sync()).await;
        synced.map_err(|_| StoreError::closed())?
    }

    /// Commits on the thread, which first waits for any commit that is still being reported.
    pub async fn flush(&self) {
        self.until_done(Job::Flush).await;
    }

    pub async fn close(&self) {
        self.until_done(Job::Close).await;
    }

    async fn until_done(&self, job: fn(oneshot::Sender<()>) -> Job) {
        let (sender, done) = oneshot::channel();
        if self.jobs.send(job(sender)).is_ok() {
            _ = done.await;
        }
    }
}

impl Shared {
    fn serve(&self, jobs: mpsc::Receiver<Job>) {
        for job in jobs {
            let mut committer = self.committer.lock();
            let appends = mem::take(&mut *self.queue.lock());
            if !appends.is_empty() {
                committer.commit(appends);
            }
            match job {
                Job::Commit => {}
                Job::Flush(done) => drop(done),
                Job::Close(done) => {
                    committer.syncer.pack_now(&self.database);
                    self.database.close();
                    drop(done);
                }
            }
        }
    }

    /// Says whether the queue is dealt with. If not, it is left as it was.
    fn commit_quickly(&self) -> bool {
        if self.queue.lock().is_empty() {
            return true;
        }
        let Some(mut committer) = self.committer.try_lock() else { return false };
        let appends = mem::take(&mut *self.queue.lock());
        let records = appends.iter().flat_map(|append| &append.batch.records);
        let bytes: usize = records.map(|record| record.size() + ROW_BYTES).sum();
        if bytes <= MAX_QUICK_BYTES
            && let Some(written) = self.database.try_write(|it| write(it, &appends))
        {
            committer.report(appends, &written);
            return true;
        }
        self.queue.lock().splice(..0, appends);
        false
    }
}

struct Committer {
    database: Arc<Database>,
    syncer: Syncer,
    runs: OpenRuns,
}

impl Committer {
    fn commit(&mut self, appends: Vec<Append>) {
        match (self.database.write(|transaction| write(transaction, &appends)), &appends[..]) {
            (Ok(written), _) => self.report(appends, &written),
            (Err(error), [only]) => {
                if error.cause != Cause::Closed {
                    tracing::error!("{error}");
                }
                only.reporter.fail(error);
            }
            // One session's fault must not fail the others.
            (Err(_), _) => {
                for append in appends {
                    if !append.reporter.has_failed() {
                        self.commit(vec![append]);
                    }
                }
            }
        }
    }

    fn report(&mut self, appends: Vec<Append>, written: &[bool]) {
        for (Append { key, batch, reporter }, is_written) in appends.into_iter().zip(written) {
            if *is_written {
                self.syncer.pack_later(self.runs.follow(key, &batch));
                reporter.add(batch);
            }
        }
        self.syncer.wake();
    }
}

/// Says of each append whether it was written. Those of a log that has failed are not.
fn write(transaction: &Connection, appends: &[Append]) -> rusqlite::Result<Vec<bool>> {
    let mut written = Vec::new();
    for append in appends {
        // Failure is tested inside the transaction, so that no commit follows a session's deletion.
        let is_wanted = !append.reporter.has_failed();
        if is_wanted {
            append.batch.write(transaction, append.key)?;
        }
        written.push(is_wanted);
    }
    Ok(written)
}
