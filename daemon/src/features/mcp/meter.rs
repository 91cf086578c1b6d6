//! Tells when a server floods, which would keep the daemon busy for ever.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

const MAX_BYTES: usize = 64 << 20;
const MAX_LINES: usize = 100_000;

/// Counts what a server has written since the last request. An event over HTTP is a line.
#[derive(Clone, Default)]
pub struct Meter {
    /// Bytes and lines.
    written: Arc<Mutex<(usize, usize)>>,
    flooded: CancellationToken,
}

impl Meter {
    pub fn count(&self, more_bytes: usize, more_lines: usize) {
        let (bytes, lines) = &mut *self.written.lock();
        *bytes = *bytes + more_bytes;
        *lines = *lines + more_lines;
        if *bytes > MAX_BYTES || *lines > MAX_LINES {
            self.flooded.cancel();
        }
    }

    /// What it wrote so far was no flood, since it is being put to use.
    pub fn note_request(&self) {
        *self.written.lock() = (0, 0);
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
