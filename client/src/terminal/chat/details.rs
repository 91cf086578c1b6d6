//! Reads what a card or a turn's last row shows, and the session's own events don't tell.
//! If a read fails, that row only lacks the detail.

use std::collections::HashMap;

use cxagent_protocol::{Event, EventBody, GetChanges, ReadEvents};
use jiff::Timestamp;

use crate::daemon::ReconnectingClient;
use crate::terminal::view::ChildWork;

/// The lines of more files are not counted, since later events wait for that.
const MAX_COUNTED_FILES: usize = 50;

#[derive(Default)]
pub struct Children {
    /// The sub-agent of each running call, and when the call started, by the call's id.
    running: HashMap<String, (String, Timestamp)>,
}

impl Children {
    /// Gives a call's id and what its sub-agent did, if the event finishes such a call.
    pub async fn observe(
        &mut self,
        client: &ReconnectingClient,
        event: &Event,
    ) -> Option<(String, ChildWork)> {
        match &event.body {
            EventBody::ToolStarted(started) => {
                let child = (started.child_id.clone()?, event.time);
                self.running.insert(started.call_id.clone(), child);
                None
            }
            EventBody::ToolFinished(finished) => {
                let (child_id, start) = self.running.remove(&finished.call_id)?;
                let work = read_work(client, &child_id, start, event.time).await?;
                Some((finished.call_id.clone(), work))
            }
            _ => None,
        }
    }
}

/// A sub-agent that was followed up has the work of several calls in its log, so the time decides.
async fn read_work(
    client: &ReconnectingClient,
    child_id: &str,
    start: Timestamp,
    end: Timestamp,
) -> Option<ChildWork> {
    let mut work = ChildWork::default();
    let mut after = 0;
    loop {
        let request = ReadEvents {
            session_id: child_id.into(),
            after: Some(after),
            skip_deltas: Some(true),
            ..ReadEvents::default()
        };
        let page = client.call(request).await.ok()?;
        after = page.events.last().map_or(page.head, |event| event.seq);
        for event in page.events.into_iter().filter(|event| (start..=end).contains(&event.time)) {
            work.observe(event);
        }
        if after >= page.head {
            return Some(work);
        }
    }
}

/// The lines that a turn added and removed in all, if the event ends one that changed files.
pub async fn changed_lines(
    client: &ReconnectingClient,
    session_id: &str,
    event: &Event,
) -> Option<(u64, u64)> {
    let EventBody::TurnEnded(ended) = &event.body else { return None };
    if !(1..=MAX_COUNTED_FILES).contains(&ended.changed_files.len()) {
        return None;
    }
    let turn_id = event.turn_id.clone();
    let request = GetChanges { session_id: session_id.into(), turn_id, ..GetChanges::default() };
    let changes = client.call(request).await.ok().filter(|page| page.next_offset.is_none())?;
    let added = changes.files.iter().map(|file| file.lines_added).sum();
    Some((added, changes.files.iter().map(|file| file.lines_removed).sum()))
}
