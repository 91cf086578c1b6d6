//! Counts the files and lines that a session has changed, so that a listing needs to read no diff.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cxagent_protocol::{ChangeCount, SessionUpdated};
use tokio::task::spawn_blocking;

use super::error::{Error, Result};
use super::file_change::Version;
use super::handle::SessionHandle;
use crate::lines::Diff;

/// The end of a turn waits for the count. Past this time, further files count without their lines.
const TIME_LIMIT: Duration = Duration::from_secs(1);

impl SessionHandle {
    pub fn has_uncounted_changes(&self) -> bool {
        let state = self.state();
        state.work.counted != state.checkpoints.record.all().len()
    }

    /// Tells clients the size of the session's net change. A failure only leaves the old count.
    pub async fn report_change_count(self: &Arc<Self>) {
        let report = async {
            // The contents are read from the database.
            self.committed().await?;
            let session = self.clone();
            let count = spawn_blocking(move || session.count_changes());
            let changes = Some(count.await.map_err(Error::internal)??);
            self.transaction()?.emit(SessionUpdated { changes, ..Default::default() })
        };
        if let Err(error) = report.await {
            tracing::warn!("can't count the changes of the session {}: {error}", self.id);
        }
    }

    fn count_changes(&self) -> Result<ChangeCount> {
        let deadline = Instant::now() + TIME_LIMIT;
        let changes = self.state().all_changes().changes;
        let mut net: HashMap<&Path, (&Version, &Version)> = HashMap::new();
        for change in changes.iter().map(|recorded| &recorded.change) {
            net.entry(&change.path).or_insert((&change.before, &change.after)).1 = &change.after;
        }
        let mut count = ChangeCount::default();
        for (before, after) in net.into_values() {
            if !(before.is_file() || after.is_file()) || before.is_like(after) {
                continue;
            }
            count.files += 1;
            if Instant::now() < deadline
                && let (Some(old), Some(new)) = (self.text_of(before)?, self.text_of(after)?)
            {
                let diff = Diff::until(deadline, &old, &new, 0);
                count.lines_added += diff.lines_added();
                count.lines_removed += diff.lines_removed();
            }
        }
        Ok(count)
    }

    /// There is no text for a binary file, or for one of which no copy was kept.
    fn text_of(&self, version: &Version) -> Result<Option<String>> {
        Ok(match version {
            Version::Absent | Version::Folder { .. } => Some(String::new()),
            Version::Link { target } => Some(target.display().to_string()),
            Version::File { digest, .. } if self.has_blob(digest)? => {
                String::from_utf8(self.blob(digest)?).ok().filter(|text| !text.contains('\0'))
            }
            Version::File { .. } | Version::Unkept { .. } => None,
        })
    }
}
