//! The instructions that a client gives, as the setting `instructions`.

use cxagent_core::agent::{AgentContext, Toolset};
use cxagent_core::session::{PrivateEntry, Section};
use cxagent_protocol::Settings;

/// Adds the session's instructions to the system prompt. A sub-agent gets the turn's there too,
/// since it never sees the message that they came with.
pub fn add_given(agent: &AgentContext, toolset: &mut Toolset) {
    let root = agent.root();
    let session = root.session.state().settings.clone();
    if let Some(text) = text_of(&session) {
        toolset.sections.push(Section::new("session instructions", text));
    }
    if agent.parent.is_some()
        && let Some(text) = of_turn(&session, &root.request.overrides)
    {
        toolset.sections.push(Section::new("turn instructions", text));
    }
}

/// The note that carries a prompt's own instructions, so that the system prompt stays as it is.
pub fn note_for_turn(session: &Settings, overrides: &Settings) -> Option<String> {
    let text = of_turn(session, overrides)?;
    Some(PrivateEntry::framed(&format!("Instructions for this request only:\n\n{text}")))
}

fn of_turn<'a>(session: &Settings, overrides: &'a Settings) -> Option<&'a str> {
    text_of(overrides).filter(|text| Some(*text) != text_of(session))
}

fn text_of(settings: &Settings) -> Option<&str> {
    settings.instructions.as_deref().filter(|text| !text.trim().is_empty())
}
