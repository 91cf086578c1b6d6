//! The tool `workflow`.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_core::agent::AgentContext;
use cxagent_core::session::{Error, Result};
use cxagent_core::tool::{
    self, Arguments, CallContext, Gist, Kind, Parameter, Prepared, PreparedCall, Tool, ToolError,
    ToolFlags, ToolResult, Workspace, optional,
};
use cxagent_permission::Access;
use cxagent_protocol::{
    Ask, AskKind, GetWorkflowRun, Resolution, ResumeWorkflow, ScriptKind, StartWorkflow,
    StopWorkflow, ValidateWorkflow,
};
use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};

use super::header::{WorkflowChecker, compile};
use super::run::Launch;
use super::{format, methods};
use crate::daemon::Daemon;
use crate::features::scripts::{
    Catalog, Source, invalid_script, list_for_model, non_empty, parse_args,
};

const NAME: &str = "workflow";
const ACTIONS: &[&str] = &["list", "validate", "start", "inspect", "stop", "resume"];
const PARAMETERS: &[Parameter] = &[
    Parameter { name: "action", kind: Kind::Choice(ACTIONS), is_required: true },
    optional("name", Kind::Text),
    optional("args", Kind::Document),
    optional("run", Kind::Text),
];
/// A run's result starts a turn, which could start a run again, with nobody watching.
const MAX_GENERATIONS: u32 = 10;

pub struct WorkflowTool {
    daemon: Arc<Daemon>,
    agent: Arc<AgentContext>,
    spec: ToolSpec,
}

impl WorkflowTool {
    pub fn new(daemon: Arc<Daemon>, agent: Arc<AgentContext>) -> Self {
        let spec = tool::spec(NAME, include_str!("prompts/workflow.md"), PARAMETERS);
        Self { daemon, agent, spec }
    }
}

impl Tool for WorkflowTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn flags(&self) -> ToolFlags {
        ToolFlags { top_level_only: true, delegating: true, ..ToolFlags::NONE }
    }

    fn prepare(&self, arguments: &Map<String, Value>, _: &Workspace) -> Prepared {
        let arguments = Arguments::check(NAME, PARAMETERS, arguments)?;
        let action = arguments.text("action");
        let name = arguments.text("name");
        if name.is_empty() && matches!(action, "validate" | "start") {
            let problem = format!("`name` is missing; say which workflow to {action}.");
            return Err(ToolError::new(problem));
        }
        Ok(Box::new(WorkflowCall {
            daemon: self.daemon.clone(),
            agent: self.agent.clone(),
            action: action.to_owned(),
            name: name.strip_suffix(".rhai").unwrap_or(name).to_owned(),
            args: parse_args(arguments.text("args"))?,
            run_id: non_empty(arguments.text("run")),
        }))
    }
}

struct WorkflowCall {
    daemon: Arc<Daemon>,
    agent: Arc<AgentContext>,
    /// One of [`ACTIONS`].
    action: String,
    name: String,
    args: Option<Value>,
    run_id: Option<String>,
}

#[async_trait]
impl PreparedCall for WorkflowCall {
    fn summary(&self) -> String {
        let subject = self.run_id.as_ref().unwrap_or(&self.name);
        format!("Workflow: {} {subject}", self.action).trim_end().into()
    }

    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        match self.perform(&call).await {
            // Only the id of the new run tells one start from another.
            Ok(text) if self.action == "start" => {
                ToolResult::text(text).with_gist(Gist::Only(String::new()))
            }
            Ok(text) => ToolResult::text(tool::cap(text, workspace, &call.id)),
            Err(error) => ToolResult::error(tool::cap(error.message, workspace, &call.id)),
        }
    }
}

