//! Making a state from a stored log.

use std::fmt::Display;

use cxagent_protocol::{Event, Session, code};

use super::error::{Error, InvalidEntry, Result};
use super::handle::SessionHandle;
use super::private::PrivateEntry;
use super::state::State;
use crate::store::{Record, SessionRow, Store};

/// An entry of a stored log.
#[expect(clippy::large_enum_variant, reason = "most entries are dropped as soon as they are read")]
pub enum Logged {
    Event(Box<Event>),
    Private(PrivateEntry),
}

/// Replays a whole log.
pub fn fold(store: &Store, row: &SessionRow) -> Result<State> {
    let mut state = State::default();
    let visit = |record| read(record, |entry| apply(&mut state, entry));
    // Only a turn that a crash cut short needs its deltas.
    let replayed = store.replay(row.key, row.is_busy, None, visit)?;
    replayed.map_err(|cause| damaged(&row.id, format!("after event {}: {cause}", state.head)))?;
    if state.origin.id != row.id {
        return Err(damaged(&row.id, "the start of its log is missing"));
    }
    Ok(state)
}

/// The state that a session had just before an event that is committed.
pub fn fold_before(session: &SessionHandle, seq: u64) -> Result<State> {
    let mut state = State::default();
    visit_before(session, seq, |entry| apply(&mut state, entry))?;
    Ok(state)
}

/// Visits what is committed before an event, without deltas and live output.
pub fn visit_before(
    session: &SessionHandle,
    seq: u64,
    mut visit: impl FnMut(Logged) -> Result<(), InvalidEntry>,
) -> Result<()> {
    let store = &session.common.store;
    let key = session.log.key();
    let replayed = store.replay(key, false, Some(seq), |record| read(record, &mut visit))?;
    replayed.map_err(|cause| damaged(&session.id, cause))
}

fn read(
    record: Record,
    visit: impl FnOnce(Logged) -> Result<(), InvalidEntry>,
) -> anyhow::Result<()> {
    match record {
        Record::Event { json, .. } => visit(Logged::Event(serde_json::from_str(&json)?))?,
        Record::Private { json, .. } => visit(Logged::Private(serde_json::from_str(&json)?))?,
        Record::Blob { .. } | Record::Automation(_) => {}
    }
    Ok(())
}

pub(super) fn apply(state: &mut State, entry: Logged) -> Result<(), InvalidEntry> {
    match entry {
        Logged::Event(event) => state.apply(&event),
        Logged::Private(private) => state.apply_private(private),
    }
}

/// The session as it was when it last was idle.
pub fn summary(row: &SessionRow) -> Result<Session> {
    serde_json::from_str(&row.summary).map_err(|error| damaged(&row.id, error))
}

pub fn damaged(id: &str, cause: impl Display) -> Error {
    let fix = format!(
        "run `cxagent doctor --repair`, which saves what is whole, or remove it with `cxagent rm {id}`"
    );
    Error::new(code::STORAGE, format!("the session {id} is damaged ({cause}); {fix}"))
}
