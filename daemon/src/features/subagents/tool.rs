//! The tool `agent`, which hands a task to a sub-agent.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use cxagent_core::agent::{AgentContext, Toolset};
use cxagent_core::config::AgentType;
use cxagent_core::session::{Result, title};
use cxagent_core::tool::{
    self, Arguments, CallContext, Gist, Kind, Parameter, Prepared, PreparedCall, Tool, ToolError,
    ToolFlags, ToolResult, Workspace, optional, required,
};
use cxagent_permission::Access;
use cxagent_protocol::{Level, Outcome, TurnEnded, Withholder};
use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};

use super::child::{Assignment, Child, Report};
use super::plan::Plan;
use crate::daemon::Daemon;
use crate::tool_names::AGENT;

pub const AGENT_FLAGS: ToolFlags =
    ToolFlags { top_level_only: true, delegating: true, ..ToolFlags::CONCURRENT };
const PARAMETERS: &[Parameter] = &[
    required("description"),
    required("prompt"),
    optional("context", Kind::Text),
    optional("type", Kind::Text),
    optional("resume", Kind::Text),
];
/// A follow-up needs no title.
const FOLLOW_UP_PARAMETERS: &[Parameter] = &[
    optional("description", Kind::Text),
    required("prompt"),
    optional("context", Kind::Text),
    optional("type", Kind::Text),
    required("resume"),
];
const MAX_NAMED_FILES: usize = 30;

const NO_FAN_OUT: &str = "The tool agent is withheld, so the mode is single: no sub-agents start.";

/// The types of agent are added to its description.
static SPEC: LazyLock<ToolSpec> =
    LazyLock::new(|| tool::spec(AGENT, include_str!("prompts/agent.md"), PARAMETERS));

/// Offers the tool, or tells the user once that a selection withholds it.
pub fn add_tool(
    daemon: &Arc<Daemon>,
    agent: &Arc<AgentContext>,
    toolset: &mut Toolset,
) -> Result<()> {
    toolset.offer(agent, Arc::new(AgentTool::new(daemon.clone(), agent.clone())));
    let is_deselected = matches!(
        agent.withholder(AGENT, AGENT_FLAGS),
        Some(Withholder::Config | Withholder::Session | Withholder::Prompt)
    );
    if is_deselected && agent.turn_id().is_some() {
        let mut transaction = agent.transaction()?;
        if !transaction.notices.contains(NO_FAN_OUT) {
            transaction.notice(Level::Info, NO_FAN_OUT)?;
        }
    }
    Ok(())
}

#[derive(Clone)]
struct AgentTool {
    daemon: Arc<Daemon>,
    parent: Arc<AgentContext>,
    spec: Arc<ToolSpec>,
}

impl AgentTool {
    fn new(daemon: Arc<Daemon>, parent: Arc<AgentContext>) -> Self {
        let mut spec = SPEC.clone();
        for agent_type in parent.config().agents.iter() {
            spec.description += &format!("\n{}: {}", agent_type.name, description(agent_type));
        }
        Self { daemon, parent, spec: Arc::new(spec) }
    }
}

impl Tool for AgentTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn flags(&self) -> ToolFlags {
        AGENT_FLAGS
    }

    fn prepare(&self, arguments: &Map<String, Value>, _: &Workspace) -> Prepared {
        let arguments = match Arguments::check(AGENT, FOLLOW_UP_PARAMETERS, arguments) {
            Ok(follow_up) if !follow_up.text("resume").is_empty() => follow_up,
            _ => Arguments::check(AGENT, PARAMETERS, arguments)?,
        };
        let resumed_id = arguments.text("resume").trim().to_owned();
        let mut agent_type = arguments.text("type").to_owned();
        if resumed_id.is_empty() {
            let found = self.parent.config().agent_type(&agent_type);
            agent_type = found.map_err(|error| error.to_string())?.name.clone();
        }
        let assignment = Assignment {
            agent_type,
            title: arguments.text("description").into(),
            prompt: arguments.text("prompt").into(),
            context: arguments.text("context").into(),
            is_resumable: true,
            ..Assignment::default()
        };
        Ok(Box::new(Delegate { tool: self.clone(), assignment, resumed_id, child: None }))
    }
}

