//! Makes one model request for an agent, shows its progress, and counts its usage.

use std::time::Duration;

use cxagent_protocol::{
    AssistantDelta, Parked, ReasoningDelta, StepResumed, StepRetrying, StepWaiting, Usage,
};
use cxagent_provider::{Abandoned, Model, Progress, Reply, Request, Stop};
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::abort::TurnAbort;
use super::call_progress;
use super::context::AgentContext;
use super::deltas::DeltaBuffer;
use super::parked_parent::ParkedParent;
use super::spending::{self, Reservation};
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
    // The classifier is another model, with a task of its own.
    if purpose != Purpose::Review {
        request.effort = agent.settings().effort;
    }
    let own_cap = request.max_output_tokens;
    loop {
        let input_tokens = || expected_input(agent, &request, purpose);
        let reserving = spending::reserve(agent, model, input_tokens);
        let reservation =
            cancel.run_until_cancelled(reserving).await.ok_or(TurnAbort::Stopped)??;
        let affordable = reservation.as_ref().and_then(|held| held.max_output_tokens);
        request.max_output_tokens = own_cap.into_iter().chain(affordable).min();

        let exchange = Exchange { agent, model, request: &request, purpose };
        let Some(reply) = Box::pin(exchange.run(reservation.as_ref(), cancel)).await? else {
            continue;
        };
        let usage = reply
            .usage
            .unwrap_or_else(|| spending::priced(estimate_usage(&request, &reply), model));
        agent.add_usage(&model.config().name, usage, reply.usage.is_none())?;
        // Half a summary is of no use, and neither is a reply that ended in its reasoning.
        let is_empty = reply.text.trim().is_empty() && reply.calls.is_empty();
        let is_usable = purpose != Purpose::Compaction && !is_empty;
        if reply.stop == Stop::Length && !is_usable && reservation.is_some_and(|held| held.is_last)
        {
            return Err(TurnAbort::OverCost);
        }
        return Ok(reply);
    }
}

/// A request under one reservation, with all its attempts.
struct Exchange<'a> {
    agent: &'a AgentContext,
    model: &'a Model,
    request: &'a Request<'a>,
    purpose: Purpose,
}

/// What the provider reports besides the reply. However the request ends, dropping this counts its
/// last attempt.
struct Setbacks<'a> {
    exchange: &'a Exchange<'a>,
    receiver: mpsc::UnboundedReceiver<Progress>,
}

impl Drop for Setbacks<'_> {
    fn drop(&mut self) {
        while let Ok(progress) = self.receiver.try_recv() {
            if let Progress::Abandoned(attempt) = progress
                && let Err(abort) = self.exchange.count(attempt)
            {
                tracing::warn!("can't count a request: {}", abort.into_message());
            }
        }
    }
}

impl Exchange<'_> {
    /// Returns `None` if broken attempts have cost so much that the request needs a new reservation.
    async fn run(
        &self,
        reservation: Option<&Reservation<'_>>,
        cancel: &CancellationToken,
    ) -> Result<Option<Reply>, TurnAbort> {
        let deltas = DeltaBuffer::default();
        // The provider reports under its own locks, so whatever needs a session's is done apart.
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut setbacks = Setbacks { exchange: self, receiver };
        let on_progress = |progress: Progress| {
            if !matches!(progress, Progress::Text(_) | Progress::Reasoning(_) | Progress::Call(_)) {
                // The receiver outlives the request.
                _ = sender.send(progress.clone());
            }
            show_progress(&deltas, progress, self.purpose);
        };
        let caller = self.agent.caller();
        let completion = async {
            tokio::select! {
                biased;
                reply = Box::pin(self.model.complete(self.request, &caller, &on_progress)) => {
                    reply.map(Some).map_err(TurnAbort::from)
                }
                ended = self.follow(&mut setbacks.receiver, reservation) => {
                    ended?;
                    let reason = "the broken reply has left less of the cap on cost".into();
                    on_progress(Progress::Retrying { reason, delay: Duration::ZERO, time_left: None });
                    Ok(None)
                }
            }
        };
        let result = deltas.during(self.agent, cancel.run_until_cancelled(completion)).await?;
        result.ok_or(TurnAbort::Stopped)?
    }

    /// Acts on what happens between attempts, for as long as the reservation holds.
    async fn follow(
        &self,
        setbacks: &mut mpsc::UnboundedReceiver<Progress>,
        reservation: Option<&Reservation<'_>>,
    ) -> Result<(), TurnAbort> {
        let mut parent = ParkedParent::of(self.agent);
        while let Some(progress) = setbacks.recv().await {
            match progress {
                Progress::Abandoned(attempt) => {
                    self.count(attempt)?;
                    if let Some(reservation) = reservation
                        && !reservation.is_covered(self.agent).await?
                    {
                        break;
                    }
                }
                Progress::Retrying { reason, delay, time_left: time_left @ Some(_) } => {
                    let reason = format!("a sub-agent waits: {reason}");
                    parent.park(retrying(reason, delay, time_left))?;
                }
                _ => parent.release()?,
            }
        }
        Ok(())
    }

    /// Counts an attempt without a reply, if it costs money. What was not reported is estimated.
    fn count(&self, attempt: Abandoned) -> Result<(), TurnAbort> {
        let mut usage = attempt.usage.unwrap_or_else(|| {
            let input_tokens = expected_input(self.agent, self.request, self.purpose);
            spending::priced(Usage { input_tokens, ..Usage::default() }, self.model)
        });
        let output_tokens =
            tokens::of_bytes(attempt.output_bytes).saturating_sub(usage.output_tokens);
        usage += spending::priced(Usage { output_tokens, ..Usage::default() }, self.model);
        if usage.cost.is_some_and(|cost| cost > 0.0) {
            self.agent.add_usage(&self.model.config().name, usage, true)?;
        }
        Ok(())
    }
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
            deltas.push(retrying(reason, delay, time_left));
        }
        Progress::Abandoned(_) => {}
    }
}

fn retrying(reason: String, delay: Duration, time_left: Option<Duration>) -> StepRetrying {
    let parked = time_left.map(|time_left| Parked {
        reason: reason.clone(),
        retry_at: from_now(delay),
        give_up_at: from_now(time_left.max(delay)),
    });
    StepRetrying { reason, delay_ms: delay.as_millis() as u64, parked }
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