impl WorkflowCall {
    async fn perform(&self, call: &CallContext) -> Result<String> {
        let daemon = self.daemon.clone();
        let session_id = self.agent.session.id.to_string();
        let run_id = self.run_id.clone();
        let name = self.name.clone();
        let args = self.args.clone();
        match self.action.as_str() {
            "validate" => {
                let request = ValidateWorkflow { cwd: self.agent.session.cwd(), name, args };
                match call.cancel.run_until_cancelled(methods::validate(daemon, request)).await {
                    Some(trial) => Ok(format::trial(&trial?)),
                    None => Err(Error::invalid("The turn was stopped.")),
                }
            }
            "inspect" => {
                let report = methods::get(daemon, GetWorkflowRun { session_id, run_id }).await?;
                Ok(format::report(&report))
            }
            "stop" => {
                let run = methods::stop(daemon, StopWorkflow { session_id, run_id }).await?;
                Ok(format::summary(&run))
            }
            "start" => {
                let request = StartWorkflow { session_id, name, args, ..StartWorkflow::default() };
                self.launch(methods::prepare_start(daemon, request)?, call).await
            }
            "resume" => {
                let request = ResumeWorkflow { session_id, run_id, ..ResumeWorkflow::default() };
                self.launch(methods::prepare_resume(daemon, request)?, call).await
            }
            _ => self.list().await,
        }
    }

    async fn list(&self) -> Result<String> {
        let cwd = self.agent.session.cwd();
        let mut lines = vec![list_for_model(&self.daemon.core, &WorkflowChecker, &cwd).await?];
        for workflow in self.agent.session.state().workflows.all() {
            lines.push(format::summary(&workflow.run));
        }
        Ok(lines.join("\n"))
    }

    async fn launch(&self, mut launch: Launch, call: &CallContext) -> Result<String> {
        let turn = &self.agent.request;
        launch.request.generation = self.generation()?;
        // By resuming a run, a model must not get what another turn or a command was allowed.
        launch.request.overrides = self.agent.overrides();
        launch.request.budget = turn.shared_budget();
        launch.request.reports_to_agent = true;
        launch.env = Some(self.agent.env.clone());
        self.ask_for_approval(&launch.name, call).await?;
        let run = methods::launch(launch).await?;
        Ok(format!(
            "Run {} of {} is under way. Its result will come as a message.",
            run.id, run.name
        ))
    }

    /// Counts the runs that led to this turn, each through the turn that got its result.
    fn generation(&self) -> Result<u32> {
        let state = self.agent.session.state();
        let mut workflows = state.workflows.all().iter();
        let previous =
            workflows.rfind(|workflow| workflow.run.turn_id.as_deref() == self.agent.turn_id());
        let generation = previous.map_or(0, |workflow| workflow.request.generation + 1);
        if generation >= MAX_GENERATIONS {
            return Err(Error::invalid(format!(
                "{MAX_GENERATIONS} runs have followed each other with no word from the user. Tell \
                 them how things stand."
            )));
        }
        Ok(generation)
    }

    /// Shows a script that is not approved to the user, if one is there. No policy answers such an
    /// ask.
    async fn ask_for_approval(&self, name: &str, call: &CallContext) -> Result<()> {
        let cwd = self.agent.session.cwd();
        let catalog = Catalog::new(&self.daemon.core, ScriptKind::Workflow, &cwd)?;
        let script = catalog.find(name)?;
        let source = match &script.source {
            Ok(source) if !script.is_approved => source,
            _ => return Ok(()),
        };
        compile(name, source).await.map_err(invalid_script)?;
        let ask = Ask {
            kind: AskKind::Permission,
            summary: format!("Approve the workflow {name}, and run it"),
            call_id: Some(call.id.clone()),
            tool: Some(NAME.into()),
            paths: script.path.clone().map(|path| vec![path]),
            reason: Some(
                "It is new or was edited. Once approved, it may run until it is edited.".into(),
            ),
            diff: Some(diff_adding(source)),
            ..Ask::default()
        };
        // If nobody can be asked, the launch fails and names the command that approves the script.
        let Some(closed) = call.host.ask(ask).await? else { return Ok(()) };
        if !matches!(closed.decision, Resolution::Allow | Resolution::Always) {
            let reason = closed.reason.unwrap_or_default();
            return Err(Error::invalid(
                format!("The user did not approve it. {reason}").trim_end(),
            ));
        }
        catalog.approve(name, &source.digest())?;
        Ok(())
    }
}

/// Returns a diff that adds the whole script.
fn diff_adding(source: &Source) -> String {
    let lines: Vec<String> = source
        .files
        .values()
        .flat_map(|text| text.lines())
        .map(|line| format!("+{line}\n"))
        .collect();
    format!("@@ -0,0 +1,{} @@\n{}", lines.len(), lines.concat())
}
