//! Sending the conversation to the model.

use std::collections::HashMap;
use std::sync::Arc;

use cxagent_protocol::{
    AssistantDelta, ErrorKind, ReasoningDelta, StepResumed, StepRetrying, StepWaiting, Usage,
};
use cxagent_provider::{Message, Model, Progress, Reply, Request};
use tokio_util::sync::CancellationToken;

use super::abort::TurnAbort;
use super::context::AgentContext;
use super::deltas::DeltaBuffer;
use super::turn::TurnLoop;
use crate::session::{Error, PrivateEntry, Result, tokens};

/// No server has a window so small that it would cut a conversation of fewer words.
const MIN_WORDS_TO_CUT: u64 = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Step,
    /// The summary that ends a capped turn.
    LastWords,
    /// The summary that replaces old messages. Clients don't see it arrive.
    Compaction,
    /// The classifier's opinion. Clients don't see it arrive either.
    Review,
}

impl TurnLoop {
    /// The model's next reply. The context is compacted first if it is full, and once more if the
    /// provider says that it is.
    pub(super) async fn request_step(&mut self) -> Result<Reply, TurnAbort> {
        let outcome = async {
            self.make_room().await?;
            match self.send(self.messages(), Purpose::Step).await {
                Err(overflow) if overflow.is(ErrorKind::Context) => {
                    self.shrink_after(overflow).await?;
                    self.send(self.messages(), Purpose::Step).await
                }
                outcome => outcome,
            }
        };
        let outcome = outcome.await;
        if outcome.as_ref().is_err_and(|abort| abort.is(ErrorKind::Context)) {
            self.retract_oversized_prompt()?;
        }
        outcome
    }

    /// The note is stored only with its reply, or it would forbid the next turn's tools.
    pub(super) async fn request_last_words(&mut self) -> Result<(), TurnAbort> {
        let note = include_str!("prompts/capped.md");
        let messages = self.fitted(self.messages(), self.summary_room(), note);
        let mut reply = self.send(messages, Purpose::LastWords).await?;
        if !reply.calls.is_empty() {
            // Some providers' reasoning holds the calls too, and would be refused without results.
            reply.calls.clear();
            reply.reasoning = None;
        }
        if self.is_call_as_text(&reply.text) {
            reply.text.clear();
        }
        if reply.text.trim().is_empty() {
            self.record(&reply)?;
            return Err(TurnAbort::failed(ErrorKind::Provider, "The model wrote none."));
        }
        self.agent.transaction()?.append_private(PrivateEntry::note(note))?;
        self.record(&reply)?;
        Ok(())
    }

    pub(super) fn messages(&self) -> Vec<Arc<Message>> {
        self.agent.session.state().conversation.messages.clone()
    }

    /// Makes one request under the frozen prefix.
    pub(super) async fn send(
        &self,
        messages: Vec<Arc<Message>>,
        purpose: Purpose,
    ) -> Result<Reply, TurnAbort> {
        let Self { agent, model, cancel, .. } = self;
        // Nothing is spent on a conversation that can't be stored.
        agent.session.committed().await?;
        let prefix = agent.session.state().conversation.prefix.clone();
        let prefix = prefix.ok_or_else(|| Error::internal("no prefix"))?;
        let request = Request {
            system: &prefix.system(),
            tools: &prefix.tools,
            messages: &messages,
            images: Some(&self.load_images(&messages)?),
            forbid_tools: purpose != Purpose::Step,
            ..Request::default()
        };
        let reply = complete(agent, model, request, purpose, cancel).await?;
        if let Some(usage) = reply.usage {
            self.warn_if_cut(&messages, usage.input_tokens)?;
        }
        Ok(reply)
    }

    /// Some servers drop a part of a conversation that is too long, and answer as if it were whole.
    /// Each word takes a token at least, so a lower count gives that away.
    fn warn_if_cut(&self, messages: &[Arc<Message>], counted: u64) -> Result<()> {
        let texts = || {
            messages.iter().map(|message| match &**message {
                Message::User { text, .. }
                | Message::Assistant { text, .. }
                | Message::Tool { output: text, .. } => text,
            })
        };
        // The usual count is near the estimate, which is much quicker to make than a word count.
        let estimate: u64 = texts().map(|text| tokens::of_text(text)).sum();
        if counted == 0 || counted >= estimate / 4 * 3 {
            return Ok(());
        }
        let words: u64 = texts().map(|text| text.split_whitespace().count() as u64).sum();
        if words <= counted.max(MIN_WORDS_TO_CUT) {
            return Ok(());
        }
        let name = &self.model.config().name;
        self.agent.transaction()?.warn_once(&format!(
            "Provider \"{name}\" counted fewer tokens than the conversation has words, so it has \
             probably dropped a part of it. Set providers.{name}.contextWindow to the server's real window."
        ))
    }

    fn load_images(&self, messages: &[Arc<Message>]) -> Result<HashMap<String, String>> {
        let images = messages.iter().flat_map(|message| match &**message {
            Message::User { images, .. } | Message::Tool { images, .. } => images.as_slice(),
            Message::Assistant { .. } => &[],
        });
        let load = |key: &String| {
            let base64 =
                String::from_utf8(self.agent.session.blob(key)?).map_err(Error::internal)?;
            Ok((key.clone(), base64))
        };
        images.map(|image| load(&image.key)).collect()
    }
}

/// Makes any request for an agent, shows its progress, and counts its usage.
pub(super) async fn complete(
    agent: &AgentContext,
    model: &Model,
    mut request: Request<'_>,
    purpose: Purpose,
    cancel: &CancellationToken,
) -> Result<Reply, TurnAbort> {
    request.dump_to = agent.config().dump_requests.then(|| {
        let head = agent.session.state().head;
        let now = jiff::Timestamp::now().as_microsecond();
        agent.log_dir().join(format!("request-{head}-{now}.json"))
    });
    let live = DeltaBuffer::default();
    let caller = agent.caller();
    let show = |progress| show(&live, progress, purpose);
    let completion = cancel.run_until_cancelled(model.complete(&request, &caller, &show));
    let reply = live.during(agent, completion).await?.ok_or(TurnAbort::Stopped)??;

    let estimate = || {
        let fixed = tokens::of_text(request.system) + tokens::of_tools(request.tools);
        let calls = reply.calls.iter().map(|call| tokens::of_text(&call.arguments));
        Usage {
            input_tokens: fixed + tokens::of_messages(request.messages),
            output_tokens: tokens::of_text(&reply.text) + calls.sum::<u64>(),
            cached_tokens: 0,
            cost: None,
        }
    };
    let usage = reply.usage.unwrap_or_else(estimate);
    agent.add_usage(&model.config().name, usage, reply.usage.is_none())?;
    Ok(reply)
}

fn show(live: &DeltaBuffer, progress: Progress, purpose: Purpose) {
    let is_unseen = matches!(purpose, Purpose::Compaction | Purpose::Review);
    match progress {
        Progress::Text(_) | Progress::Reasoning(_) if is_unseen => {}
        Progress::Text(text) => live.push(AssistantDelta { text }),
        Progress::Reasoning(text) => live.push(ReasoningDelta { text }),
        Progress::Waiting { position, holders } => live.push(StepWaiting { position, holders }),
        Progress::Resumed => live.push(StepResumed::default()),
        Progress::Retrying { reason, delay } => {
            live.push(StepRetrying { reason, delay_ms: delay.as_millis() as u64 });
        }
    }
}
