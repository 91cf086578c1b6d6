//! Runs a workflow's script, and serves its host functions on a stage that is real or canned.

use std::path::PathBuf;

use cxagent_core::config::Config;
use cxagent_core::session::title;
use cxagent_protocol::WorkflowProgress;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::header::Loaded;
use super::task::Task;
use crate::features::scripts::rhai::{Call, Input, Step};

pub const MAX_VALUE_BYTES: usize = 1 << 20;
const MAX_LOGS: usize = 5000;
const MAX_SCRATCH_WRITES: usize = 1000;
const MAX_SCRATCH_MIB: usize = 64;

/// Where a script's calls take effect. An error ends the script.
pub trait Stage: Send {
    fn config(&self) -> &Config;

    /// Gives the results in the order of the tasks.
    fn agents(&mut self, tasks: &[Task])
    -> impl Future<Output = Result<Vec<Value>, String>> + Send;

    fn progress(&mut self, progress: WorkflowProgress) -> Result<(), String>;

    fn scratch(&self, name: &str, text: &str) -> Result<PathBuf, String>;
}

struct Director<'a, S> {
    stage: &'a mut S,
    max_agents: usize,
    agents: usize,
    logs: usize,
    scratch_writes: usize,
    scratch_bytes: usize,
}

/// Gives the script's result. Agents that are at work when `cancel` fires are still awaited.
pub async fn direct(
    Loaded { mut program, header }: Loaded,
    args: Value,
    stage: &mut impl Stage,
    cancel: &CancellationToken,
) -> Result<Value, String> {
    let max_agents = header.max_agents as usize;
    let mut director =
        Director { stage, max_agents, agents: 0, logs: 0, scratch_writes: 0, scratch_bytes: 0 };
    let mut input = Input::Start { variables: Map::from_iter([("args".into(), args)]), keep: None };
    loop {
        let step = cancel.run_until_cancelled(program.step(input)).await;
        let Call { function, arguments, line } = match step.ok_or("it was stopped")?? {
            Step::Call(call) => call,
            Step::Ended { value, .. } if value.to_string().len() > MAX_VALUE_BYTES => {
                let reason = "its result is over 1 MiB; write it with `scratch`, and give the path";
                return Err(program.fault(None, reason));
            }
            Step::Ended { value, .. } => return Ok(value),
        };
        let served = director.serve(&function, &arguments).await;
        input = served.map_err(|reason| program.fault(line, format!("{function}: {reason}")))?;
    }
}

impl<S: Stage> Director<'_, S> {
    async fn serve(&mut self, function: &str, arguments: &[Value]) -> Result<Input, String> {
        use Value::{Array, String as Text};
        Ok(Input::Return(match (function, arguments) {
            ("agent", [Text(prompt), options @ ..]) if options.iter().all(Value::is_object) => {
                let mut task = options.first().cloned().unwrap_or_default();
                task["prompt"] = json!(prompt);
                self.agents(&[task]).await?.remove(0)
            }
            ("agent", _) => return Err("give a text, and any options as a map".into()),
            ("parallel", [Array(tasks)]) => self.agents(tasks).await?.into(),
            ("parallel", _) => return Err("give an array of maps, each with a prompt".into()),
            ("phase", [text]) => self.progress(WorkflowProgress {
                phase: Some(title(&plain(text))),
                run_id: String::new(),
                text: None,
            })?,
            ("log", [text]) => {
                let text = Some(format!("{:.2000}", plain(text)));
                self.progress(WorkflowProgress { text, run_id: String::new(), phase: None })?
            }
            ("scratch", [Text(name), Text(text)]) => json!(self.scratch(name, text)?),
            ("scratch", _) => return Err("give a name and a text; `json_encode` makes one".into()),
            ("budget", []) => json!(self.max_agents - self.agents),
            ("json_encode", [value]) => value.to_string().into(),
            ("complete", value) => return Ok(Input::End(value.first().cloned().into())),
            _ => return Err("there is no such function".into()),
        }))
    }

    async fn agents(&mut self, tasks: &[Value]) -> Result<Vec<Value>, String> {
        self.agents += tasks.len();
        if self.agents > self.max_agents {
            return Err(format!(
                "this makes {} agents, and the limit is {}; check `budget()`, or raise max_agents \
                 in meta",
                self.agents, self.max_agents
            ));
        }
        let tasks = tasks.iter().map(|task| Task::read(task.clone(), self.stage.config()));
        let tasks: Vec<_> = tasks.collect::<Result<_, _>>()?;
        self.stage.agents(&tasks).await
    }

    fn progress(&mut self, progress: WorkflowProgress) -> Result<Value, String> {
        self.logs += 1;
        if self.logs > MAX_LOGS {
            return Err(format!("a run may call `log` and `phase` {MAX_LOGS} times"));
        }
        self.stage.progress(progress).map(|()| Value::Null)
    }

    fn scratch(&mut self, name: &str, text: &str) -> Result<PathBuf, String> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
        if !(1..=100).contains(&name.len()) || name.starts_with('.') || !name.chars().all(is_plain)
        {
            return Err(format!("{name:?} is no plain file name, such as \"notes.md\""));
        }
        self.scratch_writes += 1;
        self.scratch_bytes += text.len();
        if self.scratch_writes > MAX_SCRATCH_WRITES || self.scratch_bytes > MAX_SCRATCH_MIB << 20 {
            return Err(format!(
                "a run may write {MAX_SCRATCH_WRITES} times, and {MAX_SCRATCH_MIB} MiB in all"
            ));
        }
        self.stage.scratch(name, text)
    }
}

/// A text as it is, and any other value as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
