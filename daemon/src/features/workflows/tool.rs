//! `workflow`.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_core::agent::AgentContext;
use cxagent_core::session::{Error, Result, SharedBudget};
use cxagent_core::tool::{
    self, Arguments, CallContext, Kind, Parameter, Prepared, PreparedCall, ToolFlags, ToolResult,
    Workspace, optional,
};
use cxagent_permission::Access;
use cxagent_protocol::{
    Ask, AskClosed, AskKind, GetWorkflowRun, Resolution, ResumeWorkflow, ScriptKind, StartWorkflow,
    StopWorkflow, ValidateWorkflow, WorkflowRun,
};
use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};

use super::header::check;
use super::run::Launch;
use super::{format, methods};
use crate::daemon::Daemon;
use crate::features::scripts::{Catalog, listing, parse_args};

const WORKFLOW: &str = "workflow";
const ACTIONS: &[&str] = &["list", "validate", "start", "inspect", "stop", "resume"];
const PARAMETERS: &[Parameter] = &[
    Parameter { name: "action", kind: Kind::Choice(ACTIONS), is_required: true },
    optional("name", Kind::Text),
    optional("args", Kind::Document),
    optional("run", Kind::Text),
];
/// A result starts a turn, which could start a run again, with nobody watching.
const MAX_GENERATIONS: u32 = 10;

#[derive(Clone)]
pub struct WorkflowTool {
    pub daemon: Arc<Daemon>,
    pub agent: Arc<AgentContext>,
    spec: Arc<ToolSpec>,
}

impl WorkflowTool {
    pub fn new(daemon: Arc<Daemon>, agent: Arc<AgentContext>) -> Self {
        let spec = tool::spec(WORKFLOW, include_str!("prompts/workflow.md"), PARAMETERS);
        Self { daemon, agent, spec: Arc::new(spec) }
    }
}

impl tool::Tool for WorkflowTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn flags(&self) -> ToolFlags {
        ToolFlags { top_level_only: true, delegating: true, ..ToolFlags::NONE }
    }

    fn prepare(&self, arguments: &Map<String, Value>, _: &Workspace) -> Prepared {
        let arguments = Arguments::check(WORKFLOW, PARAMETERS, arguments)?;
        let [action, name, run] = ["action", "name", "run"].map(|it| arguments.text(it).to_owned());
        if name.is_empty() && matches!(action.as_str(), "validate" | "start") {
            return Err(format!("`name` is missing; say which workflow to {action}.").into());
        }
        let name = name.strip_suffix(".rhai").unwrap_or(&name).into();
        let args = parse_args(arguments.text("args")).map_err(|error| error.message)?;
        let Self { daemon, agent, .. } = self.clone();
        let run_id = Some(run).filter(|it| !it.is_empty());
        Ok(Box::new(Use { daemon, agent, action, name, args, run_id }))
    }
}

struct Use {
    daemon: Arc<Daemon>,
    agent: Arc<AgentContext>,
    action: String,
    name: String,
    args: Option<Value>,
    run_id: Option<String>,
}

#[async_trait]
impl PreparedCall for Use {
    fn summary(&self) -> String {
        let subject = self.run_id.as_ref().unwrap_or(&self.name);
        format!("Workflow: {} {subject}", self.action).trim_end().into()
    }

    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        match self.perform(&call).await {
            Ok(text) => ToolResult::text(tool::cap(text, workspace, &call.id)),
            Err(error) => ToolResult::error(tool::cap(error.message, workspace, &call.id)),
        }
    }
}

