//! Naming the check: `/until` for a session, and `until` on a prompt.

use cxagent_core::session::{Error, Result};
use cxagent_protocol::{CommandOutput, OnAsk, SessionUpdated, Settings, Until, Work};
use serde_json::json;

use crate::invocation::{Invocation, report};

/// The command is stored with each of its runs, and the model reads it after each.
const MAX_COMMAND_BYTES: usize = 8 * 1024;

pub async fn command(invocation: Invocation) -> Result<CommandOutput> {
    let Invocation { session, argument, .. } = invocation;
    if !argument.is_empty() {
        validate_command(&argument)?;
        let until = Some(if argument == "off" { String::new() } else { argument });
        session.transaction()?.emit(SessionUpdated { until, ..Default::default() })?;
        session.committed().await?;
    }
    let until = session.state().until.clone();
    let text = match &until {
        Some(command) => {
            format!("A turn is done only when `{command}` passes. `/until off` ends that.")
        }
        None => "This session has no check. Name one as in `/until cargo test`.".to_owned(),
    };
    report(text, &json!({ "until": until }))
}

pub fn validate(until: &Until) -> Result<()> {
    if until.tries == Some(0) {
        return Err(Error::invalid("until.tries must be at least 1"));
    }
    validate_command(&until.command)
}

/// A check runs only after the plan is approved, so it is refused for a turn that asks nobody to.
pub fn require_approver(settings: &Settings, has_output_schema: bool) -> Result<()> {
    if settings.work != Some(Work::Plan) {
        return Ok(());
    }
    let (cause, fix) = if has_output_schema {
        ("an answer with an output schema is no plan", "leave the schema out")
    } else if settings.on_ask.unwrap_or_default() != OnAsk::Wait {
        ("nobody is there to approve the plan", "wait for an approval with `--on-ask wait`")
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!(
        "the check would never run, since plan mode is on and {cause}; leave out `--until` or \
         `--plan`, end plan mode with `/mode work build`, or {fix}"
    )))
}

fn validate_command(command: &str) -> Result<()> {
    if command.trim().is_empty() {
        return Err(Error::invalid("the check is empty; give a command, such as `cargo test`"));
    }
    if command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
        return Err(Error::invalid("a check has at most 8 KiB, and no NUL; put it in a script"));
    }
    Ok(())
}
