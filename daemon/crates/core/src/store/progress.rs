//! How much of a session's log is committed, and how those who wait for it learn of that.

use std::sync::Arc;

use tokio::sync::broadcast::error::TryRecvError;
use tokio::sync::{broadcast, watch};
use tokio_util::sync::CancellationToken;

use super::error::StoreError;
use super::records::{Batch, Record};

/// A reader that is further behind than this many batches reads from the database.
const RECENT_BATCHES: usize = 16;
/// So does the reader of a batch whose events are larger than this.
const MAX_RECENT_BYTES: usize = 16 * 1024;

/// The `seq` and the JSON of each event of a batch.
type Events = Arc<[(u64, String)]>;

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

/// Tells what became of a log's batches.
pub struct Reporter {
    pub progress: watch::Sender<Progress>,
    /// This fires with the failure, so that a task that waits only for that sleeps through commits.
    pub failed: CancellationToken,
    recent: broadcast::Sender<Events>,
}

impl Reporter {
    pub fn new(head: u64) -> Self {
        Self {
            progress: watch::Sender::new(Progress { head, ..Progress::default() }),
            failed: CancellationToken::new(),
            recent: broadcast::Sender::new(RECENT_BATCHES),
        }
    }

    /// Reports a batch as committed.
    pub fn add(&self, batch: Batch) {
        let mut events = Vec::new();
        for record in batch.records {
            if let Record::Event { seq, json, .. } = record {
                events.push((seq, json));
            }
        }
        let head = events.last().map(|(seq, _)| *seq);
        let bytes: usize = events.iter().map(|(_, json)| json.len()).sum();
        if (1..=MAX_RECENT_BYTES).contains(&bytes) {
            // This fails if the log has no reader.
            _ = self.recent.send(events.into());
        }
        self.progress.send_modify(|progress| {
            progress.batches += 1;
            progress.head = head.unwrap_or(progress.head);
        });
    }

    pub fn fail(&self, error: StoreError) {
        self.progress.send_modify(|progress| _ = progress.failure.get_or_insert(error));
        self.failed.cancel();
    }

    pub fn has_failed(&self) -> bool {
        self.progress.borrow().failure.is_some()
    }

    pub fn recent(&self) -> Recent {
        Recent(self.recent.subscribe())
    }
}

/// The events that were committed last, for one reader. A committed event never changes, so they
/// are what the database would give. Each is freed once every reader has had it.
pub struct Recent(broadcast::Receiver<Events>);

impl Recent {
    /// Takes the events that follow `seq` without a gap, which may be none.
    pub fn after(&mut self, seq: u64) -> Vec<(u64, String)> {
        let mut following = Vec::new();
        loop {
            let events = match self.0.try_recv() {
                Ok(events) => events,
                Err(TryRecvError::Lagged(_)) => continue,
                Err(TryRecvError::Empty | TryRecvError::Closed) => return following,
            };
            for event in events.iter() {
                if event.0 == seq + following.len() as u64 + 1 {
                    following.push(event.clone());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recent_events_end_at_a_gap() {
        let large = MAX_RECENT_BYTES + 1;
        for (sizes, seen, expected) in [
            (&[1, 1, 1][..], 0, &[1, 2, 3][..]),
            (&[1, 1, 1], 2, &[3]),
            (&[1, large, 1], 0, &[1]),
            (&[1, large, 1], 2, &[3]),
            (&[1; RECENT_BATCHES + 1], 0, &[]),
            (&[1; RECENT_BATCHES + 1], 15, &[16, 17]),
        ] {
            let reporter = Reporter::new(0);
            let mut recent = reporter.recent();
            for (seq, size) in (1..).zip(sizes) {
                let event = Record::Event { seq, is_transient: true, json: "x".repeat(*size) };
                reporter.add(Batch { records: vec![event], ..Batch::default() });
            }
            let seqs: Vec<_> = recent.after(seen).into_iter().map(|(seq, _)| seq).collect();
            assert_eq!(seqs, expected, "{sizes:?} after {seen}");
        }
    }
}
