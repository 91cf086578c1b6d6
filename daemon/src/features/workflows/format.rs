//! Runs in words, for people and for models.

use std::fs;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::PrivateEntry;
use cxagent_protocol::{WorkflowAgent, WorkflowReport, WorkflowRun, WorkflowTrial};
use serde_json::Value;
use tokio::task::block_in_place;

use super::director::plain;
use super::journal::folder;

/// A small model's window must hold it.
const MAX_HANDED_OVER: usize = 8000;
const MAX_SHOWN_OF_TRIAL: usize = 1000;

pub fn line(run: &WorkflowRun) -> String {
    let WorkflowRun { id, name, status, agents_started, agents_ended, tokens, .. } = run;
    let phase = run.phase.as_ref().map(|phase| format!(" ({phase})")).unwrap_or_default();
    let work = format!("{agents_ended} of {agents_started} agents ended, {tokens} tokens");
    format!("Run {id} of {name}: {status}{phase}; {work}.")
}

pub fn report(WorkflowReport { run, agents, log, .. }: &WorkflowReport) -> String {
    let agent = |WorkflowAgent { number, label, outcome, .. }: &WorkflowAgent| {
        let state = outcome.map_or("started".into(), |outcome| outcome.to_string());
        format!("Agent {number}, {state}: {label}")
    };
    let mut lines = vec![line(run)];
    lines.extend(run.error.iter().map(|error| format!("Error: {error}")));
    lines.extend(run.result.iter().map(|result| format!("Result: {}", plain(result))));
    lines.extend(agents.iter().map(agent));
    lines.extend(log.iter().map(|text| format!("Log: {text}")));
    lines.join("\n")
}

pub fn trial(WorkflowTrial { agents, phases, result, .. }: &WorkflowTrial) -> String {
    let phases = if phases.is_empty() { "none".into() } else { phases.join(", ") };
    let result = plain(result);
    format!(
        "It is valid. With canned answers:\nAgents: {agents}\nPhases: {phases}\n\
         Result: {result:.MAX_SHOWN_OF_TRIAL$}"
    )
}

/// What the model gets with the news of a run's end. A long result is cut, and kept in a file.
pub fn attachment(
    agent: &AgentContext,
    run_id: &str,
    result: Option<&Value>,
    error: Option<&str>,
) -> String {
    let whole = error.map(Into::into).or(result.map(plain)).unwrap_or_default();
    let mut text = whole[..whole.floor_char_boundary(MAX_HANDED_OVER)].to_owned();
    if text.len() < whole.len() {
        let folder = folder(agent, run_id);
        let path = folder.with_extension("txt");
        let keep = || fs::create_dir_all(&folder).and_then(|()| fs::write(&path, &whole));
        text.push_str(&match block_in_place(keep) {
            Ok(()) => format!("\n[Cut. The whole of it is in {}]", path.display()),
            Err(error) => format!("\n[Cut. The whole of it could not be kept: {error}]"),
        });
    }
    let note = PrivateEntry::framed(include_str!("prompts/result.md"));
    format!("\n\n{note}\n{}", PrivateEntry::untrusted(&text))
}
