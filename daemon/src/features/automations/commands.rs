//! The slash command `/automations`.

use cxagent_core::session::Result;
use cxagent_protocol::{
    ArmAutomation, CommandOutput, DisarmAutomation, ListAutomations, ReadAutomationHistory,
    ValidateAutomation,
};

use super::format::{armed_text, automation_text, history_text, validation_text};
use super::header::AutomationChecker;
use super::methods;
use crate::features::scripts::commands::{run_shared, split_first_word};
use crate::features::scripts::{non_empty, parse_args};
use crate::invocation::{Invocation, report};

pub async fn automations(invocation: Invocation) -> Result<CommandOutput> {
    let daemon = invocation.daemon.clone();
    let session_id = invocation.session_id();
    let (action, rest) = split_first_word(&invocation.argument);
    let (name, args) = split_first_word(rest);
    match (action, non_empty(name), args) {
        ("arm", Some(name), _) => {
            let args = parse_args(args)?;
            let overrides = invocation.turn.overrides.clone();
            let request = ArmAutomation { session_id, name, args, overrides, env: None };
            let armed = methods::arm(daemon, request).await?;
            report(automation_text(&armed), &armed)
        }
        ("validate", Some(name), _) => {
            let cwd = invocation.session.cwd();
            let request = ValidateAutomation { cwd, name, args: parse_args(args)? };
            let validation = methods::validate(daemon, request).await?;
            report(validation_text(&validation), &validation)
        }
        ("disarm", name, "") => {
            let disarmed = methods::disarm(daemon, DisarmAutomation { session_id, name }).await?;
            if disarmed.names.is_empty() {
                return report(armed_text(&[]), &disarmed);
            }
            report(format!("Disarmed {}.", disarmed.names.join(", ")), &disarmed)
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
        _ => run_shared(invocation, &AutomationChecker).await,
    }
}
