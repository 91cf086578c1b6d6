//! Passes streamed text on without a timer. All that has already arrived is merged into one commit,
//! so a slow stream is passed on at once, and a flood costs few rows.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use cxagent_protocol::EventBody;
use parking_lot::Mutex;

use super::context::AgentContext;
use crate::session::{Result, Transaction};

/// A merged event grows no further past this size.
const MAX_MERGED_BYTES: usize = 32 * 1024;
/// A flood has ended when nothing has come for this long.
const FLOOD_PAUSE: Duration = Duration::from_micros(50);
/// A flood that goes on is committed this often.
const FLOOD_INTERVAL: Duration = Duration::from_millis(2);

/// The streamed events that wait to be appended to the log.
#[derive(Default)]
pub struct DeltaBuffer(Mutex<Pending>);

#[derive(Default)]
struct Pending {
    events: Vec<EventBody>,
    /// Whether something was pushed since this was last cleared.
    has_grown: bool,
    /// The task that waits for the first event.
    waker: Option<Waker>,
}

impl DeltaBuffer {
    pub fn push(&self, body: impl Into<EventBody>) {
        let body = body.into();
        let mut pending = self.0.lock();
        let is_merged = pending.events.last_mut().is_some_and(|last| merge(last, &body));
        if !is_merged {
            pending.events.push(body);
        }
        pending.has_grown = true;
        if let Some(waker) = pending.waker.take() {
            waker.wake();
        }
    }

    /// Appends what is pushed while `work` runs. All of it is appended when this returns.
    pub async fn during<T>(
        &self,
        agent: &AgentContext,
        work: impl Future<Output = T>,
    ) -> Result<T> {
        let mut work = pin!(work);
        // The buffer is looked at after each poll of the work. So what the work pushes need not wake
        // this task, which would also wake another thread.
        let work = poll_fn(|context| {
            self.0.lock().waker = None;
            work.as_mut().poll(context)
        });
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome,
            Err(error) = self.flush_continually(agent) => return Err(error),
        };
        self.append(agent)?;
        Ok(outcome)
    }

    async fn flush_continually(&self, agent: &AgentContext) -> Result<Infallible> {
        loop {
            self.first_event().await;
            self.gather().await;
            self.append(agent)?.commit_now();
            agent.session.committed().await?;
        }
    }

    async fn first_event(&self) {
        poll_fn(|context| {
            let mut pending = self.0.lock();
            if pending.events.is_empty() {
                pending.waker = Some(context.waker().clone());
                return Poll::Pending;
            }
            pending.has_grown = false;
            Poll::Ready(())
        })
        .await;
    }

    /// Lets the work go on for as long as it has more at once. What came in one packet may reach
    /// it in several pieces, from another task.
    async fn gather(&self) {
        let began = Instant::now();
        let mut ends = began;
        loop {
            tokio::task::yield_now().await;
            let now = Instant::now();
            if std::mem::take(&mut self.0.lock().has_grown) {
                ends = (now + FLOOD_PAUSE).min(began + FLOOD_INTERVAL);
            }
            if now >= ends {
                return;
            }
        }
    }

    fn append<'a>(&self, agent: &'a AgentContext) -> Result<Transaction<'a>> {
        let events = std::mem::take(&mut self.0.lock().events);
        let mut transaction = agent.transaction()?;
        for body in events {
            transaction.emit(body)?;
        }
        Ok(transaction)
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
