//! `/model` and `/effort`.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{CommandOutput, ConfigureSession, Effort, ModelInfo, Session, Settings};
use cxagent_provider::ReasoningSetting;
use serde_json::json;

use super::methods::list_in;
use crate::features::sessions;
use crate::invocation::{Invocation, columns, report, say};

/// A gateway may offer hundreds.
const MODELS_SHOWN_OF_EACH: usize = 6;

pub async fn model(invocation: Invocation) -> Result<CommandOutput> {
    let name = invocation.argument.clone();
    if name.is_empty() {
        return list_models(&invocation, None).await;
    }
    if let Some(instance) = name.strip_suffix('/')
        && !instance.contains('/')
    {
        return list_models(&invocation, Some(instance)).await;
    }
    let settings = Settings { provider: Some(name), ..Default::default() };
    let session = configure(&invocation, settings).await?;
    say(format!("This session now uses {}.", session.settings.provider.unwrap_or_default()))
}

async fn list_models(invocation: &Invocation, instance: Option<&str>) -> Result<CommandOutput> {
    let agent = invocation.agent();
    let listed = list_in(&invocation.daemon, instance, &agent.env).await?;
    let current = agent.settings().provider.or(listed.default);
    let is_current = |model: &ModelInfo| current.as_ref() == Some(&model.name);
    let mut rows = Vec::new();
    let mut notes = Vec::new();
    for models in listed.models.chunk_by(|one, next| one.provider == next.provider) {
        let limit = if instance.is_some() { models.len() } else { MODELS_SHOWN_OF_EACH };
        for (position, model) in models.iter().enumerate() {
            if position < limit || is_current(model) {
                rows.push(row(model, is_current(model)));
            }
        }
        if models.len() > limit {
            notes.push(format!("`/model {}/` lists all {}.", models[0].provider, models.len()));
        }
    }
    if let Some(name) = &current
        && !listed.models.iter().any(is_current)
    {
        notes.push(format!("This session uses {name}."));
    }
    let text = [vec![columns(rows)], notes, listed.warnings].concat().join("\n");
    let providers = agent.snapshot.report().providers;
    let data = json!({ "current": current, "providers": providers, "models": listed.models });
    report(text.trim_start_matches('\n'), &data)
}

fn row(model: &ModelInfo, is_current: bool) -> [String; 4] {
    let mark = if is_current { '*' } else { ' ' };
    let own_model = if model.name == model.provider { model.model.as_str() } else { "" };
    let window = model.window.map(|tokens| format!("{tokens} tokens"));
    let prices = model.pricing.as_ref().map(|prices| {
        format!("{} in, {} out ({} a million)", prices.input, prices.output, prices.currency)
    });
    let name = format!("{mark} {}", model.name);
    [name, own_model.into(), window.unwrap_or_default(), prices.unwrap_or_default()]
}

pub async fn effort(invocation: Invocation) -> Result<CommandOutput> {
    if !invocation.argument.is_empty() {
        let effort = invocation.argument.to_lowercase().parse::<Effort>().map_err(|_| {
            Error::invalid("use /effort none, minimal, low, medium, high, xhigh, max or default")
        })?;
        configure(&invocation, Settings { effort: Some(effort), ..Default::default() }).await?;
    }
    let agent = invocation.agent();
    let settings = agent.settings();
    let effort = settings.effort.unwrap_or_default();
    let mut text = format!("The effort is {effort}.");
    // The setting holds even if the model can't be used yet. The next turn says why not.
    if let Ok(config) = agent.snapshot.provider(settings.provider.as_deref())
        && let Ok((sent, choices)) =
            agent.core.providers.reasoning_at(config, Some(effort), &agent.env).await
    {
        text += &explain(sent, &choices);
    }
    report(text, &json!({ "effort": effort }))
}

fn explain(sent: Option<ReasoningSetting>, choices: &[Effort]) -> String {
    let outcome = match sent {
        None => "No setting for reasoning is sent to the model".into(),
        Some(ReasoningSetting::Off) => "The model is asked not to reason".into(),
        Some(ReasoningSetting::On) => "The model reasons as much as it likes".into(),
        Some(ReasoningSetting::Effort(effort)) => format!("The model gets the effort {effort}"),
        Some(ReasoningSetting::Budget(tokens)) => {
            format!("The model may reason for {tokens} tokens")
        }
    };
    let choices: Vec<_> = choices.iter().map(Effort::to_string).collect();
    if choices.is_empty() {
        return format!(" {outcome}. It has no efforts to choose from.");
    }
    format!(" {outcome}. It takes {}.", choices.join(", "))
}

async fn configure(invocation: &Invocation, settings: Settings) -> Result<Session> {
    let request =
        ConfigureSession { session_id: invocation.session_id(), settings, ..Default::default() };
    sessions::configure(invocation.daemon.clone(), request).await
}
