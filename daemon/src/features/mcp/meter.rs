//! Tells when a server floods, which would keep the daemon busy for ever.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

const MAX_BYTES: usize = 64 << 20;
const MAX_LINES: usize = 100_000;

/// Counts what a server has written since the last request. An event over HTTP is a line.
#[derive(Clone, Default)]
pub struct Meter {
    written: Arc<Mutex<Written>>,
    flooded: CancellationToken,
}

#[derive(Default)]
struct Written {
    bytes: usize,
    lines: usize,
}

impl Meter {
    pub fn count(&self, bytes: usize, lines: usize) {
        let mut written = self.written.lock();
        written.bytes += bytes;
        written.lines += lines;
        if written.bytes > MAX_BYTES || written.lines > MAX_LINES {
            self.flooded.cancel();
        }
    }

    /// Starts the count again, since a server that is being used is expected to write.
    pub fn reset(&self) {
        *self.written.lock() = Written::default();
    }

    /// Waits for a flood, and describes it.
    pub async fn flooded(&self) -> String {
        self.flooded.cancelled().await;
        let mebibytes = MAX_BYTES >> 20;
        format!(
            "it flooded its output, with over {mebibytes} MiB or {MAX_LINES} lines at a stretch"
        )
    }
}
