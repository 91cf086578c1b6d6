//! The progress of workflows.

use cxagent_protocol::{Outcome, WorkflowAgent, WorkflowProgress, WorkflowRun, WorkflowStatus};

use super::{count, duration, labelled};
use crate::output::{BOLD, CYAN, DIM, GREEN, Line, RED, YELLOW};

/// Such as `Verify, 3 of 5 agents`.
pub fn workflow_progress(run: &WorkflowRun) -> String {
    let phase = run.phase.as_ref().map(|phase| format!("{phase}, ")).unwrap_or_default();
    format!("{phase}{} of {}", run.agents_ended, count(run.agents_started as usize, "agent"))
}

pub fn workflow_status(status: WorkflowStatus) -> Line {
    let style = match status {
        WorkflowStatus::Running => CYAN,
        WorkflowStatus::Completed => GREEN,
        WorkflowStatus::Failed | WorkflowStatus::Interrupted => RED,
        _ => YELLOW,
    };
    Line::new(style, status.to_string())
}

pub fn workflow_facts(run: &WorkflowRun) -> String {
    let mut facts = format!(" · run {}", run.id);
    if run.agents_started > 0 {
        let agents = count(run.agents_started as usize, "agent");
        facts += &format!(" · {agents} · {}", count(run.tokens as usize, "token"));
    }
    if let Some(ended_at) = run.ended_at {
        facts += &format!(" · {}", duration(ended_at.duration_since(run.started_at)));
    }
    facts
}

pub fn workflow_run(run: &WorkflowRun) -> Vec<Line> {
    let heading = Line::new(CYAN, "◆ ").then(BOLD, format!("Workflow {} ", run.name));
    let mut lines = vec![heading.join(workflow_status(run.status)).then(DIM, workflow_facts(run))];
    if let Some(error) = &run.error {
        lines.extend(super::error(error));
    }
    lines
}

pub(super) fn progress(progress: &WorkflowProgress) -> Vec<Line> {
    let mut lines = Vec::new();
    if let Some(phase) = &progress.phase {
        lines.push(Line::new(CYAN, "◇ ").then(BOLD, phase));
    }
    if let Some(text) = &progress.text {
        lines.extend(labelled(DIM, "  · ", text));
    }
    lines
}

pub fn workflow_agent(agent: &WorkflowAgent) -> Vec<Line> {
    let name = format!("{}. {}", agent.number, agent.label);
    let mut lines = vec![match agent.outcome {
        None => Line::new(DIM, format!("  ○ {name}")),
        Some(Outcome::Completed) => Line::new(GREEN, "  ✓ ").then(DIM, name),
        Some(outcome) => Line::new(RED, "  ✗ ").then(DIM, format!("{name}: {outcome}")),
    }];
    for denial in &agent.denials {
        lines.extend(labelled(YELLOW, "    Denied, as nobody could be asked: ", denial));
    }
    lines
}
