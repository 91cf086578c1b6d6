//! The state that an agent's tool calls share. `execute.rs` carries out one call, and `dispatch.rs`
//! the calls of a reply.

use std::sync::Arc;

use cxagent_protocol::{CheckStarted, SessionKind, ToolCall};
use tokio_util::sync::CancellationToken;

use super::context::AgentContext;
use super::toolset::Toolset;
use crate::tool::{Tool, ToolError, Workspace};

/// The text of a result is never longer than this, however large the context window is.
pub(super) const MAX_OUTPUT_BYTES: usize = 50_000;

/// An agent's tools, with all that it takes to call them.
#[derive(Clone)]
pub struct ToolRunner {
    pub agent: Arc<AgentContext>,
    pub cancel: CancellationToken,
    pub(super) toolset: Arc<Toolset>,
    pub workspace: Workspace,
    /// The plugins and scripts whose calls led here, the innermost last. The model's own calls have none.
    pub(super) callers: Vec<String>,
    /// The handlers whose hooks led here. Their hooks don't run for the calls that they cause.
    pub(super) suppressed_hooks: Vec<String>,
    /// The check that this runner runs. It is the user's command, so no hook or ask comes before it.
    pub(super) check: Option<CheckStarted>,
    /// What the hooks have said of the one call that this runner takes to the gate.
    pub(super) ruling: Ruling,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Ruling {
    pub allows: bool,
    /// Why only a person may approve the call.
    pub must_ask: Option<String>,
}

impl ToolRunner {
    pub fn new(agent: Arc<AgentContext>, toolset: Arc<Toolset>, cancel: CancellationToken) -> Self {
        let root = agent.root();
        let unsaved = root.session.unsaved();
        let keys = Arc::new(agent.core.providers.keys(&agent.config().providers, &agent.env));
        let is_one_shot = root.session.state().kind == SessionKind::OneShot;
        let env = agent.env.clone().with_all(&root.session.hook_memory().lock().exports);
        let workspace = Workspace {
            cwd: agent.session.cwd(),
            env: keys.remove_from(env),
            keys,
            output_cap: MAX_OUTPUT_BYTES,
            output_dir: agent.log_dir(),
            shell_timeout: agent.config().shell_timeout,
            unsaved,
            jobs: root.session.jobs().clone(),
            agent: agent.session.id.clone(),
            has_job_tool: toolset.tools.iter().any(|tool| tool.flags().manages_jobs),
            // The client of a one-shot run closes the session, unless it has detached.
            jobs_end_with_run: is_one_shot && root.session.clients() > 0,
            enclosure: root.session.enclosure().clone(),
            temp_dir: agent.core.scratch.temp_dir(&root.session.id),
            has_own_tmp: agent.has_own_tmp(),
            scratch: agent.core.scratch.clone(),
            limits: agent.config().sandbox.limits,
        };
        Self {
            agent,
            cancel,
            toolset,
            workspace,
            callers: Vec::new(),
            suppressed_hooks: Vec::new(),
            check: None,
            ruling: Ruling::default(),
        }
    }

    pub(super) fn is_for_model(&self) -> bool {
        self.callers.is_empty() && self.check.is_none()
    }

    /// The call as its tool understands it. The log keeps the model's own spelling.
    pub(super) fn normalized(&self, call: &ToolCall) -> ToolCall {
        let arguments = self.tool(&call.name).ok().and_then(|tool| tool.normalize(&call.arguments));
        ToolCall {
            call_id: call.call_id.clone(),
            name: call.name.clone(),
            arguments: arguments.unwrap_or_else(|| call.arguments.clone()),
        }
    }

    /// Finds a tool by its name. A selection narrows only what the model is offered, so a plugin
    /// has the deselected tools too.
    pub(super) fn tool(&self, name: &str) -> Result<&Arc<dyn Tool>, ToolError> {
        let toolset = &self.toolset;
        let deselected = if self.is_for_model() { &[] } else { toolset.deselected.as_slice() };
        let callable = || toolset.tools.iter().chain(deselected);
        if let Some(tool) = callable().chain(&toolset.on_demand).find(|tool| tool.name() == name) {
            return Ok(tool);
        }
        if toolset.withheld.iter().any(|tool| tool.name == name) {
            return Err(format!("The tool {name} is not available here. Work without it.").into());
        }
        let names: Vec<_> = callable().map(|tool| tool.name()).collect();
        let names = names.join(", ");
        Err(format!("There is no such tool as {name}. The tools are: {names}.").into())
    }
}
