//! Describes runs in words, for people and for models.

use std::fs;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::PrivateEntry;
use cxagent_protocol::{WorkflowAgent, WorkflowReport, WorkflowRun, WorkflowTrial};
use tokio::task::block_in_place;

use super::journal::scratch_dir;
use crate::features::scripts::plain_text;

/// A small model's window must hold a run's result.
const MAX_ATTACHED_BYTES: usize = 8000;
const MAX_TRIAL_RESULT_CHARS: usize = 1000;

pub fn summary(run: &WorkflowRun) -> String {
    let WorkflowRun { id, name, status, agents_started, agents_ended, tokens, .. } = run;
    let phase = run.phase.as_ref().map(|phase| format!(" ({phase})")).unwrap_or_default();
    let work = format!("{agents_ended} of {agents_started} agents ended, {tokens} tokens");
    format!("Run {id} of {name}: {status}{phase}; {work}.")
}

pub fn report(report: &WorkflowReport) -> String {
    let mut lines = vec![summary(&report.run)];
    if let Some(error) = &report.run.error {
        lines.push(format!("Error: {error}"));
    }
    if let Some(result) = &report.run.result {
        lines.push(format!("Result: {}", plain_text(result)));
    }
    for WorkflowAgent { number, label, outcome, .. } in &report.agents {
        lines.push(match outcome {
            Some(outcome) => format!("Agent {number}, {outcome}: {label}"),
            None => format!("Agent {number}, started: {label}"),
        });
    }
    for text in &report.log {
        lines.push(format!("Log: {text}"));
    }
    lines.join("\n")
}

pub fn trial(trial: &WorkflowTrial) -> String {
    let agents = trial.agents;
    let phases = if trial.phases.is_empty() { "none".into() } else { trial.phases.join(", ") };
    let result = plain_text(&trial.result);
    format!(
        "It is valid. With canned answers:\nAgents: {agents}\nPhases: {phases}\n\
         Result: {result:.MAX_TRIAL_RESULT_CHARS$}"
    )
}

/// Frames a run's result or error for the model. A long one is cut, and saved whole in a file.
pub fn attachment(agent: &AgentContext, run_id: &str, whole: &str) -> String {
    let mut text = whole[..whole.floor_char_boundary(MAX_ATTACHED_BYTES)].to_owned();
    if text.len() < whole.len() {
        let dir = scratch_dir(agent, run_id);
        let path = dir.with_extension("txt");
        let saved = block_in_place(|| {
            fs::create_dir_all(&dir)?;
            fs::write(&path, whole)
        });
        text += &match saved {
            Ok(()) => format!("\n[Cut. The whole of it is in {}]", path.display()),
            Err(error) => format!("\n[Cut. The whole of it could not be kept: {error}]"),
        };
    }
    let note = PrivateEntry::framed(include_str!("prompts/result.md"));
    format!("\n\n{note}\n{}", PrivateEntry::untrusted(&text))
}
