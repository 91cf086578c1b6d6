//! Validates a workflow by a run in which every agent succeeds with a sample answer, and nothing
//! has an effect.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cxagent_core::config::Config;
use cxagent_protocol::{Outcome, TurnEnded, WorkflowTrial};
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::header::CompiledWorkflow;
use super::script::{Backend, Progress, run_script};
use super::task::Task;
use crate::features::scripts::{ToolOutcome, ToolRequest};

const SAMPLE_ANSWER: &str = "A canned answer.";
// A schema may refer to itself, so a sample needs limits.
const MAX_SAMPLE_VALUES: u32 = 500;
const MAX_SAMPLE_DEPTH: u32 = 16;
const MAX_SAMPLE_ITEMS: u64 = 100;

pub async fn dry_run(
    workflow: CompiledWorkflow,
    args: Value,
    config: &Config,
    cancel: &CancellationToken,
) -> Result<WorkflowTrial> {
    let mut backend = DryRunBackend { config, agents: 0, phases: Vec::new() };
    let result = run_script(workflow, args, &mut backend, cancel).await?;
    Ok(WorkflowTrial { agents: backend.agents, phases: backend.phases, result })
}

struct DryRunBackend<'a> {
    config: &'a Config,
    agents: u32,
    phases: Vec<String>,
}

impl Backend for DryRunBackend<'_> {
    fn config(&self) -> &Config {
        self.config
    }

    async fn run_agents(&mut self, tasks: &[Task]) -> Result<Vec<Value>> {
        self.agents += tasks.len() as u32;
        Ok(tasks.iter().map(sample_result).collect())
    }

    async fn call_tool(&mut self, request: ToolRequest) -> Result<ToolOutcome> {
        Ok(request.sample())
    }

    fn report(&mut self, progress: Progress) -> Result<()> {
        if let Progress::Phase(phase) = progress {
            self.phases.push(phase);
        }
        Ok(())
    }

    fn write_scratch(&self, name: &str, _text: &str) -> Result<PathBuf> {
        Ok(Path::new("/scratch").join(name))
    }
}

fn sample_result(task: &Task) -> Value {
    let output = task.output_schema.as_ref().map(|schema| {
        let mut sampler = Sampler { root: schema, values_left: MAX_SAMPLE_VALUES };
        sampler.sample(schema, 0)
    });
    task.result(TurnEnded {
        outcome: Outcome::Completed,
        text: SAMPLE_ANSWER.into(),
        output,
        ..TurnEnded::default()
    })
}

/// Makes a value of the shape that a schema describes. Arrays have items, so that loops run.
struct Sampler<'a> {
    root: &'a Value,
    values_left: u32,
}

impl<'a> Sampler<'a> {
    fn sample(&mut self, schema: &'a Value, depth: u32) -> Value {
        self.values_left = self.values_left.saturating_sub(1);
        if self.values_left == 0 || depth > MAX_SAMPLE_DEPTH {
            return Value::Null;
        }
        if let Some(fixed) = schema.get("const").or(schema["enum"].get(0)) {
            return fixed.clone();
        }
        let first_branch = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].get(0));
        if let Some(inner) = self.follow_reference(schema).or(first_branch) {
            return self.sample(inner, depth + 1);
        }
        // The type can be a list, of which the first one is taken.
        let type_name = schema["type"].get(0).unwrap_or(&schema["type"]);
        match type_name.as_str() {
            Some("string") => json!(SAMPLE_ANSWER),
            Some("integer" | "number") => schema.get("minimum").cloned().unwrap_or(json!(1)),
            Some("boolean") => json!(true),
            Some("null") => Value::Null,
            Some("array") => {
                let count = schema["minItems"].as_u64().unwrap_or(1).clamp(1, MAX_SAMPLE_ITEMS);
                let items = (0..count).map(|_| self.sample(&schema["items"], depth + 1));
                items.filter(|item| !item.is_null()).collect()
            }
            _ => {
                let mut fields = Map::new();
                if let Some(properties) = schema["properties"].as_object() {
                    for (name, property) in properties {
                        fields.insert(name.clone(), self.sample(property, depth + 1));
                    }
                }
                Value::Object(fields)
            }
        }
    }

    /// Finds what a reference such as `#/$defs/name` points to.
    fn follow_reference(&self, schema: &Value) -> Option<&'a Value> {
        let pointer = schema["$ref"].as_str()?.strip_prefix('#')?;
        self.root.pointer(pointer)
    }
}
