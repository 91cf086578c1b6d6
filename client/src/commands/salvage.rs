//! Reads a session that can't be followed, because it is damaged or the disk is full.

use anyhow::Result;
use cxagent_protocol::client::Error;
use cxagent_protocol::{Event, ReadEvents, Session, code};
use serde_json::value::{RawValue, to_raw_value};

use crate::daemon::DaemonClient;

const MAX_PAGE_EVENTS: u32 = 1000;

/// Visits every event after `after` that can be read, and returns how many those are. Pages shrink
/// around the damage, to lose no more than that.
pub async fn read(
    client: &DaemonClient,
    session: &Session,
    mut after: u64,
    mut visit: impl FnMut(&Event, &RawValue) -> Result<()>,
) -> Result<u64> {
    let mut visited = 0;
    let mut limit = MAX_PAGE_EVENTS;
    while after < session.head {
        let session_id = session.id.clone();
        let request = ReadEvents {
            session_id,
            after: Some(after),
            limit: Some(limit),
            before: None,
            skip_deltas: None,
        };
        let events = match client.call(request).await {
            Ok(page) => page.events,
            Err(error) if !is_damage(&error) => return Err(error.into()),
            Err(_) if limit == 1 => {
                after += 1;
                continue;
            }
            Err(_) => {
                limit /= 2;
                continue;
            }
        };
        for event in &events {
            visit(event, &to_raw_value(event)?)?;
        }
        visited += events.len() as u64;
        after = events.last().map_or(session.head, |last| last.seq.max(after + 1));
        limit = MAX_PAGE_EVENTS.min(limit * 2);
    }
    Ok(visited)
}

pub fn is_damage(error: &Error) -> bool {
    error.code() == Some(code::STORAGE) || matches!(error, Error::Malformed(_))
}
