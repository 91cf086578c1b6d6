//! Runs a workflow's script, and serves the functions that it calls.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use cxagent_core::config::Config;
use cxagent_core::session::title;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::header::CompiledWorkflow;
use super::task::Task;
use crate::features::scripts::rhai::{Call, Request, Step};
use crate::features::scripts::{ToolOutcome, ToolRequest, plain_text};

/// This limit is for a run's arguments and for its result, as JSON.
pub const MAX_VALUE_BYTES: usize = 1 << 20;
const MAX_PROGRESS_CALLS: usize = 5000;
const MAX_TOOL_CALLS: usize = 1000;
const MAX_LOG_LINE_CHARS: usize = 2000;
const MAX_SCRATCH_WRITES: usize = 1000;
const MAX_SCRATCH_MIB: usize = 64;
const MAX_SCRATCH_NAME_BYTES: usize = 100;

/// Carries out what a script asks for, either for real or as a dry run. An error ends the script.
pub trait Backend: Send {
    fn config(&self) -> &Config;

    /// Returns the results in the order of the tasks.
    fn run_agents(&mut self, tasks: &[Task]) -> impl Future<Output = Result<Vec<Value>>> + Send;

    fn call_tool(
        &mut self,
        request: ToolRequest,
    ) -> impl Future<Output = Result<ToolOutcome>> + Send;

    fn report(&mut self, progress: Progress) -> Result<()>;

    fn write_scratch(&self, name: &str, text: &str) -> Result<PathBuf>;
}

pub enum Progress {
    Phase(String),
    Log(String),
}

/// Returns the script's result. Agents that are running when `cancel` fires are still awaited.
pub async fn run_script(
    workflow: CompiledWorkflow,
    args: Value,
    backend: &mut impl Backend,
    cancel: &CancellationToken,
) -> Result<Value> {
    let CompiledWorkflow { mut program, header } = workflow;
    let mut functions = Functions {
        backend,
        max_agents: header.max_agents as usize,
        agents: 0,
        tool_calls: 0,
        progress_calls: 0,
        scratch_writes: 0,
        scratch_bytes: 0,
    };
    let mut variables = Map::new();
    variables.insert("args".into(), args);
    let mut request = Request::Start { variables, keep: None };
    loop {
        let Some(step) = cancel.run_until_cancelled(program.step(request)).await else {
            bail!("it was stopped");
        };
        let Call { function, arguments, line } = match step? {
            Step::Call(call) => call,
            Step::Ended { value, .. } if value.to_string().len() > MAX_VALUE_BYTES => {
                let problem =
                    "its result is over 1 MiB; write it with `scratch`, and give the path";
                return Err(program.error(None, problem));
            }
            Step::Ended { value, .. } => return Ok(value),
        };
        let served = functions.call(&function, &arguments).await;
        request = served.map_err(|error| program.error(line, error.context(function)))?;
    }
}

/// The functions that a script can call, and how much of their limits it has used.
struct Functions<'a, B> {
    backend: &'a mut B,
    max_agents: usize,
    agents: usize,
    tool_calls: usize,
    progress_calls: usize,
    scratch_writes: usize,
    scratch_bytes: usize,
}

impl<B: Backend> Functions<'_, B> {
    async fn call(&mut self, function: &str, arguments: &[Value]) -> Result<Request> {
        let value = match (function, arguments) {
            ("agent", [Value::String(prompt)]) => self.agent(prompt, Map::new()).await?,
            ("agent", [Value::String(prompt), Value::Object(options)]) => {
                self.agent(prompt, options.clone()).await?
            }
            ("agent", _) => bail!("give a text, and any options as a map"),
            ("parallel", [Value::Array(tasks)]) => self.parallel(tasks).await?.into(),
            ("parallel", _) => bail!("give an array of maps, each with a prompt"),
            ("tool", _) => {
                self.tool_calls += 1;
                ensure!(
                    self.tool_calls <= MAX_TOOL_CALLS,
                    "a run may call it {MAX_TOOL_CALLS} times"
                );
                json!(self.backend.call_tool(ToolRequest::parse(arguments)?).await?)
            }
            ("phase", [text]) => {
                self.report(Progress::Phase(title(&plain_text(text))))?;
                Value::Null
            }
            ("log", [text]) => {
                self.report(Progress::Log(format!("{:.MAX_LOG_LINE_CHARS$}", plain_text(text))))?;
                Value::Null
            }
            ("scratch", [Value::String(name), Value::String(text)]) => {
                json!(self.scratch(name, text)?)
            }
            ("scratch", _) => bail!("give a name and a text; `json_encode` makes one"),
            ("budget", []) => json!(self.max_agents - self.agents),
            ("json_encode", [value]) => value.to_string().into(),
            ("complete", []) => return Ok(Request::End(Value::Null)),
            ("complete", [value]) => return Ok(Request::End(value.clone())),
            _ => bail!("there is no such function"),
        };
        Ok(Request::Return(value))
    }

    async fn agent(&mut self, prompt: &str, mut options: Map<String, Value>) -> Result<Value> {
        options.insert("prompt".into(), prompt.into());
        let mut results = self.parallel(&[Value::Object(options)]).await?;
        Ok(results.remove(0))
    }

    async fn parallel(&mut self, maps: &[Value]) -> Result<Vec<Value>> {
        self.agents += maps.len();
        ensure!(
            self.agents <= self.max_agents,
            "this makes {} agents, and the limit is {}; check `budget()`, or raise max_agents in \
             meta",
            self.agents,
            self.max_agents
        );
        let mut tasks = Vec::new();
        for map in maps {
            tasks.push(Task::parse(map.clone(), self.backend.config())?);
        }
        self.backend.run_agents(&tasks).await
    }

    fn report(&mut self, progress: Progress) -> Result<()> {
        self.progress_calls += 1;
        ensure!(
            self.progress_calls <= MAX_PROGRESS_CALLS,
            "a run may call `log` and `phase` {MAX_PROGRESS_CALLS} times"
        );
        self.backend.report(progress)
    }

    fn scratch(&mut self, name: &str, text: &str) -> Result<PathBuf> {
        ensure!(is_plain_file_name(name), "{name:?} is no plain file name, such as \"notes.md\"");
        self.scratch_writes += 1;
        self.scratch_bytes += text.len();
        if self.scratch_writes > MAX_SCRATCH_WRITES || self.scratch_bytes > MAX_SCRATCH_MIB << 20 {
            bail!("a run may write {MAX_SCRATCH_WRITES} times, and {MAX_SCRATCH_MIB} MiB in all");
        }
        self.backend.write_scratch(name, text)
    }
}

fn is_plain_file_name(name: &str) -> bool {
    (1..=MAX_SCRATCH_NAME_BYTES).contains(&name.len())
        && !name.starts_with('.')
        && name.chars().all(|letter| letter.is_alphanumeric() || "._-".contains(letter))
}
