//! Joining a running turn whose policy for asks differs from the default of `run`.

use anyhow::Result;
use cxagent_protocol::client::Error;
use cxagent_protocol::{CommandOutput, Prompt, code};

/// The prompt without its policy for asks.
pub fn without_on_ask(prompt: &Prompt) -> Prompt {
    let mut prompt = prompt.clone();
    if let Some(overrides) = &mut prompt.overrides {
        overrides.on_ask = None;
    }
    prompt
}

/// Whether a steering text was refused because the running turn has a looser policy for asks.
pub fn is_refused_for_on_ask(sent: &Result<CommandOutput>) -> bool {
    let Err(error) = sent else { return false };
    let Some(Error::Rpc(refusal)) = error.downcast_ref() else { return false };
    let settings = refusal.data.as_ref().and_then(|data| data["settings"].as_array());
    refusal.code == code::TURN_RUNNING
        && settings.is_some_and(|names| names.iter().any(|name| name == "onAsk"))
}
