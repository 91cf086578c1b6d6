//! Which automations a session has armed, and whether they are paused.
//!
//! Both are in the log, so a cancel or a close takes effect under the lock that a firing must take
//! to send its message. What changes with every firing is stored beside the log.

use cxagent_protocol::{Level, SessionUpdated};

use super::error::Result;
use super::transaction::Transaction;

const PAUSED: &str = "Automations are paused until the next prompt.";

impl Transaction<'_> {
    pub fn set_automations(&mut self, names: Vec<String>) -> Result<()> {
        if names == self.automations {
            return Ok(());
        }
        let mut change = SessionUpdated::default();
        if names.is_empty() && self.automations_paused {
            change.automations_paused = Some(false);
        }
        change.automations = Some(names);
        self.emit_in(None, change)?;
        Ok(())
    }

    pub fn pause_automations(&mut self) -> Result<()> {
        if self.automations.is_empty() || self.automations_paused {
            return Ok(());
        }
        let change = SessionUpdated { automations_paused: Some(true), ..Default::default() };
        self.emit_in(None, change)?;
        self.notice(Level::Info, PAUSED)
    }

    pub fn resume_automations(&mut self) -> Result<()> {
        if self.automations_paused {
            let change = SessionUpdated { automations_paused: Some(false), ..Default::default() };
            self.emit_in(None, change)?;
        }
        Ok(())
    }
}