/// Returns what a parent is told of a type. The briefing is no substitute, as it is written for
/// the child.
pub fn description(agent_type: &AgentType) -> &str {
    agent_type.description.as_deref().unwrap_or("Has no special instructions.")
}

struct Delegate {
    tool: AgentTool,
    assignment: Assignment,
    /// The child that gets a follow-up. It is empty if a new one is to start.
    resumed_id: String,
    child: Option<Child>,
}

#[async_trait]
impl PreparedCall for Delegate {
    fn summary(&self) -> String {
        let title = self.assignment.shown_title();
        if self.resumed_id.is_empty() {
            format!("Delegate to {}: {title}", self.assignment.agent_type)
        } else {
            format!("Follow up with {:.8}: {title}", self.resumed_id)
        }
    }

    fn access(&self) -> Access {
        Access::Free
    }

    fn create_child(&mut self) -> Result<Option<String>, ToolError> {
        let AgentTool { daemon, parent, .. } = self.tool.clone();
        let assignment = self.assignment.clone();
        let child = if self.resumed_id.is_empty() {
            Child::create(daemon, parent, assignment)
        } else {
            Child::resume(daemon, parent, &self.resumed_id, assignment)
        };
        let child = child.map_err(|error| format!("No sub-agent was started: {error}."))?;
        let id = child.id().to_owned();
        self.child = Some(child);
        Ok(Some(id))
    }

    fn only_waits(&self) -> bool {
        true
    }

    fn take_up_child(&mut self, child_id: &str) -> Result<(), ToolError> {
        let AgentTool { daemon, parent, .. } = self.tool.clone();
        let child = Child::take_up(daemon, parent, child_id, self.assignment.clone());
        self.child = Some(child.map_err(|error| format!("The sub-agent can't go on: {error}."))?);
        Ok(())
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let Some(child) = self.child else { return ToolResult::error("No sub-agent was started.") };
        let id = child.id().to_owned();
        let report = match child.run(&call.id, &call.cancel).await {
            Ok(report) => report,
            Err(error) => return ToolResult::error(format!("Status: failed. {error}")),
        };
        // A plugin may parse the result, so only the model gets these lines.
        let mut details = Vec::new();
        if call.is_from_model {
            details.push(format!("Id: {id}"));
            details.extend(changed_files(&report.ended.changed_files, &workspace.cwd));
        }
        let TurnEnded { outcome, text, changed_files: files, .. } = &report.ended;
        ToolResult {
            is_error: !matches!(outcome, Outcome::Completed | Outcome::Capped),
            gist: Gist::Only(format!("{outcome} {files:?} {text}")),
            ..ToolResult::text(tool::cap(result_text(&report, details), workspace, &call.id))
        }
    }
}

fn changed_files(paths: &[PathBuf], cwd: &Path) -> Option<String> {
    let mut names = Vec::new();
    for path in paths.iter().take(MAX_NAMED_FILES) {
        names.push(path.strip_prefix(cwd).unwrap_or(path).display().to_string());
    }
    if paths.len() > MAX_NAMED_FILES {
        names.push(format!("and {} more", paths.len() - MAX_NAMED_FILES));
    }
    if names.is_empty() { None } else { Some(format!("Changed files: {}", names.join(", "))) }
}

/// Writes what the parent reads. The daemon's own findings come first, where no cut reaches them.
fn result_text(report: &Report, details: Vec<String>) -> String {
    let TurnEnded { outcome, text, error, denials, .. } = &report.ended;
    let detail = match (outcome, error) {
        (_, Some(error)) => &error.message,
        (Outcome::Capped, _) => "It reached its limit, so the work may be unfinished.",
        (Outcome::Stuck, _) => "It kept making the same call.",
        _ => "",
    };
    let mut lines = vec![format!("Status: {outcome}. {detail}").trim_end().to_owned()];
    lines.extend(details);
    if let Some(Plan { path, is_written, .. }) = &report.plan {
        if *is_written {
            lines.push(format!("The plan was written to {path}"));
        } else {
            lines.push(format!("No plan was written: {path} is missing or empty."));
        }
    }
    if let Some(first) = denials.first() {
        let count = denials.len();
        let first = title(first);
        lines.push(format!(
            "Calls refused as nobody could approve them: {count}. The first: {first}"
        ));
    }
    format!("{}\n\n{text}", lines.join("\n")).trim_end().into()
}
