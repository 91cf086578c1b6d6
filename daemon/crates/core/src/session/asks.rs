//! The asks of a session: those that wait, and how the others ended.

use std::collections::HashMap;

use cxagent_protocol::{Ask, AskClosed};

use super::state::Refusal;

#[derive(Default)]
pub struct Asks {
    /// Oldest first.
    pub open: Vec<OpenAsk>,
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

    pub(super) fn close(&mut self, closed: &AskClosed) -> Result<(), Refusal> {
        self.find(&closed.ask_id).ok_or("no such ask is open")?;
        self.open.retain(|open| open.ask.ask_id != closed.ask_id);
        self.closed.insert(closed.ask_id.clone(), closed.clone());
        Ok(())
    }
}
