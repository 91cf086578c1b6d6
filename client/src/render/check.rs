//! A run of the check, which every view shows as it would show a command.

use cxagent_protocol::{CheckFinished, CheckStarted, ToolFinished, ToolStarted};

/// Views show the output of a call of this tool even if it succeeds.
const COMMAND_TOOL: &str = "run_shell";

pub fn started(check: &CheckStarted) -> ToolStarted {
    let CheckStarted { call_id, command, attempt, tries } = check;
    let command = command.trim().replace('\n', " ⏎ ");
    let count = if *attempt > 1 { format!(" (try {attempt} of {tries})") } else { String::new() };
    ToolStarted {
        call_id: call_id.clone(),
        name: COMMAND_TOOL.into(),
        summary: format!("Check {command}{count}"),
        ..ToolStarted::default()
    }
}

pub fn finished(check: &CheckFinished) -> ToolFinished {
    let verdict = match check.exit_code {
        Some(0) => "[The check passed.]".to_owned(),
        Some(code) => format!("[The check failed with exit code {code}.]"),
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
