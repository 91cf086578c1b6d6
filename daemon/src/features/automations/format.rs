//! Describes automations in words, for the slash command and the tool.

use cxagent_protocol::{ArmedAutomation, AutomationValidation, Firing};
use serde_json::Value;

const MAX_STATE_CHARS: usize = 300;

pub fn armed_text(automations: &[ArmedAutomation]) -> String {
    if automations.is_empty() {
        return "No automation is armed in this session.".to_owned();
    }
    let lines: Vec<String> = automations.iter().map(automation_text).collect();
    lines.join("\n")
}

pub fn automation_text(automation: &ArmedAutomation) -> String {
    let mut text = format!("{} is armed, on: {}.", automation.name, automation.triggers.join(", "));
    if automation.paused {
        text += " Paused until the next prompt.";
    }
    if let Some(time) = automation.next_at {
        text += &format!(" Next: {time:.0}.");
    }
    if automation.failures > 0 {
        text += &format!(" Failures in a row: {}.", automation.failures);
    }
    if !automation.state.is_empty() {
        let state = Value::from(automation.state.clone()).to_string();
        text += &format!("\n  state: {state:.MAX_STATE_CHARS$}");
    }
    text
}

pub fn history_text(firings: &[Firing]) -> String {
    if firings.is_empty() {
        return "Nothing has fired.".to_owned();
    }
    let lines: Vec<String> = firings
        .iter()
        .map(|firing| format!("{} {} {}", firing.time, firing.name, firing_text(firing)))
        .collect();
    lines.join("\n")
}

pub fn validation_text(validation: &AutomationValidation) -> String {
    let verdict = if validation.valid {
        format!("It is valid. To arm it, the user types:\n{}", validation.commands.join("\n"))
    } else {
        "It failed. Mend it, and validate it again.".to_owned()
    };
    let firings: Vec<String> = validation.firings.iter().map(firing_text).collect();
    format!("{verdict}\n\nWith canned events and replies:\n{}", firings.join("\n"))
}

fn firing_text(firing: &Firing) -> String {
    let mut text = format!("on {}: {}", firing.trigger, firing.outcome);
    if let Some(reason) = &firing.reason {
        text += &format!(": {reason}");
    }
    for action in &firing.actions {
        let line = format!("\n  {} {}", action.function, action.text.replace('\n', "\n    "));
        text += line.trim_end();
    }
    text
}
