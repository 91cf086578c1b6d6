//! One plugin in one session. Its process starts when a handler is first needed, and again after
//! a limit has ended it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cxagent_core::agent::{AgentContext, ToolRunner};
use cxagent_core::tool::ToolCaller;
use cxagent_os::Process;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::lua::{Answer, Job, Load, Manifest, Order, RUN_LUA, Step};
use crate::features::scripts::Source;

const MAX_REQUESTS: usize = 1000;
const MAX_LOG_LINES: usize = 200;
/// In characters, for a notice and for an error.
const MAX_TEXT: usize = 4000;
/// How long Lua may go on computing after a cancel. Then the process is killed.
const GRACE: Duration = Duration::from_secs(2);
const CANCELLED: &str = "it was cancelled";

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

pub struct Instance {
    pub name: String,
    pub folder: Option<PathBuf>,
    pub source: Source,
    pub manifest: Arc<Manifest>,
    /// Locked while Lua runs, and never while a handler waits.
    process: Mutex<Option<Process>>,
}

/// Where a handler runs.
pub struct Context<'a> {
    pub agent: &'a AgentContext,
    pub cancel: &'a CancellationToken,
    pub tools: &'a dyn ToolCaller,
}

impl Instance {
    pub fn new(
        name: String,
        folder: Option<PathBuf>,
        source: Source,
        manifest: Arc<Manifest>,
    ) -> Self {
        Self { name, folder, source, manifest, process: Mutex::default() }
    }

    /// Runs a handler to its end, and serves its calls.
    pub async fn run(&self, job: Job, context: Context<'_>) -> Result<Answer, String> {
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let mut order = Order::Start { id, job, context: context.fields() };
        for _ in 0..=MAX_REQUESTS {
            let out_of_patience = async {
                context.cancel.cancelled().await;
                tokio::time::sleep(GRACE).await;
            };
            let step = tokio::select! {
                step = self.advance(&order) => step?,
                () = out_of_patience => return Err(CANCELLED.into()),
            };
            let value = match step {
                Step::Done(answer) => return Ok(answer),
                Step::Call { .. } if context.cancel.is_cancelled() => return Err(CANCELLED.into()),
                Step::Call { tool, args } => {
                    let output = context.tools.call_tool(&self.name, &tool, args).await;
                    json!({"ok": !output.is_error, "output": output.text})
                }
                Step::Notice { level, text } => {
                    let text = format!("{}: {text:.MAX_TEXT$}", self.name);
                    let transaction = context.agent.root().transaction();
                    transaction
                        .and_then(|mut transaction| transaction.notice(level, text))
                        .map_err(|it| it.message)?;
                    Value::Null
                }
                other => return Err(reason(other)),
            };
            order = Order::Resume { id, value };
        }
        Err(format!("it made over {MAX_REQUESTS} calls; does a loop never end?"))
    }

    /// The process is put back only after a whole exchange, so giving one up kills it.
    async fn advance(&self, order: &Order) -> Result<Step, String> {
        let mut slot = self.process.lock().await;
        slot.take_if(Process::has_ended);
        let mut process = match slot.take() {
            Some(process) => process,
            None => {
                let mut process = Process::start(RUN_LUA)?;
                load(&mut process, &self.name, &self.source, true).await?;
                process
            }
        };
        let step = exchange(&mut process, &self.name, order).await?;
        *slot = Some(process).filter(|_| !matches!(step, Step::Fatal(_)));
        Ok(step)
    }
}

impl<'a> Context<'a> {
    pub fn of(runner: &'a ToolRunner) -> Self {
        Self { agent: &runner.agent, cancel: &runner.cancel, tools: runner }
    }

    fn fields(&self) -> Value {
        let session = &self.agent.session;
        let root = self.agent.root();
        let agent = session.state().origin.agent_type.clone();
        let id = &root.session.id;
        let turn_id = root.turn_id();
        json!({"session_id": id, "cwd": session.cwd(), "turn_id": turn_id, "agent": agent})
    }
}

/// Compiles every file in a new process, and runs `init.lua` if it may.
pub async fn load(
    process: &mut Process,
    name: &str,
    source: &Source,
    may_run: bool,
) -> Result<Manifest, String> {
    let load = Load { name: name.into(), files: source.files.clone(), may_run };
    match exchange(process, name, &load).await? {
        Step::Loaded(manifest) => Ok(manifest),
        other => Err(reason(other)),
    }
}

async fn exchange(
    process: &mut Process,
    name: &str,
    message: &(impl serde::Serialize + Sync),
) -> Result<Step, String> {
    process.send(message).await?;
    let mut lines = 0;
    loop {
        match process.receive().await? {
            Step::Log(line) if lines < MAX_LOG_LINES => tracing::info!("plugin {name}: {line:?}"),
            Step::Log(_) if lines == MAX_LOG_LINES => tracing::info!("plugin {name} logs too much"),
            Step::Log(_) => {}
            step => return Ok(step),
        }
        lines += 1;
    }
}

fn reason(step: Step) -> String {
    match step {
        Step::Failed(reason) | Step::Fatal(reason) => format!("{reason:.MAX_TEXT$}"),
        _ => "its process answered out of turn".into(),
    }
}
