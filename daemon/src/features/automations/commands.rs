//! `/automations`.

use cxagent_core::session::Result;
use cxagent_protocol::{
    ArmAutomation, CommandOutput, DisarmAutomation, ListAutomations, ReadAutomationHistory,
    ScriptKind, ValidateAutomation,
};

use super::format::{armed_text, history_text, validation_text};
use super::methods;
use crate::features::scripts::commands::first_word;
use crate::features::scripts::{commands, parse_args};
use crate::invocation::{Invocation, report};

pub async fn automations(invocation: Invocation) -> Result<CommandOutput> {
    let daemon = invocation.daemon.clone();
    let session_id = invocation.session_id();
    let (action, rest) = first_word(&invocation.argument);
    let (name, json) = first_word(rest);
    let only = Some(name.to_owned()).filter(|name| !name.is_empty());
    match (action, only, json) {
        ("arm", Some(name), _) => {
            let args = parse_args(json)?;
            let overrides = invocation.turn.overrides.clone();
            let request = ArmAutomation { session_id, name, args, overrides, env: None };
            let armed = methods::arm(daemon, request).await?;
            report(armed_text(std::slice::from_ref(&armed)), &armed)
        }
        ("validate", Some(name), _) => {
            let cwd = invocation.session.cwd();
            let request = ValidateAutomation { cwd, name, args: parse_args(json)? };
            let validation = methods::validate(daemon, request).await?;
            report(validation_text(&validation), &validation)
        }
        ("disarm", name, "") => {
            let request = DisarmAutomation { session_id, name };
            let disarmed = methods::disarm(daemon, request).await?;
            match &disarmed.names[..] {
                [] => report(armed_text(&[]), &disarmed),
                names => report(format!("Disarmed {}.", names.join(", ")), &disarmed),
            }
        }
        ("status", None, _) => {
            let request = ListAutomations { session_id: Some(session_id) };
            let armed = methods::list(daemon, request).await?;
            report(armed_text(&armed.automations), &armed)
        }
        ("history", name, "") => {
            let request = ReadAutomationHistory { session_id, name, limit: None };
            let history = methods::history(daemon, request).await?;
            report(history_text(&history.firings), &history)
        }
        _ => commands::shared(invocation, ScriptKind::Automation).await,
    }
}
