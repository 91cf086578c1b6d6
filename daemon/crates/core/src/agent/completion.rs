//! Makes one model request for an agent, shows its progress, and counts its usage.

use cxagent_protocol::{
    AssistantDelta, ReasoningDelta, StepResumed, StepRetrying, StepWaiting, Usage,
};
use cxagent_provider::{Model, Progress, Reply, Request};
use tokio_util::sync::CancellationToken;

use super::abort::TurnAbort;
use super::context::AgentContext;
use super::deltas::DeltaBuffer;
use crate::session::tokens;

/// What a request is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Step,
    /// The summary that ends a capped turn.
    FinalSummary,
    /// The summary that replaces old messages. Clients don't see it arrive.
    Compaction,
    /// The classifier's opinion. Clients don't see it arrive either.
    Review,
}

#[tracing::instrument(
    name = "request",
    level = "error",
    skip_all,
    fields(provider = %model.config().name, purpose = ?purpose)
)]
pub async fn complete(
    agent: &AgentContext,
    model: &Model,
    mut request: Request<'_>,
    purpose: Purpose,
    cancel: &CancellationToken,
) -> Result<Reply, TurnAbort> {
    if agent.config().dump_requests {
        let head = agent.session.state().head;
        let now = jiff::Timestamp::now().as_microsecond();
        request.dump_to = Some(agent.log_dir().join(format!("request-{head}-{now}.json")));
    }
    let deltas = DeltaBuffer::default();
    let caller = agent.caller();
    let on_progress = |progress| show_progress(&deltas, progress, purpose);
    let completion = cancel.run_until_cancelled(model.complete(&request, &caller, &on_progress));
    let Some(result) = deltas.during(agent, completion).await? else {
        return Err(TurnAbort::Stopped);
    };
    let reply = result?;

    let usage = reply.usage.unwrap_or_else(|| estimate_usage(&request, &reply));
    agent.add_usage(&model.config().name, usage, reply.usage.is_none())?;
    Ok(reply)
}

fn show_progress(deltas: &DeltaBuffer, progress: Progress, purpose: Purpose) {
    let is_hidden = matches!(purpose, Purpose::Compaction | Purpose::Review);
    match progress {
        Progress::Text(_) | Progress::Reasoning(_) if is_hidden => {}
        Progress::Text(text) => deltas.push(AssistantDelta { text }),
        Progress::Reasoning(text) => deltas.push(ReasoningDelta { text }),
        Progress::Waiting { position, holders } => deltas.push(StepWaiting { position, holders }),
        Progress::Resumed => deltas.push(StepResumed::default()),
        Progress::Retrying { reason, delay } => {
            deltas.push(StepRetrying { reason, delay_ms: delay.as_millis() as u64 });
        }
    }
}

fn estimate_usage(request: &Request, reply: &Reply) -> Usage {
    let prefix = tokens::of_text(request.system) + tokens::of_tools(request.tools);
    let calls: u64 = reply.calls.iter().map(|call| tokens::of_text(&call.arguments)).sum();
    Usage {
        input_tokens: prefix + tokens::of_messages(request.messages),
        output_tokens: tokens::of_text(&reply.text) + calls,
        cached_tokens: 0,
        cost: None,
    }
}
