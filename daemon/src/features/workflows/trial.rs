//! Validation: one run in which every agent succeeds with a canned answer, and nothing has an effect.

use std::path::{Path, PathBuf};

use cxagent_core::config::Config;
use cxagent_protocol::{TurnEnded, WorkflowProgress, WorkflowTrial};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::director::{Stage, direct};
use super::header::Loaded;
use super::task::Task;

const ANSWER: &str = "A canned answer.";
/// A schema may refer to itself.
const MAX_SAMPLE_VALUES: u32 = 500;
const MAX_SAMPLE_DEPTH: u32 = 16;

struct Canned<'a> {
    config: &'a Config,
    trial: WorkflowTrial,
}

pub async fn try_out(
    script: Loaded,
    args: Value,
    config: &Config,
    cancel: &CancellationToken,
) -> Result<WorkflowTrial, String> {
    let mut stage = Canned { config, trial: WorkflowTrial::default() };
    stage.trial.result = direct(script, args, &mut stage, cancel).await?;
    Ok(stage.trial)
}

impl Stage for Canned<'_> {
    fn config(&self) -> &Config {
        self.config
    }

    async fn agents(&mut self, tasks: &[Task]) -> Result<Vec<Value>, String> {
        self.trial.agents += tasks.len() as u32;
        let sample = |root| Sampler { root, values_left: MAX_SAMPLE_VALUES }.sample(root, 0);
        let answer = |task: &'_ Task, output| {
            task.result(TurnEnded {
                text: ANSWER.into(),
                output,
                outcome: Default::default(),
                reason: None,
                error: None,
                usage: Default::default(),
                denials: Vec::new(),
                changed_files: Vec::new(),
            })
        };
        Ok(tasks.iter().map(|task| answer(task, task.output_schema.as_ref().map(sample))).collect())
    }

    fn progress(&mut self, progress: WorkflowProgress) -> Result<(), String> {
        self.trial.phases.extend(progress.phase);
        Ok(())
    }

    fn scratch(&self, name: &str, _: &str) -> Result<PathBuf, String> {
        Ok(Path::new("/scratch").join(name))
    }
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
        let referred = schema["$ref"].as_str().and_then(|it| self.root.pointer(it.get(1..)?));
        let branch = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].get(0));
        if let Some(inner) = referred.or(branch) {
            return self.sample(inner, depth + 1);
        }
        match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
            Some("string") => json!(ANSWER),
            Some("integer" | "number") => schema.get("minimum").cloned().unwrap_or(json!(1)),
            Some("boolean") => json!(true),
            Some("null") => Value::Null,
            Some("array") => {
                let count = schema["minItems"].as_u64().unwrap_or(1).clamp(1, 100);
                let items = (0..count).map(|_| self.sample(&schema["items"], depth + 1));
                items.filter(|item| !item.is_null()).collect()
            }
            _ => (schema["properties"].as_object().into_iter().flatten())
                .map(|(name, field)| (name.as_str(), self.sample(field, depth + 1)))
                .collect(),
        }
    }
}
