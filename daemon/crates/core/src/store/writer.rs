//! The one thread that writes. It commits all that is queued as one transaction.

use std::sync::Arc;
use std::sync::mpsc::{self, SendError};
use std::{io, iter, slice, thread};

use tokio::sync::{oneshot, watch};

use super::database::Database;
use super::error::StoreError;
use super::packs::OpenRuns;
use super::progress::Progress;
use super::records::{Batch, Key};
use super::syncer::Syncer;

#[derive(Clone)]
pub struct Writer {
    jobs: mpsc::Sender<Job>,
    database: Arc<Database>,
}

enum Job {
    Append(Append),
    /// The sender is dropped once the file is closed.
    Close(oneshot::Sender<()>),
}

struct Append {
    key: Key,
    batch: Box<Batch>,
    progress: watch::Sender<Progress>,
}

impl Append {
    fn has_failed(&self) -> bool {
        self.progress.borrow().failure.is_some()
    }
}

impl Writer {
    pub fn start(database: Arc<Database>, syncer: Syncer) -> io::Result<Self> {
        let (sender, jobs) = mpsc::channel();
        let committer = Committer { database: database.clone(), syncer, runs: OpenRuns::default() };
        thread::Builder::new().name("store".into()).spawn(move || committer.serve(&jobs))?;
        Ok(Self { jobs: sender, database })
    }

    pub fn append(&self, key: Key, batch: Batch, progress: watch::Sender<Progress>) {
        let job = Job::Append(Append { key, batch: batch.into(), progress });
        if let Err(SendError(Job::Append(append))) = self.jobs.send(job) {
            append.progress.send_modify(|progress| progress.fail(StoreError::closed()));
        }
    }

    /// Waits until all that is committed would survive a power cut. Other commits go on meanwhile.
    pub async fn sync(self) -> Result<(), StoreError> {
        let synced = tokio::task::spawn_blocking(move || self.database.sync()).await;
        synced.map_err(|_| StoreError::closed())?
    }

    pub async fn close(&self) {
        let (sender, closed) = oneshot::channel();
        if self.jobs.send(Job::Close(sender)).is_ok() {
            _ = closed.await;
        }
    }
}

struct Committer {
    database: Arc<Database>,
    syncer: Syncer,
    runs: OpenRuns,
}

impl Committer {
    fn serve(mut self, jobs: &mpsc::Receiver<Job>) {
        while let Ok(first) = jobs.recv() {
            let mut appends = Vec::new();
            for job in iter::once(first).chain(jobs.try_iter()) {
                match job {
                    Job::Append(append) => appends.push(append),
                    Job::Close(_closed) => {
                        self.commit(&appends);
                        self.database.close();
                        return;
                    }
                }
            }
            self.commit(&appends);
            self.syncer.wake();
        }
    }

    fn commit(&mut self, appends: &[Append]) {
        let mut written = Vec::new();
        let stored = self.database.write(|transaction| {
            // Failure is tested inside the transaction, so that no commit follows a session's deletion.
            for append in appends.iter().filter(|append| !append.has_failed()) {
                append.batch.write(transaction, append.key)?;
                written.push(append);
            }
            Ok(())
        });
        match (stored, appends) {
            (Ok(()), _) => {
                for append in written {
                    append.progress.send_modify(|progress| progress.add(&append.batch));
                    self.syncer.pack_later(self.runs.follow(append.key, &append.batch));
                }
            }
            (Err(error), [only]) => {
                tracing::error!("{error}");
                only.progress.send_modify(|progress| progress.fail(error));
            }
            // One session's fault must not fail the others.
            (Err(_), _) => {
                for append in appends.iter().filter(|append| !append.has_failed()) {
                    self.commit(slice::from_ref(append));
                }
            }
        }
    }
}
