//! The asks of a session: those that wait, and how the others ended.

use std::collections::HashMap;

use cxagent_protocol::{Ask, AskClosed};

use crate::session::error::InvalidEntry;

#[derive(Default)]
pub struct Asks {
    /// The asks that wait for an answer, oldest first.
    pub open: Vec<OpenAsk>,
    /// How each of the other asks ended, by id.
    pub closed: HashMap<String, AskClosed>,
}

pub struct OpenAsk {
    pub ask: Ask,
    pub turn_id: Option<String>,
}

impl Asks {
    pub fn find(&self, id: &str) -> Option<&OpenAsk> {
        self.open.iter().find(|open| open.ask.ask_id == id)
    }

    pub(super) fn close(&mut self, closed: &AskClosed) -> Result<(), InvalidEntry> {
        if self.find(&closed.ask_id).is_none() {
            return Err(InvalidEntry("no such ask is open"));
        }
        self.open.retain(|open| open.ask.ask_id != closed.ask_id);
        self.closed.insert(closed.ask_id.clone(), closed.clone());
        Ok(())
    }
}
