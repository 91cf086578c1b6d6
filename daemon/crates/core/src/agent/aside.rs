//! Answers a question beside the conversation, which stays as it is.

use cxagent_protocol::ErrorKind;
use cxagent_provider::Request;

use super::abort::TurnAbort;
use super::completion::{Purpose, complete};
use super::context::AgentContext;
use super::images::load_images;
use super::window;

const STILL_RUNNING: &str = "[This call has no result yet.]";

/// The request starts as the turn's own do, with the same tools, so that the server's cache fits.
/// It may run during a turn, and only its usage is stored.
pub async fn answer_aside(agent: &AgentContext, question: &str) -> Result<String, TurnAbort> {
    let model = agent.model().await?;
    let (prefix, fixed_tokens, messages) = {
        let state = agent.session.state();
        let conversation = &state.conversation;
        (
            conversation.prefix.clone(),
            conversation.fixed_tokens(),
            conversation.snapshot(STILL_RUNNING),
        )
    };
    let Some(prefix) = prefix.filter(|_| !messages.is_empty()) else {
        let message = "there is no conversation to ask about yet; send the question as a prompt";
        return Err(TurnAbort::failed(ErrorKind::Config, message));
    };
    let note = format!(include_str!("prompts/aside.md"), question = question);
    let max_tokens = window::summary_request_limit(model.window()).saturating_sub(fixed_tokens);
    let messages = window::fit_with_note(messages, &note, max_tokens);
    // Images are read from the store.
    agent.session.committed().await?;
    let images = load_images(&agent.session, &messages)?;
    let system = prefix.system();

    // Forbidding calls would cost Claude its cache, so that is done only once it has made one.
    let mut forbid_tools = !model.profile().is_claude;
    loop {
        let request = Request {
            system: &system,
            tools: &prefix.tools,
            messages: &messages,
            images: Some(&images),
            forbid_tools,
            ..Request::default()
        };
        let reply = complete(agent, &model, request, Purpose::Aside, &agent.cancel).await?;
        if forbid_tools || reply.calls.is_empty() {
            agent.session.committed().await?;
            return Ok(reply.text.trim().into());
        }
        forbid_tools = true;
    }
}
