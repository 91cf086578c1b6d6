//! The commands about the model and what it is sent.

use cxagent_protocol::*;
use serde_json::json;

use super::{Invocation, columns, say};
use crate::agent::Halt;
use crate::service::{Error, Result};
use crate::session::tokens;

pub async fn model(invocation: Invocation) -> Result<CommandOutput> {
    let Invocation { service, session, argument } = &invocation;
    if !argument.is_empty() {
        let settings = build!(Settings { provider: Some(argument.clone()) });
        let session = service
            .configure(build!(ConfigureSession { session_id: invocation.session_id(), settings }))
            .await?;
        return say(format!(
            "This session now uses {}.",
            session.settings.provider.unwrap_or_default()
        ));
    }
    let snapshot = service.host.config();
    let ConfigReport { providers, default_provider, .. } = snapshot.report();
    let current = session.state().settings.provider.clone().or(default_provider);
    if providers.is_empty() {
        return say(snapshot.provider(None).err().unwrap_or_default());
    }
    let rows = providers.iter().map(|ProviderInfo { name, kind, model, .. }| {
        let mark = if current.as_ref() == Some(name) { '*' } else { ' ' };
        [format!("{mark} {name}"), kind.clone(), model.clone()]
    });
    super::report(columns(rows), &json!({ "current": current, "providers": providers }))
}

pub async fn clear(Invocation { session, .. }: Invocation) -> Result<CommandOutput> {
    {
        let mut edit = session.edit()?;
        if edit.turns.running.is_some() {
            return Err(Error::new(
                code::TURN_RUNNING,
                "the context can't be cleared during a turn; wait for it, or cancel it",
            ));
        }
        edit.emit(build!(ContextReset { reason: ResetReason::Cleared }))?;
        let context = Some(build!(ContextUse { window: edit.context.window }));
        let todos = (!edit.todos.is_empty()).then(Vec::new);
        edit.emit(build!(SessionUpdated { context, todos }))?;
    }
    session.committed().await?;
    say("The model's context is empty. The transcript stays.")
}

pub async fn compress(Invocation { service, session, .. }: Invocation) -> Result<CommandOutput> {
    let turn_id = Some(service.compress(&session).await?.turn_id);
    Ok(build!(CommandOutput { text: "Summarising the context.".into(), turn_id }))
}

pub async fn report(invocation: Invocation) -> Result<CommandOutput> {
    let Invocation { service, session, .. } = &invocation;
    let frozen = session.state().conversation.prefix.clone();
    let (sections, tools) = match frozen {
        Some(prefix) => (prefix.sections.clone(), prefix.tools.clone()),
        None => match service.equip(&invocation.scope()).await {
            Ok(equipment) => (equipment.sections.clone(), equipment.specs()),
            Err(Halt::Failed(error)) => return Err(Error::config(error.message)),
            Err(Halt::Stopped) => return say("Stopped."),
        },
    };
    let state = session.state();
    let mut sources: Vec<_> = sections
        .iter()
        .map(|section| (section.name.clone(), tokens::of_text(&section.text)))
        .collect();
    sources.push((format!("tools ({})", tools.len()), tokens::of_tools(&tools)));
    let messages = &state.conversation.messages;
    sources.push((format!("messages ({})", messages.len()), tokens::of_messages(messages)));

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
    super::report(text, &json!({ "used": used, "window": window, "sources": sources }))
}
