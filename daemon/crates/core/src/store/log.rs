//! Appending to one session's log, and learning how much of it is committed.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::watch;

use super::Key;
use super::automations::AutomationRecord;
use super::error::StoreError;
use super::writer::Writer;

pub struct Log {
    key: Key,
    writer: Writer,
    queued: AtomicU64,
    /// How many batches have to be on the disk before they count as committed.
    to_sync: AtomicU64,
    progress: watch::Sender<Progress>,
}

/// What is committed.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    batches: u64,
    synced_batches: u64,
    /// The `seq` of the newest event.
    pub head: u64,
    /// After a failure nothing more is written, since that would leave a gap.
    pub failure: Option<StoreError>,
}

/// What is stored together or not at all.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<Record>,
    pub listing: Option<Listing>,
    /// Those who wait for its commit wait until it would survive a power cut too.
    pub needs_sync: bool,
}

pub enum Record {
    Event { seq: u64, is_transient: bool, json: String },
    Aside { after_seq: u64, json: String },
    Blob { digest: String, data: Vec<u8> },
    Automation(AutomationRecord),
}

/// A row of the table `sessions`.
pub struct Listing {
    pub id: String,
    pub name: Option<String>,
    pub parent_id: Option<String>,
    pub cwd: String,
    pub is_closed: bool,
    pub is_busy: bool,
    pub summary: String,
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
        // This is read first, so that it is among the batches that are waited for.
        let to_sync = self.to_sync.load(Ordering::Relaxed);
        let queued = self.queued.load(Ordering::Relaxed);
        let mut progress = self.watch();
        let needs_sync = progress.borrow().synced_batches < to_sync;
        let sync = needs_sync.then(|| (self.writer.clone(), self.progress.clone()));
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
                progress.send_modify(|it| it.synced_batches = it.synced_batches.max(now.batches));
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

impl Record {
    /// About how many bytes it takes.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Event { json, .. } | Self::Aside { json, .. } => json.len(),
            Self::Blob { data, .. } => data.len(),
            Self::Automation(_) => 0,
        }
    }
}

impl Progress {
    pub(super) fn add(&mut self, batch: &Batch) {
        self.batches += 1;
        for record in &batch.records {
            if let Record::Event { seq, .. } = record {
                self.head = *seq;
            }
        }
    }

    pub(super) fn fail(&mut self, error: StoreError) {
        self.failure.get_or_insert(error);
    }
}
