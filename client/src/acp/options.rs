//! A session's settings as ACP's config options, and its edit mode or plan mode also as an ACP mode.

use std::time::Duration;

use agent_client_protocol::v1::schema::{
    self as acp, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOption,
};
use cxagent_protocol::{
    ConfigReport, Delegation, EditMode, Effort, ListModels, ModelInfo, Session, Settings, Work,
};

use super::editor::invalid;
use crate::daemon::ReconnectingClient;
use crate::render::lifted_guards;

/// A server that is down must not keep a thread from opening.
const MAX_LISTING_TIME: Duration = Duration::from_secs(5);

const MODE: &str = "mode";
const MODEL: &str = "model";
const EFFORT: &str = "effort";
const DELEGATION: &str = "delegation";
const WORK: &str = "work";

const EDIT_MODES: [(EditMode, &str, &str); 4] = [
    (EditMode::AlwaysAsk, "Always ask", "Asks before every edit"),
    (EditMode::AcceptEdits, "Accept edits", "Edits a trusted folder without asking"),
    (EditMode::Auto, "Auto", "A classifier decides on most commands too"),
    (EditMode::Contained, "Contained", "Does all that stays in the project and can be undone"),
];

const DELEGATIONS: [(Delegation, &str, &str); 2] = [
    (Delegation::FanOut, "Fan out", "May start sub-agents"),
    (Delegation::Single, "Single", "Works alone"),
];

const WORKS: [(Work, &str, &str); 2] = [
    (Work::Build, "Build", "Changes what the edit mode allows"),
    (Work::Plan, "Plan", "Only reads, until you approve its plan"),
];

const EFFORTS: [(Effort, &str, &str); 8] = [
    (Effort::Default, "Default", "What the config or the model chooses"),
    (Effort::None, "None", "No reasoning, or the least that the model allows"),
    (Effort::Minimal, "Minimal", "Hardly any reasoning"),
    (Effort::Low, "Low", "Quick and cheap"),
    (Effort::Medium, "Medium", "For everyday work"),
    (Effort::High, "High", "For hard problems"),
    (Effort::Xhigh, "Extra high", "For long and hard work"),
    (Effort::Max, "Max", "The most that the model allows"),
];

/// Without this list, the editor still offers the model of each instance in the config.
pub async fn list_models(client: &ReconnectingClient) -> Vec<ModelInfo> {
    let listing = client.call(ListModels { provider: None, env: client.environment.clone() });
    match tokio::time::timeout(MAX_LISTING_TIME, listing).await {
        Ok(Ok(listed)) => listed.models,
        Ok(Err(_)) | Err(_) => Vec::new(),
    }
}

pub fn describe(
    session: &Session,
    config: &ConfigReport,
    models: &[ModelInfo],
) -> Vec<SessionConfigOption> {
    let settings = &session.settings;
    let mode = select(MODE, "Mode", settings.edits.unwrap_or_default(), &edit_modes(session));
    let delegation = settings.delegation.unwrap_or_default();
    let mut options = vec![mode.category(SessionConfigOptionCategory::Mode)];
    let provider = settings.provider.as_deref().or(config.default_provider.as_deref());
    if let Some(provider) = provider {
        options.push(model(provider, config, models));
    }
    options.push(select(DELEGATION, "Sub-agents", delegation, &DELEGATIONS));
    options.push(select(WORK, "Work", settings.work.unwrap_or_default(), &WORKS));
    let info = models.iter().find(|info| Some(info.name.as_str()) == provider);
    options.push(effort(settings.effort.unwrap_or_default(), info));
    options
}

/// Offers the efforts that make a difference to the model, or all if that is not known.
fn effort(current: Effort, model: Option<&ModelInfo>) -> SessionConfigOption {
    let mut choices = EFFORTS.to_vec();
    if let Some(known) = model.and_then(|model| model.efforts.as_ref()) {
        choices.retain(|(effort, ..)| {
            [Effort::Default, current].contains(effort) || known.contains(&effort.to_string())
        });
    }
    select(EFFORT, "Effort", current, &choices).category(SessionConfigOptionCategory::ThoughtLevel)
}