impl Use {
    async fn perform(&self, call: &CallContext) -> Result<String> {
        let daemon = self.daemon.clone();
        let session = &self.agent.session;
        let session_id = session.id.to_string();
        let run_id = self.run_id.clone();
        let name = self.name.clone();
        let args = self.args.clone();
        let launch = match self.action.as_str() {
            "validate" => {
                let request = ValidateWorkflow { cwd: session.cwd(), name, args };
                let tried = call.cancel.run_until_cancelled(methods::validate(daemon, request));
                let tried = tried.await.ok_or_else(|| Error::invalid("The turn was stopped."))?;
                return tried.map(|trial| format::trial(&trial));
            }
            "inspect" => {
                let report = methods::get(daemon, GetWorkflowRun { session_id, run_id });
                return report.await.map(|report| format::report(&report));
            }
            "stop" => {
                let run = methods::stop(daemon, StopWorkflow { session_id, run_id });
                return run.await.map(|run| format::line(&run));
            }
            "start" => {
                let request = StartWorkflow {
                    session_id,
                    name,
                    args,
                    overrides: None,
                    env: None,
                    hand_over: None,
                };
                methods::starting(daemon, request)?
            }
            "resume" => {
                let request = ResumeWorkflow { session_id, run_id, overrides: None, env: None };
                methods::resuming(daemon, request)?
            }
            _ => return self.list().await,
        };
        self.launch(launch, call).await
    }

    async fn list(&self) -> Result<String> {
        let cwd = &self.agent.session.cwd();
        let mut lines = vec![listing(&self.daemon, ScriptKind::Workflow, cwd).await?];
        let state = self.agent.session.state();
        lines.extend(state.workflows.all().iter().map(|workflow| format::line(&workflow.run)));
        Ok(lines.join("\n"))
    }

    async fn launch(&self, mut launch: Launch, call: &CallContext) -> Result<String> {
        launch.request.generation = self.generation()?;
        // By taking a run up, a model must not get what another turn or a command was allowed.
        launch.request.overrides = self.agent.request.overrides.clone();
        let turn_id = self.agent.request.budget_id().into();
        launch.request.budget =
            self.agent.request.budget.tokens.map(|tokens| SharedBudget { turn_id, tokens });
        launch.request.reports_to_agent = true;
        launch.env = Some(self.agent.env.clone());
        self.seek_approval(&launch.name, call).await?;
        let WorkflowRun { id, name, .. } = methods::launch(launch).await?;
        Ok(format!("Run {id} of {name} is under way. Its result will come as a message."))
    }

    fn generation(&self) -> Result<u32> {
        let state = self.agent.session.state();
        let mut runs = state.workflows.all().iter();
        let cause = runs.rfind(|it| it.run.turn_id.as_deref() == self.agent.turn_id());
        match cause.map_or(0, |workflow| workflow.request.generation + 1) {
            MAX_GENERATIONS.. => Err(Error::invalid(format!(
                "{MAX_GENERATIONS} runs have followed each other with no word from the user. Tell \
                 them how things stand."
            ))),
            generation => Ok(generation),
        }
    }

    /// Shows a project's script to the person, if one is there. No policy answers such an ask.
    async fn seek_approval(&self, name: &str, call: &CallContext) -> Result<()> {
        let cwd = self.agent.session.cwd();
        let catalog = Catalog::of(&self.daemon.core, ScriptKind::Workflow, &cwd)?;
        let script = catalog.find(name)?;
        let Some(source) = script.source.as_ref().ok().filter(|_| !script.is_approved) else {
            return Ok(());
        };
        check(name, source).await.map_err(Error::invalid)?;
        let lines = source.files.values().flat_map(|text| text.lines());
        let lines: Vec<_> = lines.map(|line| format!("+{line}\n")).collect();
        let ask = Ask {
            kind: AskKind::Permission,
            summary: format!("Approve the workflow {name}, and run it"),
            call_id: Some(call.id.clone()),
            tool: Some(WORKFLOW.into()),
            paths: script.path.clone().map(|path| vec![path]),
            reason: Some(
                "It is new or was edited. Once approved, it may run until it is edited.".into(),
            ),
            diff: Some(format!("@@ -0,0 +1,{} @@\n{}", lines.len(), lines.concat())),
            ask_id: String::new(),
            child_id: None,
            arguments: None,
            rule: None,
            questions: None,
            plugin: None,
        };
        match call.host.ask(ask).await? {
            // The start then names the command that approves it.
            None => Ok(()),
            Some(AskClosed { decision: Resolution::Allow | Resolution::Always, .. }) => {
                catalog.approve(name, &source.digest()).map(drop)
            }
            Some(AskClosed { reason, .. }) => {
                let reason = reason.unwrap_or_default();
                Err(Error::invalid(format!("The user did not approve it. {reason}").trim_end()))
            }
        }
    }
}
