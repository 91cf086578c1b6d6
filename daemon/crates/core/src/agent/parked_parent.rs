//! Shows a parent as parked while one of the sub-agents that it waits for is.

use cxagent_protocol::{StepResumed, StepRetrying};

use super::context::AgentContext;
use crate::session::Result;

/// One sub-agent's part in its parent's status. Dropping it releases the parent.
pub struct ParkedParent<'a> {
    parent: Option<&'a AgentContext>,
    is_parked: bool,
}

impl<'a> ParkedParent<'a> {
    /// A workflow's agents have no such parent, since no turn waits for them.
    pub fn of(agent: &'a AgentContext) -> Self {
        let parent = agent.parent.as_deref().filter(|parent| parent.run_id().is_none());
        Self { parent, is_parked: false }
    }

    pub fn park(&mut self, retrying: StepRetrying) -> Result<()> {
        let Some(parent) = self.parent else { return Ok(()) };
        let mut transaction = parent.transaction()?;
        if !transaction.turns.is_running(&parent.request.turn_id) {
            return Ok(());
        }
        if !std::mem::replace(&mut self.is_parked, true) {
            *parent.parked_children.lock() += 1;
        }
        transaction.emit(retrying)?;
        Ok(())
    }

    pub fn release(&mut self) -> Result<()> {
        let Some(parent) = self.parent.filter(|_| self.is_parked) else { return Ok(()) };
        self.is_parked = false;
        let mut transaction = parent.transaction()?;
        let mut parked_children = parent.parked_children.lock();
        *parked_children -= 1;
        if *parked_children == 0 && transaction.turns.is_running(&parent.request.turn_id) {
            transaction.emit(StepResumed::default())?;
        }
        Ok(())
    }
}

impl Drop for ParkedParent<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.release() {
            tracing::warn!("can't show that a sub-agent waits no more: {}", error.message);
        }
    }
}
