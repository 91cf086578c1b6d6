//! Carrying out one call, for the model or for a plugin. Every call passes the gate here.

use std::sync::Arc;

use cxagent_permission::Access;
use cxagent_protocol::{Approver, PluginCalled, SessionUpdated, ToolCall, ToolOutput, ToolStarted};
use cxagent_provider::Keys;
use tokio_util::sync::CancellationToken;

use super::context::AgentContext;
use super::deltas::DeltaBuffer;
use super::gate::Gate;
use super::toolset::Toolset;
use crate::session::{PrivateEntry, Result, new_short_id};
use crate::tool::{CallContext, Keep, Nest, PreparedCall, Tool, ToolResult, Workspace};

pub(super) const MAX_OUTPUT: usize = 50_000;
const MAX_NESTING: usize = 8;

/// An agent's tools, with all that it takes to call them.
#[derive(Clone)]
pub struct ToolRunner {
    pub agent: Arc<AgentContext>,
    pub cancel: CancellationToken,
    pub(super) toolset: Arc<Toolset>,
    pub(super) workspace: Workspace,
    keys: Arc<Keys>,
    /// The plugins whose calls led here, the innermost last. The model's own calls have none.
    pub(super) callers: Vec<String>,
    /// The plugins whose hooks led here. They don't hear of what they cause.
    pub(super) suppressed_hooks: Vec<String>,
}

impl ToolRunner {
    pub fn new(agent: Arc<AgentContext>, toolset: Arc<Toolset>, cancel: CancellationToken) -> Self {
        let root = agent.root();
        let unsaved = root.session.state().turns.running.as_ref().map(|turn| turn.unsaved.clone());
        let keys = Arc::new(agent.core.providers.keys(&agent.config().providers, &agent.env));
        let workspace = Workspace {
            cwd: agent.session.cwd(),
            env: keys.remove_from(agent.env.clone()),
            output_cap: MAX_OUTPUT,
            output_dir: agent.log_dir(),
            shell_timeout: agent.config().shell_timeout,
            unsaved: unsaved.unwrap_or_default(),
            jobs: root.session.jobs().clone(),
        };
        Self {
            agent,
            cancel,
            toolset,
            workspace,
            keys,
            callers: Vec::new(),
            suppressed_hooks: Vec::new(),
        }
    }

    /// A selection narrows only what the model is offered, so a plugin has the spare tools too.
    pub(super) fn tool(&self, name: &str) -> Result<&Arc<dyn Tool>, String> {
        let Toolset { tools, spare, withheld, .. } = &*self.toolset;
        let tools = || tools.iter().chain(spare.iter().filter(|_| !self.callers.is_empty()));
        tools().find(|tool| tool.name() == name).ok_or_else(|| {
            if withheld.iter().any(|withheld| withheld == name) {
                return format!("The tool {name} is not available here. Work without it.");
            }
            let names: Vec<_> = tools().map(|tool| tool.name()).collect();
            format!("There is no such tool as {name}. The tools are: {}.", names.join(", "))
        })
    }

    /// Gives nothing if a stop kept the call from starting.
    #[tracing::instrument(name = "call", level = "error", skip_all, fields(id = %call.call_id, tool = %call.name))]
    pub(super) async fn perform(
        self: &Arc<Self>,
        call: &ToolCall,
        mut action: Box<dyn PreparedCall>,
    ) -> Result<Option<ToolResult>> {
        let agent = &self.agent;
        let gate = self.gate(call);
        let access = action.access();
        let summary = action.summary();
        let admitted = match self.run_before_hooks(call, &access).await? {
            Some(refusal) => Err(refusal),
            None => gate.admit(&access, &summary, action.preview(&self.workspace)).await?,
        };
        let grant = match admitted {
            _ if self.cancel.is_cancelled() => return Ok(None),
            Ok(grant) => grant,
            Err(refusal) => {
                // The reason stays out of the daemon's log, because it may quote the arguments.
                tracing::info!("call refused");
                return Ok(Some(ToolResult::error(refusal)));
            }
        };
        let child_id = match action.create_child() {
            Ok(child_id) => child_id,
            Err(problem) => return Ok(Some(ToolResult::error(problem))),
        };
        if child_id.is_some() {
            agent.core.providers.release(&agent.caller());
        }
        let call_id = call.call_id.clone();
        let name = call.name.clone();
        let approved_by = grant.by;
        self.report_start(ToolStarted { call_id, name, summary, approved_by, child_id })?;
        // After a crash the log must show every call that may have had an effect.
        if !matches!(access, Access::Read(_)) {
            agent.session.committed().await?;
        }
        let is_the_models = self.callers.is_empty();
        let last_hash = match &access {
            Access::Write(path) if is_the_models => {
                agent.session.state().file_hashes.get(path).cloned()
            }
            _ => None,
        };
        let live = Arc::new(DeltaBuffer::default());
        let stream = live.clone();
        let call_id = call.call_id.clone();
        let keys = self.keys.clone();
        let workspace = self.workspace_for(&access, approved_by);
        let terms = CallContext {
            id: call_id.clone(),
            grant,
            is_the_models,
            last_hash,
            cancel: self.cancel.clone(),
            live: Arc::new(move |text| {
                if is_the_models {
                    let mut text = text.to_owned();
                    keys.hide(&mut text);
                    stream.push(ToolOutput { call_id: call_id.clone(), text })
                }
            }),
            gate: gate.into_callback(),
            keep: self.keeper(),
            ask: self.asker(),
            nest: self.nest(),
        };
        let mut output = live.during(agent, action.run(&workspace, terms)).await?;
        self.keys.hide(&mut output.text);
        if let Some(diff) = &mut output.diff {
            self.keys.hide(diff);
        }
        self.run_after_hooks(call, &access, output).await.map(Some)
    }

