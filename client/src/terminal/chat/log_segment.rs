//! Reads a session's log backwards, in parts that can be shown by themselves.

use std::collections::HashMap;

use cxagent_protocol::client::Error;
use cxagent_protocol::{Event, EventBody, ReadEvents};

use super::details::Children;
use crate::daemon::ReconnectingClient;
use crate::terminal::view::ChildWork;
use crate::whole_output;

const PAGE_EVENTS: u32 = 150;
/// For the search of where a long reply or a long-running command began.
const SEARCH_EVENTS: u32 = 2000;

#[derive(Default)]
pub struct LogSegment {
    pub events: Vec<Event>,
    /// The `seq` of the session's newest event when these were read.
    pub head: u64,
    /// The `seq` of the first event, unless the log starts with it.
    pub unread_before: Option<u64>,
    /// What the sub-agents did, by the ids of their calls. Only a whole segment has it.
    pub child_work: HashMap<String, ChildWork>,
}

impl LogSegment {
    /// The same as [`LogSegment::read`], with no tool output cut, and with the sub-agents' work.
    pub async fn read_whole(
        client: &ReconnectingClient,
        session_id: &str,
        before: u64,
    ) -> Result<Self, Error> {
        let mut segment = Self::read(client, session_id, before).await?;
        let mut children = Children::default();
        for event in &mut segment.events {
            segment.child_work.extend(children.observe(client, event).await);
            whole_output::restore(event, session_id, async |read| {
                client.call_with_retry(read).await
            })
            .await?;
        }
        Ok(segment)
    }

    /// The last events before `before`, from a point where no call is under way.
    pub async fn read(
        client: &ReconnectingClient,
        session_id: &str,
        before: u64,
    ) -> Result<Self, Error> {
        let page = |before, limit| {
            let session_id = session_id.into();
            let before = Some(before);
            let limit = Some(limit);
            client.call_with_retry(ReadEvents {
                session_id,
                before,
                limit,
                skip_deltas: Some(true),
                after: None,
            })
        };
        let newest = page(before, PAGE_EVENTS).await?;
        let mut events = newest.events;
        let head = newest.head;
        while let Some(oldest) = events.first().map(|event| event.seq).filter(|seq| *seq > 1) {
            if let Some(start) = start(&events) {
                events.drain(..start);
                return Ok(Self {
                    unread_before: Some(events[0].seq),
                    events,
                    head,
                    ..Self::default()
                });
            }
            let earlier = page(oldest, SEARCH_EVENTS).await?.events;
            if earlier.is_empty() {
                break;
            }
            let skipped = earlier.iter().rposition(is_boundary).unwrap_or(0);
            events.splice(..0, earlier.into_iter().skip(skipped));
        }
        Ok(Self { events, head, ..Self::default() })
    }
}

/// The start of a turn is the best place, unless that leaves out most of the events.
fn start(events: &[Event]) -> Option<usize> {
    let is_turn = |event: &Event| matches!(event.body, EventBody::TurnStarted(_));
    let turn = events.iter().position(is_turn).filter(|start| *start <= events.len() / 2);
    turn.or_else(|| events.iter().position(is_boundary))
}

fn is_boundary(event: &Event) -> bool {
    matches!(event.body, EventBody::TurnStarted(_) | EventBody::AssistantMessage(_))
}