/// An editor shows only the mode's name, so that also tells which guards are lifted.
fn edit_modes(session: &Session) -> [(EditMode, String, &'static str); EDIT_MODES.len()] {
    let lifted = lifted_guards(&session.settings, session.overrides.as_ref()).join(", ");
    EDIT_MODES.map(|(mode, name, description)| {
        let name = if lifted.is_empty() { name.into() } else { format!("{name} ({lifted})") };
        (mode, name, description)
    })
}

/// An editor without config options has only these, so plan mode is one of them.
pub fn modes(session: &Session) -> acp::SessionModeState {
    let settings = &session.settings;
    let mut modes = Vec::new();
    for (mode, name, description) in edit_modes(session) {
        modes.push(acp::SessionMode::new(mode.to_string(), name).description(description));
    }
    let [_, (plan, name, description)] = WORKS;
    modes.push(acp::SessionMode::new(plan.to_string(), name).description(description));
    let current = match settings.work {
        Some(Work::Plan) => plan.to_string(),
        _ => settings.edits.unwrap_or_default().to_string(),
    };
    acp::SessionModeState::new(current, modes)
}

pub fn parse_mode(id: &str) -> Result<Settings, acp::Error> {
    if id == Work::Plan.to_string() {
        return Ok(Settings { work: Some(Work::Plan), ..Default::default() });
    }
    Ok(Settings { work: Some(Work::Build), ..parse(MODE, &id.into())? })
}

pub fn parse(id: &str, value: &acp::SessionConfigOptionValue) -> Result<Settings, acp::Error> {
    let acp::SessionConfigOptionValue::ValueId { value } = value else {
        return Err(invalid(format!("{id} takes the id of one of its choices")));
    };
    let unknown = |error| invalid(format!("can't set {id}: {error}"));
    Ok(match id {
        MODE => Settings { edits: Some(value.0.parse().map_err(unknown)?), ..Default::default() },
        MODEL => Settings { provider: Some(value.to_string()), ..Default::default() },
        DELEGATION => {
            Settings { delegation: Some(value.0.parse().map_err(unknown)?), ..Default::default() }
        }
        EFFORT => {
            Settings { effort: Some(value.0.parse().map_err(unknown)?), ..Default::default() }
        }
        WORK => Settings { work: Some(value.0.parse().map_err(unknown)?), ..Default::default() },
        _ => Err(invalid(format!(
            "there is no option {id}; use {MODE}, {MODEL}, {EFFORT}, {DELEGATION} or {WORK}"
        )))?,
    })
}

fn select<Word: ToString>(
    id: &'static str,
    name: &str,
    current: Word,
    choices: &[(Word, impl AsRef<str>, &str)],
) -> SessionConfigOption {
    let choices = choices.iter().map(|(word, name, description)| {
        SessionConfigSelectOption::new(word.to_string(), name.as_ref()).description(*description)
    });
    SessionConfigOption::select(id, name, current.to_string(), choices.collect::<Vec<_>>())
}

fn model(current: &str, config: &ConfigReport, models: &[ModelInfo]) -> SessionConfigOption {
    let mut choices = Vec::new();
    for provider in &config.providers {
        choices.push((provider.name.as_str(), provider.name.as_str(), provider.model.as_str()));
    }
    for info in models {
        if !config.providers.iter().any(|provider| provider.name == info.name) {
            choices.push((info.name.as_str(), info.name.as_str(), info.model.as_str()));
        }
    }
    if !choices.iter().any(|(name, ..)| *name == current) {
        choices.push((current, current, "Not in the config"));
    }
    select(MODEL, "Model", current, &choices).category(SessionConfigOptionCategory::Model)
}
