//! How much of a session's log is committed.

use super::error::StoreError;
use super::records::{Batch, Record};

#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// How many batches are committed.
    pub(super) batches: u64,
    /// How many of them are known to be on the disk.
    pub(super) synced_batches: u64,
    /// The `seq` of the newest event.
    pub head: u64,
    /// After a failure nothing more is written, since that would leave a gap.
    pub failure: Option<StoreError>,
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
