//! Checks whether a session is as strict as a client asks it to be.

use cxagent_core::config::{Config, selection};
use cxagent_protocol::{Delegation, EditMode, OnAsk, SandboxMode, Settings, Work};

// Each of these lists goes from the strictest value to the most lenient.
const ON_ASK: &[OnAsk] = &[OnAsk::Deny, OnAsk::Wait, OnAsk::Allow];
const EDITS: &[EditMode] =
    &[EditMode::AlwaysAsk, EditMode::AcceptEdits, EditMode::Auto, EditMode::Contained];
const WORK: &[Work] = &[Work::Plan, Work::Build];
const DELEGATION: &[Delegation] = &[Delegation::Single, Delegation::FanOut];
const SANDBOX: &[SandboxMode] = &[SandboxMode::Always, SandboxMode::Unreviewed, SandboxMode::Off];

/// Returns the names of the settings in which `requested` is stricter than `current`.
pub fn stricter_settings(
    requested: &Settings,
    current: &Settings,
    config: &Config,
) -> Vec<&'static str> {
    let sandbox = requested.sandbox.clone().unwrap_or_default();
    let current_sandbox = current.sandbox.clone().unwrap_or_default();
    let mut names = Vec::new();
    if comes_before(ON_ASK, requested.on_ask, current.on_ask.unwrap_or_default()) {
        names.push("onAsk");
    }
    if comes_before(EDITS, requested.edits, current.edits.unwrap_or_default()) {
        names.push("edits");
    }
    if comes_before(WORK, requested.work, current.work.unwrap_or_default()) {
        names.push("work");
    }
    if comes_before(DELEGATION, requested.delegation, current.delegation.unwrap_or_default()) {
        names.push("delegation");
    }
    if comes_before(SANDBOX, sandbox.mode, current_sandbox.mode.unwrap_or(config.sandbox.mode)) {
        names.push("sandbox.mode");
    }
    if sandbox.network == Some(false) && current_sandbox.network.unwrap_or(config.sandbox.network) {
        names.push("sandbox.network");
    }
    if sandbox.writable.is_some() && has_extra_item(&current_sandbox.writable, &sandbox.writable) {
        names.push("sandbox.writable");
    }
    if sandbox.domains.is_some() && has_extra_item(&current_sandbox.domains, &sandbox.domains) {
        names.push("sandbox.domains");
    }
    if requested.trust == Some(false) && current.trust != Some(false) {
        names.push("trust");
    }
    if requested.allow.is_some() && has_extra_item(&current.allow, &requested.allow) {
        names.push("allow");
    }
    if has_extra_item(&requested.deny, &current.deny) {
        names.push("deny");
    }
    if requested.tools.is_some() && withholds_more(requested, current, config) {
        names.push("tools");
    }
    // A cap of zero is no cap.
    let current_cap = current.max_turns.unwrap_or(config.max_turns);
    if requested.max_turns.is_some_and(|cap| cap != 0 && (current_cap == 0 || cap < current_cap)) {
        names.push("maxTurns");
    }
    names
}

/// Tells whether the selections of the config and of a session leave a tool on offer.
pub fn offers(config: &Config, settings: &Settings, tool: &str) -> bool {
    let mut is_offered = true;
    for terms in [&config.tools, &settings.tools].into_iter().flatten() {
        is_offered = selection::offers(terms, tool, is_offered);
    }
    is_offered
}

fn comes_before<T: PartialEq>(values: &[T], requested: Option<T>, current: T) -> bool {
    let Some(requested) = requested else { return false };
    values.iter().take_while(|value| **value != current).any(|value| *value == requested)
}

/// Tells whether the first list has an item that the second lacks.
fn has_extra_item<T: PartialEq>(first: &Option<Vec<T>>, second: &Option<Vec<T>>) -> bool {
    let first = first.as_deref().unwrap_or_default();
    let second = second.as_deref().unwrap_or_default();
    first.iter().any(|item| !second.contains(item))
}

fn withholds_more(requested: &Settings, current: &Settings, config: &Config) -> bool {
    // A selection treats all tools that it doesn't name alike, so one name stands for them.
    let mut tools = vec!["any other tool"];
    for terms in [&config.tools, &requested.tools, &current.tools].into_iter().flatten() {
        tools.extend(terms.iter().map(|term| term.trim_start_matches(['+', '-'])));
    }
    tools.iter().any(|tool| offers(config, current, tool) && !offers(config, requested, tool))
}
