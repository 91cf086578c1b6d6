//! Making a state from a stored log.

use std::fmt::Display;

use cxagent_protocol::{Session, code};

use super::{Error, Result, State};
use crate::store::{Record, Store, Stored};

pub fn fold(store: &Store, stored: &Stored) -> Result<State> {
    let mut state = State::default();
    // Only a turn that a crash cut short needs its deltas.
    let replayed = store.replay(stored.key, stored.is_busy, |record| apply(&mut state, record))?;
    replayed
        .map_err(|cause| damaged(&stored.id, format!("after event {}: {cause}", state.head)))?;
    if state.origin.id != stored.id {
        return Err(damaged(&stored.id, "the start of its log is missing"));
    }
    Ok(state)
}

fn apply(state: &mut State, record: Record) -> Result<(), Box<dyn std::error::Error>> {
    match record {
        Record::Event { json, .. } => state.apply(&serde_json::from_str(&json)?)?,
        Record::Aside { json, .. } => state.apply_aside(serde_json::from_str(&json)?)?,
        Record::Blob { .. } => {}
    }
    Ok(())
}

/// The session as it was when it last was idle.
pub fn summary(stored: &Stored) -> Result<Session> {
    serde_json::from_str(&stored.summary).map_err(|error| damaged(&stored.id, error))
}

pub fn damaged(id: &str, cause: impl Display) -> Error {
    let fix =
        format!("restore cxagent.db from a backup, or remove the session with `cxagent rm {id}`");
    Error::new(code::STORAGE, format!("the session {id} is damaged ({cause}); {fix}"))
}
