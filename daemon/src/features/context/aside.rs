//! The slash command `/btw`.

use cxagent_core::agent::{AgentContext, TurnAbort, answer_aside};
use cxagent_core::session::{Error, Result, TurnRequest};
use cxagent_protocol::CommandOutput;

use crate::invocation::{Invocation, say};

/// The question joins a request that may be nearly as large as the window.
const MAX_QUESTION_CHARS: usize = 8000;

pub async fn btw(invocation: Invocation) -> Result<CommandOutput> {
    let question = &invocation.argument;
    if question.is_empty() {
        return Err(Error::invalid("the question is missing; write /btw QUESTION"));
    }
    if question.chars().count() > MAX_QUESTION_CHARS {
        let message = format!("/btw takes {MAX_QUESTION_CHARS} characters; send more as a prompt");
        return Err(Error::invalid(message));
    }
    let agent = with_model_of_turn(&invocation);
    let answer = tokio::select! {
        answer = answer_aside(&agent, question) => answer,
        () = invocation.cancelled() => Err(TurnAbort::Stopped),
    };
    match answer {
        Ok(text) if text.is_empty() => say("The model gave no answer without its tools."),
        Ok(text) => say(text),
        Err(TurnAbort::Stopped) => say("Cancelled."),
        Err(abort) => Err(Error::config(abort.into_message())),
    }
}

/// The running turn's model is the one that has the conversation in its cache.
fn with_model_of_turn(invocation: &Invocation) -> AgentContext {
    let Invocation { daemon, session, turn, .. } = invocation;
    let mut overrides = turn.overrides.clone().unwrap_or_default();
    if let Some(running) = &session.state().turns.running
        && overrides.provider.is_none()
    {
        overrides.provider.clone_from(&running.request.overrides.provider);
        overrides.effort = overrides.effort.or(running.request.overrides.effort);
    }
    let mut agent = AgentContext::outside_turn(daemon.core.clone(), session.clone());
    agent.request = TurnRequest { overrides, ..TurnRequest::default() }.into();
    agent
}
