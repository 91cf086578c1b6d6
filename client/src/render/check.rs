//! A run of the check, which every view shows as it would show a command.

use cxagent_protocol::{CheckFinished, CheckPurpose, CheckStarted, ToolFinished, ToolStarted};

/// Views show the output of a call of this tool even if it succeeds.
const COMMAND_TOOL: &str = "run_shell";

pub fn started(check: &CheckStarted) -> ToolStarted {
    let CheckStarted { call_id, command, attempt, tries, purpose } = check;
    let command = command.trim().replace('\n', " ⏎ ");
    let count = if *attempt > 1 { format!(" (try {attempt} of {tries})") } else { String::new() };
    ToolStarted {
        call_id: call_id.clone(),
        name: COMMAND_TOOL.into(),
        summary: format!("{} {command}{count}", title(*purpose)),
        ..ToolStarted::default()
    }
}

pub fn finished(check: &CheckFinished) -> ToolFinished {
    let what = title(check.purpose).to_lowercase();
    let verdict = match check.exit_code {
        Some(0) => format!("[The {what} passed.]"),
        Some(code) => format!("[The {what} failed with exit code {code}.]"),
        // The output ends with the reason.
        None => String::new(),
    };
    let output = format!("{}\n{verdict}", check.output.trim_end());
    ToolFinished {
        call_id: check.call_id.clone(),
        output: output.trim_matches('\n').into(),
        is_error: !check.has_passed(),
        ..ToolFinished::default()
    }
}

pub fn title(purpose: Option<CheckPurpose>) -> &'static str {
    match purpose {
        None => "Check",
        Some(CheckPurpose::Setup) => "Setup",
        Some(CheckPurpose::Hook) => "Hook",
        Some(CheckPurpose::Unknown) => "Command",
    }
}
