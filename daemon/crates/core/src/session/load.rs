//! Making a state from a stored log.

use std::fmt::Display;

use cxagent_protocol::{Event, Session, code};

use super::error::{Error, Result};
use super::handle::SessionHandle;
use super::private::PrivateEntry;
use super::state::{Refusal, State};
use crate::store::{Record, SessionRow, Store};

/// An entry of a stored log.
pub enum Logged {
    Event(Box<Event>),
    Aside(PrivateEntry),
}

type Fault = Box<dyn std::error::Error>;

pub fn fold(store: &Store, stored: &SessionRow) -> Result<State> {
    let mut state = State::default();
    let visit = |record| read(record, |entry| apply(&mut state, entry));
    // Only a turn that a crash cut short needs its deltas.
    let replayed = store.replay(stored.key, stored.is_busy, None, visit)?;
    replayed
        .map_err(|cause| damaged(&stored.id, format!("after event {}: {cause}", state.head)))?;
    if state.origin.id != stored.id {
        return Err(damaged(&stored.id, "the start of its log is missing"));
    }
    Ok(state)
}

/// The state that a session had just before an event that is committed.
pub fn fold_before(session: &SessionHandle, seq: u64) -> Result<State> {
    let mut state = State::default();
    visit_before(session, seq, |entry| apply(&mut state, entry)).map(|()| state)
}

/// Visits what is committed before an event, without deltas and live output.
pub fn visit_before(
    session: &SessionHandle,
    seq: u64,
    mut visit: impl FnMut(Logged) -> Result<(), Refusal>,
) -> Result<()> {
    let store = &session.common.store;
    let key = session.log.key();
    let replayed = store.replay(key, false, Some(seq), |record| read(record, &mut visit))?;
    replayed.map_err(|cause| damaged(&session.id, cause))
}

fn read(record: Record, visit: impl FnOnce(Logged) -> Result<(), Refusal>) -> Result<(), Fault> {
    match record {
        Record::Event { json, .. } => visit(Logged::Event(serde_json::from_str(&json)?))?,
        Record::Aside { json, .. } => visit(Logged::Aside(serde_json::from_str(&json)?))?,
        Record::Blob { .. } | Record::Automation(_) => {}
    }
    Ok(())
}

pub(super) fn apply(state: &mut State, entry: Logged) -> Result<(), Refusal> {
    match entry {
        Logged::Event(event) => state.apply(&event),
        Logged::Aside(private) => state.apply_aside(private),
    }
}

/// The session as it was when it last was idle.
pub fn summary(stored: &SessionRow) -> Result<Session> {
    serde_json::from_str(&stored.summary).map_err(|error| damaged(&stored.id, error))
}

pub fn damaged(id: &str, cause: impl Display) -> Error {
    let fix = format!(
        "run `cxagent doctor --repair`, which saves what is whole, or remove it with `cxagent rm {id}`"
    );
    Error::new(code::STORAGE, format!("the session {id} is damaged ({cause}); {fix}"))
}
