//! The progress of workflows.

use cxagent_protocol::{Outcome, WorkflowAgent, WorkflowProgress, WorkflowRun, WorkflowStatus};

use super::rows::{marked, muted, paragraph};
use crate::output::{BOLD, Line, PLAIN};
use crate::render::{count, workflow_facts};
use crate::terminal::theme::theme;

pub(super) fn run(run: &WorkflowRun, width: usize) -> Vec<Line> {
    let style = match run.status {
        WorkflowStatus::Running => theme().accent,
        WorkflowStatus::Completed => theme().good,
        WorkflowStatus::Stopped => theme().warning,
        _ => theme().bad,
    };
    let mut line = Line::new(BOLD, format!("Workflow {} ", run.name))
        .then(style, run.status.to_string())
        .join(muted(workflow_facts(run)));
    if !matches!(run.status, WorkflowStatus::Running | WorkflowStatus::Completed) {
        line = line.join(muted(format!(" · /workflows resume {} takes it up", run.id)));
    }
    let mut rows = marked(style, '◆', &line, width);
    if let Some(error) = &run.error {
        rows.extend(paragraph((PLAIN, ' '), PLAIN, error, width));
    }
    rows
}

pub(super) fn progress(progress: &WorkflowProgress, width: usize) -> Vec<Line> {
    match (&progress.phase, &progress.text) {
        (Some(phase), _) => paragraph((theme().accent, '◇'), BOLD, phase, width),
        (_, Some(text)) => paragraph((theme().muted, '·'), theme().muted, text, width),
        _ => Vec::new(),
    }
}

/// An agent gets its row when it has ended.
pub(super) fn agent(agent: &WorkflowAgent, width: usize) -> Vec<Line> {
    let name = muted(format!("{}. {}", agent.number, agent.label));
    match agent.outcome {
        None => Vec::new(),
        Some(Outcome::Completed) => marked(theme().good, '✓', &name, width),
        Some(outcome) => marked(theme().bad, '✗', &name.join(muted(format!(": {outcome}"))), width),
    }
}

/// The live row of a run that is under way.
pub fn running_workflow(run: &WorkflowRun, width: usize) -> Line {
    let phase = run.phase.as_ref().map(|phase| format!(" · {phase}")).unwrap_or_default();
    let agents = count(run.agents_started as usize, "agent");
    let facts = muted(format!("{phase} · {agents} started · /workflows stop {}", run.id));
    Line::new(theme().accent, format!("◆ {}", run.name)).join(facts).fit(width)
}
