//! What a sub-agent did for one call, as its own log tells it.

use std::collections::HashMap;

use cxagent_protocol::{Event, EventBody, Outcome};

#[derive(Clone, Default)]
pub struct ChildWork {
    pub outcome: Option<Outcome>,
    /// The summary and the diff of each of its edits.
    pub edits: Vec<(String, String)>,
    /// The summaries of the calls that have not finished, by their ids.
    summaries: HashMap<String, String>,
}

impl ChildWork {
    pub fn observe(&mut self, event: Event) {
        match event.body {
            EventBody::ToolStarted(call) => {
                self.summaries.insert(call.call_id, call.summary);
            }
            EventBody::ToolFinished(result) => {
                self.edits.extend(self.summaries.remove(&result.call_id).zip(result.diff));
            }
            EventBody::TurnEnded(ended) => self.outcome = Some(ended.outcome),
            _ => {}
        }
    }
}
