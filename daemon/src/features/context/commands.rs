//! `/clear`, `/compress` and `/context`.

use cxagent_core::agent::TurnAbort;
use cxagent_core::session::{Error, Result, Section, State, tokens};
use cxagent_protocol::{
    CommandOutput, ContextReset, ContextUse, ResetReason, SessionUpdated, code,
};
use cxagent_provider::ToolSpec;
use serde_json::json;

use crate::features::sessions;
use crate::features::skills::SKILL_LIST;
use crate::invocation::{Invocation, columns, report, say};

/// The focus joins a request that is nearly as large as the window.
const MAX_FOCUS_CHARS: usize = 2000;

pub async fn clear(invocation: Invocation) -> Result<CommandOutput> {
    let session = invocation.session;
    {
        let mut transaction = session.transaction()?;
        if transaction.turns.running.is_some() {
            return Err(Error::new(
                code::TURN_RUNNING,
                "the context can't be cleared during a turn; wait for it, or cancel it",
            ));
        }
        transaction.emit(ContextReset { reason: ResetReason::Cleared, summary: None })?;
        transaction.report_skills()?;
        let context = Some(ContextUse { window: transaction.context.window, used: 0 });
        let todos = if transaction.todos.is_empty() { None } else { Some(Vec::new()) };
        transaction.emit(SessionUpdated { context, todos, ..Default::default() })?;
    }
    session.committed().await?;
    say("The model's context is empty. The transcript stays.")
}

pub async fn compress(invocation: Invocation) -> Result<CommandOutput> {
    let Invocation { daemon, session, argument, .. } = invocation;
    if argument.chars().count() > MAX_FOCUS_CHARS {
        return Err(Error::invalid(format!("a focus has at most {MAX_FOCUS_CHARS} characters")));
    }
    let focus = if argument.is_empty() { None } else { Some(argument) };
    let prompted = sessions::compress(&daemon, &session, focus).await?;
    let turn_id = Some(prompted.turn_id);
    Ok(CommandOutput { text: "Summarising the context.".into(), turn_id, data: None })
}

pub async fn context(invocation: Invocation) -> Result<CommandOutput> {
    let Invocation { daemon, session, .. } = &invocation;
    let frozen = session.state().conversation.prefix.clone();
    let (sections, tools) = match frozen {
        Some(prefix) => (prefix.sections.clone(), prefix.tools.clone()),
        None => match daemon.build_toolset(&invocation.agent()).await {
            Ok(toolset) => (toolset.sections.clone(), toolset.specs()),
            Err(TurnAbort::Stopped) => return say("Stopped."),
            Err(abort) => return Err(Error::config(abort.into_message())),
        },
    };
    let state = session.state();
    let sources = sources(&state, &sections, &tools);
    let estimate = sources.iter().map(|(_, tokens)| tokens).sum();
    let used =
        if state.conversation.prefix.is_some() { state.conversation.tokens } else { estimate };
    let window = state.context.window;
    let share = match window {
        Some(window) => {
            format!("{}% of the window of {window}", used.saturating_mul(100) / window.max(1))
        }
        None => "in a window of unknown size".into(),
    };
    let rows = columns(sources.iter().map(|(name, tokens)| [format!("{tokens:>8}"), name.clone()]));
    let text = format!(
        "The next request takes about {used} tokens, {share}. Estimates by source:\n{rows}"
    );
    let sources: Vec<_> =
        sources.iter().map(|(name, tokens)| json!({ "name": name, "tokens": tokens })).collect();
    report(text, &json!({ "used": used, "window": window, "sources": sources }))
}

/// Estimates the tokens of each part of the next request, in the order in which they are sent.
fn sources(state: &State, sections: &[Section], tools: &[ToolSpec]) -> Vec<(String, u64)> {
    let mut sources: Vec<(String, u64)> = Vec::new();
    let mut add = |name: &str, tokens| match sources.iter_mut().find(|(known, _)| known == name) {
        Some((_, sum)) => *sum += tokens,
        None => sources.push((name.into(), tokens)),
    };
    for Section { name, text } in sections {
        let source = if name.starts_with(SKILL_LIST) { SKILL_LIST } else { name };
        add(source, tokens::of_text(text));
    }
    add(&format!("tools ({})", tools.len()), tokens::of_tools(tools));
    let messages = &state.conversation.messages;
    let mut other_messages = tokens::of_messages(messages);
    for (load, result) in state.skill_results() {
        add(&format!("skill {}", load.address), tokens::of_message(result));
        other_messages = other_messages.saturating_sub(tokens::of_message(result));
    }
    add(&format!("messages ({})", messages.len()), other_messages);
    sources
}
