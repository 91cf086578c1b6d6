//! Passes streamed text on without a timer. One commit is in flight at a time, and what arrives
//! meanwhile is merged into the next: a slow stream is passed on at once, and a flood costs few rows.

use cxagent_protocol::EventBody;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::context::AgentContext;
use crate::session::Result;

/// A merged event grows no further past this size.
const MAX_MERGED: usize = 32 * 1024;

#[derive(Default)]
pub struct DeltaBuffer {
    pending: Mutex<Vec<EventBody>>,
    arrived: Notify,
}

impl DeltaBuffer {
    pub fn push(&self, body: impl Into<EventBody>) {
        use EventBody::{AssistantDelta, ReasoningDelta, ToolOutput};
        let mut pending = self.pending.lock();
        let body = body.into();
        let neighbours = match (pending.last_mut(), &body) {
            (Some(AssistantDelta(last)), AssistantDelta(next)) => {
                Some((&mut last.text, &next.text))
            }
            (Some(ReasoningDelta(last)), ReasoningDelta(next)) => {
                Some((&mut last.text, &next.text))
            }
            (Some(ToolOutput(last)), ToolOutput(next)) => Some((&mut last.text, &next.text)),
            _ => None,
        };
        match neighbours {
            Some((text, more)) if text.len() < MAX_MERGED => text.push_str(more),
            _ => pending.push(body),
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
            Err(error) = self.pump(agent) => return Err(error),
        };
        self.flush(agent).map(|()| outcome)
    }

    async fn pump(&self, agent: &AgentContext) -> Result<std::convert::Infallible> {
        loop {
            self.arrived.notified().await;
            self.flush(agent)?;
            agent.session.committed().await?;
        }
    }

    fn flush(&self, agent: &AgentContext) -> Result<()> {
        let pending = std::mem::take(&mut *self.pending.lock());
        let mut transaction = agent.transaction()?;
        for body in pending.into_iter() {
            transaction.emit(body)?;
        }
        Ok(())
    }
}
