//! Finds out how sub-agents ended, which the result of their call says only in words for the model.

use std::collections::HashMap;

use cxagent_protocol::{Event, EventBody, GetSession, Outcome};

use crate::daemon::ReconnectingClient;

#[derive(Default)]
pub struct ChildOutcomes {
    /// The sub-agent of each running call, by the call's id.
    child_ids: HashMap<String, String>,
}

impl ChildOutcomes {
    /// Gives a sub-agent's id and outcome, if the event finishes the call that ran it.
    pub async fn observe(
        &mut self,
        client: &ReconnectingClient,
        event: &Event,
    ) -> Option<(String, Outcome)> {
        match &event.body {
            EventBody::ToolStarted(started) => {
                self.child_ids.insert(started.call_id.clone(), started.child_id.clone()?);
                None
            }
            EventBody::ToolFinished(finished) => {
                let session_id = self.child_ids.remove(&finished.call_id)?;
                // Without the outcome, the card shows the whole result.
                let child = client.call(GetSession { session_id }).await.ok()?;
                Some((child.id, child.last_outcome?))
            }
            _ => None,
        }
    }
}
