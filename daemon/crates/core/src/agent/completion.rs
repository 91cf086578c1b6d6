//! Makes one model request for an agent, shows its progress, and counts its usage.

use std::time::Duration;

use cxagent_protocol::{
    AssistantDelta, Parked, ReasoningDelta, StepResumed, StepRetrying, StepWaiting, Usage,
};
use cxagent_provider::{Model, Progress, Reply, Request, Stop};
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::abort::TurnAbort;
use super::call_progress;
use super::context::AgentContext;
use super::deltas::DeltaBuffer;
use super::spending;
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
    /// The answer to a question beside the conversation. Only its usage reaches the log.
    Aside,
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
        let now = Timestamp::now().as_microsecond();
        request.dump_to = Some(agent.log_dir().join(format!("request-{head}-{now}.json")));
    }
    let reserving = spending::reserve(agent, model, || expected_input(agent, &request, purpose));
    let reservation = cancel.run_until_cancelled(reserving).await.ok_or(TurnAbort::Stopped)??;
    if let Some(reservation) = &reservation {
        let caps = [request.max_output_tokens, reservation.max_output_tokens];
        request.max_output_tokens = caps.into_iter().flatten().min();
    }

    // The classifier is another model, with a task of its own.
    if purpose != Purpose::Review {
        request.effort = agent.settings().effort;
    }
    let deltas = DeltaBuffer::default();
    let caller = agent.caller();
    let on_progress = |progress| show_progress(&deltas, progress, purpose);
    let completion = cancel.run_until_cancelled(model.complete(&request, &caller, &on_progress));
    let Some(result) = deltas.during(agent, completion).await? else {
        return Err(TurnAbort::Stopped);
    };
    let reply = result?;

    let usage =
        reply.usage.unwrap_or_else(|| spending::priced(estimate_usage(&request, &reply), model));
    agent.add_usage(&model.config().name, usage, reply.usage.is_none())?;
    // Half a summary is of no use, and neither is a reply that ended in its reasoning.
    let is_usable =
        purpose != Purpose::Compaction && !(reply.text.trim().is_empty() && reply.calls.is_empty());
    if reply.stop == Stop::Length && !is_usable && reservation.is_some_and(|held| held.is_last) {
        return Err(TurnAbort::OverCost);
    }
    Ok(reply)
}

fn show_progress(deltas: &DeltaBuffer, progress: Progress, purpose: Purpose) {
    let is_hidden = matches!(purpose, Purpose::Compaction | Purpose::Review);
    match progress {
        _ if purpose == Purpose::Aside => {}
        Progress::Text(_) | Progress::Reasoning(_) | Progress::Call(_) if is_hidden => {}
        Progress::Call(draft) => deltas.push(call_progress::describe(&draft)),
        Progress::Text(text) => deltas.push(AssistantDelta { text }),
        Progress::Reasoning(text) => deltas.push(ReasoningDelta { text }),
        Progress::Waiting { position, holders } => deltas.push(StepWaiting { position, holders }),
        Progress::Resumed => deltas.push(StepResumed::default()),
        Progress::Retrying { reason, delay, time_left } => {
            let parked = time_left.map(|time_left| Parked {
                reason: reason.clone(),
                retry_at: from_now(delay),
                give_up_at: from_now(time_left.max(delay)),
            });
            deltas.push(StepRetrying { reason, delay_ms: delay.as_millis() as u64, parked });
        }
    }
}

fn from_now(time: Duration) -> Timestamp {
    Timestamp::now().checked_add(time).unwrap_or(Timestamp::MAX)
}

/// The size of a request. For a whole conversation, the provider's last count may show more.
fn expected_input(agent: &AgentContext, request: &Request, purpose: Purpose) -> u64 {
    let estimate = estimate_input(request);
    match purpose {
        Purpose::Step | Purpose::FinalSummary | Purpose::Aside => {
            estimate.max(agent.session.state().conversation.tokens)
        }
        Purpose::Compaction | Purpose::Review => estimate,
    }
}

fn estimate_input(request: &Request) -> u64 {
    let prefix = tokens::of_text(request.system) + tokens::of_tools(request.tools);
    prefix + tokens::of_messages(request.messages)
}

fn estimate_usage(request: &Request, reply: &Reply) -> Usage {
    let calls: u64 = reply.calls.iter().map(|call| tokens::of_text(&call.arguments)).sum();
    Usage {
        input_tokens: estimate_input(request),
        output_tokens: tokens::of_text(&reply.text) + calls,
        ..Usage::default()
    }
}
