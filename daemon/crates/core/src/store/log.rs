//! Appending to one session's log, and learning how much of it is committed.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::watch;

use super::error::StoreError;
use super::progress::Progress;
use super::records::{Batch, Key};
use super::writer::Writer;

pub struct Log {
    key: Key,
    writer: Writer,
    /// How many batches were appended.
    queued: AtomicU64,
    /// How many batches have to be on the disk before they count as committed.
    to_sync: AtomicU64,
    progress: watch::Sender<Progress>,
}

impl Log {
    pub(super) fn new(key: Key, head: u64, writer: Writer) -> Self {
        let progress = watch::Sender::new(Progress { head, ..Progress::default() });
        Self { key, writer, queued: AtomicU64::new(0), to_sync: AtomicU64::new(0), progress }
    }

    pub fn key(&self) -> Key {
        self.key
    }

    pub fn append(&self, batch: Batch) {
        let number = self.queued.fetch_add(1, Ordering::Relaxed) + 1;
        if batch.needs_sync {
            self.to_sync.store(number, Ordering::Relaxed);
        }
        self.writer.append(self.key, batch, self.progress.clone());
    }

    /// Resolves when all that was appended before this call is committed.
    pub fn committed(&self) -> impl Future<Output = Result<(), StoreError>> + Send + use<> {
        // `to_sync` is read first, so that its batch is among the batches that are waited for.
        let to_sync = self.to_sync.load(Ordering::Relaxed);
        let queued = self.queued.load(Ordering::Relaxed);
        let mut progress = self.watch();
        let needs_sync = progress.borrow().synced_batches < to_sync;
        let sync =
            if needs_sync { Some((self.writer.clone(), self.progress.clone())) } else { None };
        async move {
            let reached = progress.wait_for(|now| now.batches >= queued || now.failure.is_some());
            let now = reached.await.map_err(|_| StoreError::closed())?.clone();
            if now.batches < queued
                && let Some(failure) = now.failure
            {
                return Err(failure);
            }
            if let Some((writer, progress)) = sync {
                writer.sync().await?;
                progress.send_modify(|progress| {
                    progress.synced_batches = progress.synced_batches.max(now.batches);
                });
            }
            Ok(())
        }
    }

    pub fn is_committed(&self) -> bool {
        self.progress.borrow().batches == self.queued.load(Ordering::Relaxed)
    }

    pub fn failure(&self) -> Option<StoreError> {
        self.progress.borrow().failure.clone()
    }

    /// Gives up the log: what is appended from now on is dropped.
    pub fn fail(&self, cause: String) {
        self.progress.send_modify(|progress| progress.fail(StoreError::new(cause)));
    }

    pub fn watch(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }
}
