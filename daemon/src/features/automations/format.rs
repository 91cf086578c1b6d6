//! Automations in words, for the slash command and the tool.

use cxagent_protocol::{ArmedAutomation, AutomationValidation, Firing};
use serde_json::Value;

pub fn armed_text(automations: &[ArmedAutomation]) -> String {
    let lines = automations.iter().map(|armed| {
        let ArmedAutomation { name, triggers, state, failures, .. } = armed;
        let mut line = format!("{name} is armed, on: {}.", triggers.join(", "));
        line.extend(armed.paused.then_some(" Paused until the next prompt."));
        line.extend(armed.next_at.map(|time| format!(" Next: {time:.0}.")));
        line.extend((*failures > 0).then(|| format!(" Failures in a row: {failures}.")));
        let state = Some(state.clone()).filter(|state| !state.is_empty());
        line.extend(
            state.map(|state| format!("\n  state: {:.300}", Value::from(state).to_string())),
        );
        line
    });
    joined(lines, "No automation is armed in this session.")
}

pub fn history_text(firings: &[Firing]) -> String {
    let lines = firings.iter().map(|it| format!("{} {} {}", it.time, it.name, firing_text(it)));
    joined(lines, "Nothing has fired.")
}

pub fn validation_text(validation: &AutomationValidation) -> String {
    let firings = joined(validation.firings.iter().map(firing_text), "");
    let verdict = if validation.valid {
        format!("It is valid. To arm it, the user types:\n{}", validation.commands.join("\n"))
    } else {
        "It failed. Mend it, and validate it again.".into()
    };
    format!("{verdict}\n\nWith canned events and replies:\n{firings}")
}

fn firing_text(Firing { trigger, outcome, reason, actions, .. }: &Firing) -> String {
    let mut text = format!("on {trigger}: {outcome}");
    text.extend(reason.as_ref().map(|reason| format!(": {reason}")));
    for action in actions {
        text +=
            format!("\n  {} {}", action.function, action.text.replace('\n', "\n    ")).trim_end();
    }
    text
}

fn joined(lines: impl Iterator<Item = String>, if_none: &str) -> String {
    lines.reduce(|text, line| text + "\n" + line.as_str()).unwrap_or_else(|| if_none.into())
}
