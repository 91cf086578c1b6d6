//! The one thread that writes. It commits all that is queued as one transaction.

use std::path::PathBuf;
use std::sync::mpsc::{self, SendError};
use std::{io, slice, thread};

use jiff::Timestamp;
use rusqlite::{Connection, Transaction, TransactionBehavior, params};
use tokio::sync::{oneshot, watch};

use super::{Batch, Key, Listing, Progress, Record, StoreError};

#[derive(Clone)]
pub struct Writer(mpsc::Sender<Job>);

enum Job {
    Append(Append),
    Delete(Vec<Key>, oneshot::Sender<Result<(), StoreError>>),
    /// The sender is dropped once the file is closed.
    Close(oneshot::Sender<()>),
}

struct Append {
    key: Key,
    batch: Box<Batch>,
    progress: watch::Sender<Progress>,
}

impl Writer {
    pub fn start(connection: Connection, path: PathBuf) -> io::Result<Self> {
        let (sender, jobs) = mpsc::channel();
        let database = Database { connection, path };
        thread::Builder::new().name("store".into()).spawn(move || database.serve(&jobs))?;
        Ok(Self(sender))
    }

    pub fn append(&self, key: Key, batch: Batch, progress: watch::Sender<Progress>) {
        let job = Job::Append(Append { key, batch: batch.into(), progress });
        if let Err(SendError(Job::Append(append))) = self.0.send(job) {
            append.progress.send_modify(|progress| progress.fail(StoreError::closed()));
        }
    }

    pub async fn delete(&self, keys: Vec<Key>) -> Result<(), StoreError> {
        let (sender, outcome) = oneshot::channel();
        self.0.send(Job::Delete(keys, sender)).map_err(|_| StoreError::closed())?;
        outcome.await.map_err(|_| StoreError::closed())?
    }

    pub async fn close(&self) {
        let (sender, closed) = oneshot::channel();
        if self.0.send(Job::Close(sender)).is_ok() {
            _ = closed.await;
        }
    }
}

impl StoreError {
    pub(super) fn closed() -> Self {
        Self("the daemon is stopping; start it again".into())
    }
}

struct Database {
    connection: Connection,
    path: PathBuf,
}

impl Database {
    fn serve(mut self, jobs: &mpsc::Receiver<Job>) {
        let mut appends = Vec::new();
        while let Ok(first) = jobs.recv() {
            for job in [first].into_iter().chain(jobs.try_iter()) {
                match job {
                    Job::Append(append) => appends.push(append),
                    Job::Delete(keys, outcome) => {
                        self.append(&std::mem::take(&mut appends));
                        _ = outcome.send(self.delete(&keys));
                    }
                    Job::Close(_closed) => {
                        self.append(&appends);
                        return drop(self);
                    }
                }
            }
            self.append(&std::mem::take(&mut appends));
        }
    }

    fn append(&mut self, appends: &[Append]) {
        let sound: Vec<_> =
            appends.iter().filter(|append| append.progress.borrow().failure.is_none()).collect();
        let stored = self.transact(|transaction| {
            sound.iter().try_for_each(|append| insert(transaction, append.key, &append.batch))
        });
        match (stored, &sound[..]) {
            (Ok(()), _) => {
                for append in sound {
                    append.progress.send_modify(|progress| progress.add(&append.batch));
                }
            }
            (Err(_), []) => {}
            (Err(error), [only]) => only.progress.send_modify(|progress| progress.fail(error)),
            // One session's fault must not fail the others.
            (Err(_), _) => {
                sound.into_iter().for_each(|append| self.append(slice::from_ref(append)))
            }
        }
    }

    fn delete(&mut self, keys: &[Key]) -> Result<(), StoreError> {
        self.transact(|transaction| {
            for sql in [
                "DELETE FROM sessions WHERE key = ?",
                "DELETE FROM agendas WHERE session = ?",
                "DELETE FROM firings WHERE session = ?",
                "DELETE FROM events WHERE session = ?",
                "DELETE FROM asides WHERE session = ?",
                "DELETE FROM blobs WHERE session = ?",
            ] {
                let mut statement = transaction.prepare(sql)?;
                keys.iter().try_for_each(|key| statement.execute([key]).map(drop))?;
            }
            Ok(())
        })?;
        // The write-ahead log still holds the text.
        if let Err(error) = self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)") {
            tracing::warn!("can't empty the write-ahead log: {error}");
        }
        Ok(())
    }

    fn transact(
        &mut self,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<()>,
    ) -> Result<(), StoreError> {
        let begun = self.connection.transaction_with_behavior(TransactionBehavior::Immediate);
        let committed =
            begun.and_then(|transaction| work(&transaction).and_then(|()| transaction.commit()));
        committed.map_err(|error| {
            let cause = format!("can't write to {}: {error}", self.path.display());
            tracing::error!("{cause}");
            StoreError(format!("{cause}. If the disk is full, make room and try again"))
        })
    }
}

fn insert(transaction: &Transaction, key: Key, batch: &Batch) -> rusqlite::Result<()> {
    for record in &batch.records {
        match record {
            Record::Event { seq, is_transient, json } => transaction
                .prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?)")?
                .execute(params![key, seq, is_transient, json])?,
            Record::Aside { after_seq, json } => transaction
                .prepare_cached("INSERT INTO asides VALUES (NULL, ?, ?, ?)")?
                .execute(params![key, after_seq, json])?,
            Record::Blob { digest, data } => transaction
                .prepare_cached("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)")?
                .execute(params![key, digest, data])?,
            Record::Automation(record) => record.write(transaction, key)?,
        };
    }
    if let Some(Listing { id, name, parent_id, cwd, is_closed, is_busy, summary }) = &batch.listing
    {
        let now = Timestamp::now().as_microsecond();
        transaction
            .prepare_cached("REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![key, id, name, parent_id, cwd, now, is_closed, is_busy, summary])?;
    }
    Ok(())
}
