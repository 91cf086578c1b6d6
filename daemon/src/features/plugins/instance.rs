//! One plugin in one session. Its process starts when a handler is first needed, and again after
//! a limit has ended it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, bail};
use cxagent_core::agent::AgentContext;
use cxagent_core::tool::ToolCaller;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::lua::messages::{Answer, Job, Manifest, Reply, Request};
use super::process::{MAX_TEXT_CHARS, PluginProcess, error_of};
use crate::features::scripts::Source;

/// One run of a handler may make this many tool calls and notices.
const MAX_CALLS: usize = 1000;
/// Lua may go on computing for this long after a cancel. Then the process is killed.
const CANCEL_GRACE: Duration = Duration::from_secs(2);
const CANCELLED: &str = "it was cancelled";

static NEXT_JOB_ID: AtomicU64 = AtomicU64::new(0);

/// The agent for which a handler runs, and the means to call its tools.
pub struct HandlerContext<'a> {
    pub agent: &'a AgentContext,
    pub cancel: &'a CancellationToken,
    pub tools: &'a dyn ToolCaller,
}

pub struct Instance {
    pub name: String,
    pub folder: Option<PathBuf>,
    pub manifest: Arc<Manifest>,
    source: Source,
    /// This is locked while Lua runs, and never while a handler waits.
    process: Mutex<Option<PluginProcess>>,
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

    pub fn is_same_version(&self, other: &Self) -> bool {
        self.name == other.name && self.source.digest() == other.source.digest()
    }

    /// Runs a handler to its end, and serves its calls.
    pub async fn run_job(&self, job: Job, context: HandlerContext<'_>) -> Result<Answer> {
        let id = NEXT_JOB_ID.fetch_add(1, Relaxed);
        let mut request = Request::Start { id, job, context: lua_context(context.agent) };
        for _ in 0..=MAX_CALLS {
            let grace_is_over = async {
                context.cancel.cancelled().await;
                tokio::time::sleep(CANCEL_GRACE).await;
            };
            let reply = tokio::select! {
                reply = self.send(&request) => reply?,
                () = grace_is_over => bail!(CANCELLED),
            };
            let value = match reply {
                Reply::Done(answer) => return Ok(answer),
                Reply::Call { .. } if context.cancel.is_cancelled() => bail!(CANCELLED),
                Reply::Call { tool, args } => {
                    let result = context.tools.call_tool(&self.name, &tool, args).await;
                    json!({"ok": !result.is_error, "output": result.text, "exit_code": result.exit_code})
                }
                Reply::Notice { level, text } => {
                    let text = format!("{}: {text:.MAX_TEXT_CHARS$}", self.name);
                    context.agent.root().transaction()?.notice(level, text)?;
                    Value::Null
                }
                other => return Err(error_of(other)),
            };
            request = Request::Resume { id, value };
        }
        bail!("it made over {MAX_CALLS} calls; does a loop never end?")
    }

    /// The process is put back only after its reply, so dropping this future kills it.
    async fn send(&self, request: &Request) -> Result<Reply> {
        let mut idle = self.process.lock().await;
        if idle.as_mut().is_some_and(PluginProcess::has_exited) {
            *idle = None;
        }
        let mut process = match idle.take() {
            Some(process) => process,
            None => self.start_process().await?,
        };
        let reply = process.call(request).await?;
        if !matches!(reply, Reply::Fatal(_)) {
            *idle = Some(process);
        }
        Ok(reply)
    }

    async fn start_process(&self) -> Result<PluginProcess> {
        let mut process = PluginProcess::start(&self.name)?;
        process.load(&self.source, true).await?;
        Ok(process)
    }
}

/// Returns the fields of the `ctx` that a handler gets.
fn lua_context(agent: &AgentContext) -> Value {
    let root = agent.root();
    let agent_type = agent.session.state().origin.agent_type.clone();
    json!({
        "session_id": root.session.id,
        "cwd": agent.session.cwd(),
        "turn_id": root.turn_id(),
        "agent": agent_type,
    })
}
