//! Validates an automation by firing it with sample events. Nothing that it does has an effect.

use anyhow::Result;
use cxagent_protocol::{
    Ask, AskKind, Firing, Outcome, TurnEnded, TurnError, WorkflowRun, WorkflowStatus,
};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::body::{Body, FiringReport, SAMPLE_ID, Variables};
use super::event::{
    TriggerEvent, armed_fields, idle_fields, needs_input_fields, workflow_finished_fields,
};
use super::header::{Header, compile};
use super::rate::MAX_TURNS_PER_HOUR;
use super::trigger::Trigger;
use crate::features::scripts::Source;

const SAMPLE_ERROR: &str = "A canned error.";

/// Each firing gets the state of the one before. The first failure ends the dry run.
pub async fn dry_run(
    name: &str,
    source: &Source,
    header: &Header,
    args: &Map<String, Value>,
) -> Result<Vec<Firing>> {
    let mut firings = Vec::new();
    let mut state = Map::new();
    for event in header.triggers.iter().flat_map(sample_events) {
        let (_, program) = compile(name, source).await?;
        let mut report = FiringReport::new(name, event.trigger);
        let event = event.into_value(SAMPLE_ID, Timestamp::now());
        let body = Body { header, live: None, turns_left: MAX_TURNS_PER_HOUR, report: &mut report };
        body.run(program, Variables { event, args, state: &state }).await;
        firings.push(report.firing);
        let Some(next_state) = report.effects.state else { break };
        state = next_state;
    }
    Ok(firings)
}

/// Returns a few events for a trigger, with both good and bad outcomes where it has those.
fn sample_events(trigger: &Trigger) -> Vec<TriggerEvent> {
    let samples = match trigger {
        Trigger::Armed {} => vec![armed_fields(false), armed_fields(true)],
        Trigger::Schedule(_) => vec![json!({}), json!({})],
        Trigger::Idle { .. } => sample_turns(),
        Trigger::NeedsInput { .. } => sample_asks(),
        Trigger::WorkflowFinished { workflow } => {
            sample_runs(workflow.as_deref().unwrap_or(SAMPLE_ID))
        }
    };
    samples.into_iter().map(|fields| TriggerEvent { trigger: trigger.name(), fields }).collect()
}

fn sample_turns() -> Vec<Value> {
    let completed = TurnEnded { text: "A canned answer.".into(), ..TurnEnded::default() };
    let error = TurnError { message: SAMPLE_ERROR.into(), ..TurnError::default() };
    let failed = TurnEnded { outcome: Outcome::Failed, error: Some(error), ..TurnEnded::default() };
    vec![
        idle_fields(Some(SAMPLE_ID), &completed, true),
        idle_fields(Some(SAMPLE_ID), &completed, false),
        idle_fields(Some(SAMPLE_ID), &failed, true),
    ]
}

fn sample_asks() -> Vec<Value> {
    let permission =
        Ask { summary: "Run cargo test".into(), tool: Some("run_shell".into()), ..Ask::default() };
    let question = Ask { kind: AskKind::Question, summary: "Which one?".into(), ..Ask::default() };
    vec![needs_input_fields(&permission), needs_input_fields(&question)]
}

fn sample_runs(workflow: &str) -> Vec<Value> {
    let run = WorkflowRun { id: SAMPLE_ID.into(), name: workflow.into(), ..WorkflowRun::default() };
    let completed =
        WorkflowRun { status: WorkflowStatus::Completed, result: Some(json!({})), ..run.clone() };
    let failed =
        WorkflowRun { status: WorkflowStatus::Failed, error: Some(SAMPLE_ERROR.into()), ..run };
    vec![workflow_finished_fields(&completed, true), workflow_finished_fields(&failed, true)]
}
