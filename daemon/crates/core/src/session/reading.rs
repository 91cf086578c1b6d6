//! Reading a log by cursor. Replay and live events take one path, so nothing can fall between them.

use std::collections::btree_map::Entry;
use std::ops::RangeInclusive;
use std::sync::Arc;

use cxagent_protocol::{Event, EventBody, EventPage, Outcome, ReadEvents, Session, code};
use serde_json::value::RawValue;

use super::client::Client;
use super::error::{Error, Result};
use super::handle::SessionHandle;
use super::load::damaged;
use super::registry::Registry;
use crate::store::{Key, Page, Recent, Store};

/// A subscriber reads this much at a time, so a stalled one keeps no more in memory.
const SUBSCRIBER_PAGE_BYTES: usize = 128 * 1024;
const MAX_PAGE_BYTES: usize = 4 * 1024 * 1024;
const DEFAULT_PAGE_EVENTS: u32 = 1000;
const MAX_PAGE_EVENTS: u32 = 10_000;

/// One subscriber's place in a log. It counts as a client of the session.
pub struct Subscriber {
    session: Arc<SessionHandle>,
    client_id: String,
    /// The `seq` of the last event that the subscriber got.
    seen: u64,
    recent: Recent,
}

impl Subscriber {
    pub fn new(session: Arc<SessionHandle>, client: Arc<Client>, after: u64) -> Self {
        let client_id = client.id.clone();
        session.subscribers.lock().entry(client_id.clone()).or_insert((client, 0)).1 += 1;
        session.announce();
        Self { recent: session.log.recent(), session, client_id, seen: after }
    }

    /// Waits for the next committed events, and gives them as they are stored.
    pub async fn next(&mut self) -> Result<Vec<Box<RawValue>>> {
        let SessionHandle { id, log, common, .. } = &*self.session;
        let mut progress = log.watch();
        let moved =
            progress.wait_for(|progress| progress.head > self.seen || progress.failure.is_some());
        let head = moved.await.map_err(Error::internal)?.head;
        let mut events = self.recent.after(self.seen);
        if events.is_empty() {
            events =
                common.store.events(log.key(), &forward(self.seen.saturating_add(1)..=head))?;
        }
        let Some((last, _)) = events.last() else {
            self.session.check()?;
            return Err(damaged(id, "events are missing"));
        };
        self.seen = *last;
        unparsed(id, events)
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        if let Entry::Occupied(mut entry) =
            self.session.subscribers.lock().entry(self.client_id.clone())
        {
            let (_, subscriptions) = entry.get_mut();
            *subscriptions -= 1;
            if *subscriptions == 0 {
                entry.remove();
            }
        }
        self.session.touch();
        self.session.announce();
    }
}

impl SessionHandle {
    /// The `turn.ended` of a turn that this session knows, once there is one.
    pub async fn ended(&self, turn_id: &str) -> Result<Event> {
        let seq = self.until(|state| Some(state.turns.past.get(turn_id)?.ended_seq)).await?;
        let stored = self.common.store.events(self.log.key(), &forward(seq..=seq))?;
        let Some((_, json)) = stored.first() else {
            self.check()?;
            return Err(damaged(&self.id, "an event is missing"));
        };
        serde_json::from_str(json).map_err(|error| damaged(&self.id, error))
    }
}

impl Registry {
    /// How an idle session's last turn ended, by the end of its log. The rows that version 0.1
    /// stored don't say.
    pub fn read_last_outcome(&self, session: &Session) -> Result<Option<Outcome>> {
        let key = self.row(&session.id)?.key;
        let mut page = Page {
            is_backward: true,
            live_from: u64::MAX,
            max_events: 4,
            ..forward(1..=session.head)
        };
        loop {
            let events = self.store().events(key, &page)?;
            let Some(&(oldest, _)) = events.first() else { return Ok(None) };
            for (_, json) in events.iter().rev() {
                let event: Event =
                    serde_json::from_str(json).map_err(|error| damaged(&session.id, error))?;
                if let EventBody::TurnEnded(ended) = event.body {
                    return Ok(Some(ended.outcome));
                }
            }
            page.seqs = 1..=oldest.saturating_sub(1);
        }
    }

    /// A page of a log. An idle session is not loaded for it.
    pub async fn events(&self, request: &ReadEvents) -> Result<EventPage<Box<RawValue>>> {
        let id = self.resolve(&request.session_id)?;
        let end = match self.end_in_memory(&id).await {
            Ok(Some(end)) => end,
            // What is on the disk can be read also while nothing more can be stored.
            Ok(None) | Err(Error { code: code::STORAGE, .. }) => {
                let key = self.row(&id)?.key;
                LogEnd { key, head: self.describe_stored(&id)?.head, live_from: None }
            }
            Err(error) => return Err(error),
        };
        let events = read_page(self.store(), request, &end)?;
        Ok(EventPage { events: unparsed(&id, events)?, head: end.head })
    }

    /// The committed end of a session's log, if the session is in memory.
    async fn end_in_memory(&self, id: &str) -> Result<Option<LogEnd>> {
        let Some(session) = self.if_active(id)? else { return Ok(None) };
        let key = session.log.key();
        let end = session
            .until(|state| Some(LogEnd { key, head: state.head, live_from: state.live_from }))
            .await?;
        Ok(Some(end))
    }

    /// The page of events after `after`, without deltas, of a session that is being deleted.
    pub fn events_for_deletion(&self, id: &str, after: u64) -> Result<Vec<Box<RawValue>>> {
        let request = ReadEvents {
            after: Some(after),
            skip_deltas: Some(true),
            session_id: String::new(),
            before: None,
            limit: None,
        };
        let end = LogEnd { key: self.row(id)?.key, head: i64::MAX as u64, live_from: None };
        unparsed(id, read_page(self.store(), &request, &end)?)
    }
}

/// How far a log may be read.
struct LogEnd {
    key: Key,
    head: u64,
    /// The first delta that nothing has replaced yet. Even a read that skips deltas gets it.
    live_from: Option<u64>,
}

fn read_page(store: &Store, request: &ReadEvents, end: &LogEnd) -> Result<Vec<(u64, String)>> {
    let LogEnd { key, head, live_from } = *end;
    let first = request.after.unwrap_or(0).saturating_add(1);
    let last = request.before.map_or(head, |before| before.saturating_sub(1).min(head));
    let page = Page {
        seqs: first..=last,
        is_backward: request.after.is_none() && request.before.is_some(),
        live_from: if request.skip_deltas == Some(true) {
            live_from.unwrap_or(u64::MAX)
        } else {
            0
        },
        max_events: request.limit.unwrap_or(DEFAULT_PAGE_EVENTS).min(MAX_PAGE_EVENTS) as usize,
        max_bytes: MAX_PAGE_BYTES,
    };
    Ok(store.events(key, &page)?)
}

fn forward(seqs: RangeInclusive<u64>) -> Page {
    Page {
        seqs,
        is_backward: false,
        live_from: 0,
        max_events: usize::MAX,
        max_bytes: SUBSCRIBER_PAGE_BYTES,
    }
}

fn unparsed(id: &str, events: Vec<(u64, String)>) -> Result<Vec<Box<RawValue>>> {
    let raw = |(_, json)| RawValue::from_string(json).map_err(|error| damaged(id, error));
    events.into_iter().map(raw).collect()
}
