//! Whether a session is as strict as a client asks it to be.

use cxagent_core::config::{Config, selection};
use cxagent_protocol::{Delegation, EditMode, OnAsk, SandboxMode, Settings};

/// The names of the settings in which `asked` is stricter than `held`.
pub fn stricter_settings(asked: &Settings, held: &Settings, config: &Config) -> Vec<&'static str> {
    let sandbox = asked.sandbox.clone().unwrap_or_default();
    let held_sandbox = held.sandbox.clone().unwrap_or_default();
    let held_cap = held.max_turns.unwrap_or(config.max_turns);
    let checks = [
        (
            "onAsk",
            comes_first(
                [OnAsk::Deny, OnAsk::Wait, OnAsk::Allow],
                asked.on_ask,
                held.on_ask.unwrap_or_default(),
            ),
        ),
        (
            "edits",
            comes_first(
                [EditMode::AlwaysAsk, EditMode::AcceptEdits, EditMode::Auto],
                asked.edits,
                held.edits.unwrap_or_default(),
            ),
        ),
        (
            "delegation",
            comes_first(
                [Delegation::Single, Delegation::FanOut],
                asked.delegation,
                held.delegation.unwrap_or_default(),
            ),
        ),
        (
            "sandbox.mode",
            comes_first(
                [SandboxMode::Always, SandboxMode::Unreviewed, SandboxMode::Off],
                sandbox.mode,
                held_sandbox.mode.unwrap_or(config.sandbox.mode),
            ),
        ),
        (
            "sandbox.network",
            sandbox.network == Some(false)
                && held_sandbox.network.unwrap_or(config.sandbox.network),
        ),
        (
            "sandbox.writable",
            sandbox.writable.is_some() && has_more(&held_sandbox.writable, &sandbox.writable),
        ),
        ("trust", asked.trust == Some(false) && held.trust != Some(false)),
        ("allow", asked.allow.is_some() && has_more(&held.allow, &asked.allow)),
        ("deny", has_more(&asked.deny, &held.deny)),
        ("tools", asked.tools.is_some() && withholds_more(asked, held, config)),
        (
            "maxTurns",
            asked.max_turns.is_some_and(|cap| cap != 0 && (held_cap == 0 || cap < held_cap)),
        ),
    ];
    checks.into_iter().filter(|(_, is_stricter)| *is_stricter).map(|(name, _)| name).collect()
}

/// Whether the selections of the config and of a session leave a tool on offer.
pub fn offers(config: &Config, settings: &Settings, tool: &str) -> bool {
    let levels = [&config.tools, &settings.tools].into_iter().flatten();
    levels.fold(true, |outer, terms| selection::offers(terms, tool, outer))
}

fn comes_first<T: PartialEq, const N: usize>(order: [T; N], asked: Option<T>, held: T) -> bool {
    let Some(asked) = asked else { return false };
    order.into_iter().take_while(|value| *value != held).any(|value| value == asked)
}

/// Whether the first list has an item that the second lacks.
fn has_more<T: PartialEq>(first: &Option<Vec<T>>, second: &Option<Vec<T>>) -> bool {
    let second = second.as_deref().unwrap_or_default();
    first.iter().flatten().any(|item| !second.contains(item))
}

fn withholds_more(asked: &Settings, held: &Settings, config: &Config) -> bool {
    // A selection treats all tools that it doesn't name alike, so one stands for them.
    const UNNAMED_TOOL: &str = "any other tool";
    let terms = [&config.tools, &asked.tools, &held.tools].into_iter().flatten().flatten();
    let mut tools = terms.map(|term| term.trim_start_matches(['+', '-'])).chain([UNNAMED_TOOL]);
    tools.any(|tool| offers(config, held, tool) && !offers(config, asked, tool))
}
