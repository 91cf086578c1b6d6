//! Passes streamed text on without a timer. One commit is in flight at a time, and what arrives
//! meanwhile is merged into the next: a slow stream is passed on at once, and a flood costs few rows.

use std::convert::Infallible;

use cxagent_protocol::EventBody;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::context::AgentContext;
use crate::session::Result;

/// A merged event grows no further past this size.
const MAX_MERGED_BYTES: usize = 32 * 1024;

/// The streamed events that wait to be appended to the log.
#[derive(Default)]
pub struct DeltaBuffer {
    pending: Mutex<Vec<EventBody>>,
    arrived: Notify,
}

impl DeltaBuffer {
    pub fn push(&self, body: impl Into<EventBody>) {
        let body = body.into();
        let mut pending = self.pending.lock();
        let is_merged = pending.last_mut().is_some_and(|last| merge(last, &body));
        if !is_merged {
            pending.push(body);
        }
        self.arrived.notify_one();
    }

    /// Appends what is pushed while `work` runs. All of it is appended when this returns.
    pub async fn during<T>(
        &self,
        agent: &AgentContext,
        work: impl Future<Output = T>,
    ) -> Result<T> {
        let outcome = tokio::select! {
            outcome = work => outcome,
            Err(error) = self.flush_continually(agent) => return Err(error),
        };
        self.flush(agent)?;
        Ok(outcome)
    }

    async fn flush_continually(&self, agent: &AgentContext) -> Result<Infallible> {
        loop {
            self.arrived.notified().await;
            self.flush(agent)?;
            agent.session.committed().await?;
        }
    }

    fn flush(&self, agent: &AgentContext) -> Result<()> {
        let pending = std::mem::take(&mut *self.pending.lock());
        let mut transaction = agent.transaction()?;
        for body in pending {
            transaction.emit(body)?;
        }
        Ok(())
    }
}

/// Adds the text of `next` to `last` if they are of one kind and there is room, and says whether it did.
fn merge(last: &mut EventBody, next: &EventBody) -> bool {
    use EventBody::{AssistantDelta, ReasoningDelta, ToolOutput};
    let (text, more) = match (last, next) {
        (AssistantDelta(last), AssistantDelta(next)) => (&mut last.text, &next.text),
        (ReasoningDelta(last), ReasoningDelta(next)) => (&mut last.text, &next.text),
        (ToolOutput(last), ToolOutput(next)) => (&mut last.text, &next.text),
        _ => return false,
    };
    if text.len() >= MAX_MERGED_BYTES {
        return false;
    }
    text.push_str(more);
    true
}
