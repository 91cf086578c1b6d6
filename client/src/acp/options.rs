//! A session's settings as ACP's config options, and its edit mode also as an ACP mode.

use agent_client_protocol::v1::schema::{
    self as acp, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOption,
};
use cxagent_protocol::{ConfigReport, Delegation, EditMode, Effort, Session, Settings, Work};

use super::editor::invalid;
use crate::render::lifted_guards;

pub const MODE: &str = "mode";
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

pub fn describe(session: &Session, config: &ConfigReport) -> Vec<SessionConfigOption> {
    let settings = &session.settings;
    let mode = select(MODE, "Mode", settings.edits.unwrap_or_default(), &edit_modes(session));
    let delegation = settings.delegation.unwrap_or_default();
    let mut options = vec![mode.category(SessionConfigOptionCategory::Mode)];
    if let Some(model) = model(settings, config) {
        options.push(model);
    }
    options.push(select(DELEGATION, "Sub-agents", delegation, &DELEGATIONS));
    options.push(select(WORK, "Work", settings.work.unwrap_or_default(), &WORKS));
    let effort = select(EFFORT, "Effort", settings.effort.unwrap_or_default(), &EFFORTS);
    options.push(effort.category(SessionConfigOptionCategory::ThoughtLevel));
    options
}

/// An editor shows only the mode's name, so that also tells which guards are lifted.
fn edit_modes(session: &Session) -> [(EditMode, String, &'static str); EDIT_MODES.len()] {
    let lifted = lifted_guards(&session.settings, session.overrides.as_ref()).join(", ");
    EDIT_MODES.map(|(mode, name, description)| {
        let name = if lifted.is_empty() { name.into() } else { format!("{name} ({lifted})") };
        (mode, name, description)
    })
}

pub fn modes(session: &Session) -> acp::SessionModeState {
    let settings = &session.settings;
    let modes = edit_modes(session).map(|(mode, name, description)| {
        acp::SessionMode::new(mode.to_string(), name).description(description)
    });
    acp::SessionModeState::new(settings.edits.unwrap_or_default().to_string(), modes.into())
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

fn model(settings: &Settings, config: &ConfigReport) -> Option<SessionConfigOption> {
    let current = settings.provider.as_deref().or(config.default_provider.as_deref())?;
    let mut choices = Vec::new();
    for provider in &config.providers {
        choices.push((provider.name.as_str(), provider.name.as_str(), provider.model.as_str()));
    }
    if !choices.iter().any(|(name, ..)| *name == current) {
        choices.push((current, current, "Not in the config"));
    }
    Some(select(MODEL, "Model", current, &choices).category(SessionConfigOptionCategory::Model))
}
