//! Appending to one session's log, and learning how much of it is committed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::watch;

use super::error::StoreError;
use super::progress::{Progress, Recent, Reporter};
use super::records::{Batch, Key};
use super::writer::{Append, Writer};

pub struct Log {
    key: Key,
    writer: Writer,
    /// How many batches were appended.
    queued: AtomicU64,
    /// How many batches have to be on the disk before they count as committed.
    to_sync: AtomicU64,
    reporter: Arc<Reporter>,
}

impl Log {
    pub(super) fn new(key: Key, head: u64, writer: Writer) -> Self {
        let reporter = Arc::new(Reporter::new(head));
        Self { key, writer, queued: AtomicU64::new(0), to_sync: AtomicU64::new(0), reporter }
    }

    pub fn key(&self) -> Key {
        self.key
    }

    /// Queues a batch. `commit_soon` or `commit_now` must follow.
    pub fn append(&self, batch: Batch) {
        let number = self.queued.fetch_add(1, Ordering::Relaxed) + 1;
        if batch.needs_sync {
            self.to_sync.store(number, Ordering::Relaxed);
        }
        self.writer.queue(Append { key: self.key, batch, reporter: self.reporter.clone() });
    }

    /// Commits what is queued when the running task yields.
    pub fn commit_soon(&self) {
        self.writer.commit_soon();
    }

    /// Commits what is queued before it returns, unless that would take long.
    pub fn commit_now(&self) {
        self.writer.commit_now();
    }

    /// Resolves when all that was appended before this call is committed.
    pub fn committed(&self) -> impl Future<Output = Result<(), StoreError>> + Send + use<> {
        // `to_sync` is read first, so that its batch is among the batches that are waited for.
        let to_sync = self.to_sync.load(Ordering::Relaxed);
        let queued = self.queued.load(Ordering::Relaxed);
        let writer = self.writer.clone();
        let reporter = self.reporter.clone();
        async move {
            let mut progress = reporter.progress.subscribe();
            if progress.borrow().batches < queued {
                writer.commit_now();
            }
            let reached = progress.wait_for(|now| now.batches >= queued || now.failure.is_some());
            let now = reached.await.map_err(|_| StoreError::closed())?.clone();
            if now.batches < queued
                && let Some(failure) = now.failure
            {
                return Err(failure);
            }
            if now.synced_batches < to_sync {
                writer.sync().await?;
                reporter.progress.send_modify(|progress| {
                    progress.synced_batches = progress.synced_batches.max(now.batches);
                });
            }
            Ok(())
        }
    }

    pub fn is_committed(&self) -> bool {
        self.reporter.progress.borrow().batches == self.queued.load(Ordering::Relaxed)
    }

    pub fn failure(&self) -> Option<StoreError> {
        self.reporter.progress.borrow().failure.clone()
    }

    /// Resolves when the log has failed.
    pub async fn failed(&self) -> StoreError {
        self.reporter.failed.cancelled().await;
        self.failure().unwrap_or_else(StoreError::closed)
    }

    /// Gives up the log: what is appended from now on is dropped.
    pub fn fail(&self, cause: String) {
        self.reporter.fail(StoreError::new(cause));
    }

    pub fn watch(&self) -> watch::Receiver<Progress> {
        self.reporter.progress.subscribe()
    }

    /// The events that are committed from now on.
    pub fn recent(&self) -> Recent {
        self.reporter.recent()
    }
}