    /// A command that nobody approved gets no credentials, unless the config lists them.
    fn workspace_for(&self, access: &Access, approved_by: Approver) -> Workspace {
        let mut workspace = self.workspace.clone();
        let is_unapproved = matches!(approved_by, Approver::Boundary | Approver::Classifier);
        if is_unapproved && matches!(access, Access::Command { .. }) {
            workspace.env = workspace.env.without_credentials(&self.agent.config().sandbox.env);
        }
        workspace
    }

    pub(super) fn gate(self: &Arc<Self>, call: &ToolCall) -> Gate {
        Gate { runner: self.clone(), call: call.clone() }
    }

    fn report_start(&self, started: ToolStarted) -> Result<()> {
        let mut transaction = self.agent.transaction()?;
        let Some(plugin) = self.callers.last().cloned() else {
            transaction.emit(started)?;
            return Ok(());
        };
        let ToolStarted { call_id, name, summary, approved_by, child_id, .. } = started;
        transaction.emit(PluginCalled { plugin, call_id, name, summary, approved_by, child_id })?;
        Ok(())
    }

    /// A sub-agent's edits are undone with the top-level turn, so they go to that session's log.
    fn keeper(&self) -> Keep {
        let session = self.agent.root().session.clone();
        Arc::new(move |edit, old| {
            let kept = session.transaction().and_then(|mut log| log.keep_for_undo(edit, old));
            kept.and_then(|()| tokio::runtime::Handle::current().block_on(session.committed()))
                .map_err(|error| format!("Nothing was written: {error}"))
        })
    }

    pub fn nest(self: &Arc<Self>) -> Nest {
        let outer = self.clone();
        Arc::new(move |plugin, name, arguments| {
            let mut inner = Self::clone(&outer);
            inner.callers.push(plugin);
            inner.workspace.output_cap = MAX_OUTPUT;
            let call = ToolCall { call_id: new_short_id(), name, arguments };
            Box::pin(async move {
                let output = Arc::new(inner).call_for_plugin(call).await;
                output.unwrap_or_else(|error| ToolResult::error(error.message))
            })
        })
    }

    /// The model doesn't see the result, so no file counts as read and no skill as loaded.
    async fn call_for_plugin(self: Arc<Self>, call: ToolCall) -> Result<ToolResult> {
        if self.callers.len() > MAX_NESTING {
            return Ok(ToolResult::error(format!(
                "Plugins' calls are nested over {MAX_NESTING} deep."
            )));
        }
        let tool = self.tool(&call.name);
        let action = match tool.and_then(|tool| tool.prepare(&call.arguments, &self.workspace)) {
            Ok(action) => action,
            Err(problem) => return Ok(ToolResult::error(problem)),
        };
        let access = action.access();
        let output = self.perform(&call, action).await?;
        let mut output = output.unwrap_or_else(|| ToolResult::error("Cancelled."));
        if let (Access::Write(path), Some(_)) = (access, &output.diff) {
            self.agent.report(&PrivateEntry::Changed { path })?;
        }
        if let todos @ Some(_) = output.todos.take() {
            self.agent.transaction()?.emit(SessionUpdated { todos, ..Default::default() })?;
        }
        Ok(output)
    }
}
