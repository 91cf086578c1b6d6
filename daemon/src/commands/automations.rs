//! `/automations`.

use cxagent_protocol::*;

use super::scripts::{self, first_word};
use super::{Invocation, report};
use crate::script::automation::{self, armed_text, history_text, validation_text};
use crate::script::parse_args;
use crate::service::Result;

pub async fn automations(invocation: Invocation) -> Result<CommandOutput> {
    let (service, session_id) = (invocation.service.clone(), invocation.session_id());
    let (action, rest) = first_word(&invocation.argument);
    let (name, json) = first_word(rest);
    let only = Some(name.to_owned()).filter(|name| !name.is_empty());
    match (action, only, json) {
        ("arm", Some(name), _) => {
            let (args, overrides) = (parse_args(json)?, invocation.turn.overrides.clone());
            let request = build!(ArmAutomation { session_id, name, args, overrides });
            let armed = automation::arm(service, request).await?;
            report(armed_text(std::slice::from_ref(&armed)), &armed)
        }
        ("validate", Some(name), _) => {
            let cwd = invocation.session.cwd.clone();
            let request = build!(ValidateAutomation { cwd, name, args: parse_args(json)? });
            let validation = automation::validate(service, request).await?;
            report(validation_text(&validation), &validation)
        }
        ("disarm", name, "") => {
            let request = build!(DisarmAutomation { session_id, name });
            let disarmed = automation::disarm(service, request).await?;
            match &disarmed.names[..] {
                [] => report(armed_text(&[]), &disarmed),
                names => report(format!("Disarmed {}.", names.join(", ")), &disarmed),
            }
        }
        ("status", None, _) => {
            let request = build!(ListAutomations { session_id: Some(session_id) });
            let armed = automation::list(service, request).await?;
            report(armed_text(&armed.automations), &armed)
        }
        ("history", name, "") => {
            let request = build!(ReadAutomationHistory { session_id, name });
            let history = automation::history(service, request).await?;
            report(history_text(&history.firings), &history)
        }
        _ => scripts::shared(invocation, ScriptKind::Automation).await,
    }
}
