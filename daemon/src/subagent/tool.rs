//! `agent`.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_protocol::{Outcome, TurnEnded};
use serde_json::{Map, Value};

use super::{Assignment, Child, Employer, Plan, Report};
use crate::agent::{AGENT, Scope};
use crate::config::AgentType;
use crate::permission::Access;
use crate::provider::ToolSpec;
use crate::session::title;
use crate::tools::{
    self, Action, Arguments, Call, Kind, Output, Parameter, Tool, Workspace, optional, required,
};

const PARAMETERS: &[Parameter] = &[
    required("description"),
    required("prompt"),
    optional("context", Kind::Text),
    optional("type", Kind::Text),
];

#[derive(Clone)]
pub struct AgentTool {
    pub employer: Arc<dyn Employer>,
    pub parent: Arc<Scope>,
}

impl Tool for AgentTool {
    fn name(&self) -> &str {
        AGENT
    }

    fn spec(&self) -> ToolSpec {
        let mut spec = tools::spec(AGENT, include_str!("prompts/agent.md"), PARAMETERS);
        let types = self.parent.config().agents.iter();
        spec.description.extend(types.map(|it| format!("\n{}: {}", it.name, description(it))));
        spec
    }

    fn is_concurrent(&self) -> bool {
        true
    }

    fn prepare(
        &self,
        arguments: &Map<String, Value>,
        _: &Workspace,
    ) -> Result<Box<dyn Action>, String> {
        let arguments = Arguments::check(AGENT, PARAMETERS, arguments)?;
        let assignment = Assignment {
            agent_type: self.parent.config().agent_type(arguments.text("type"))?.name.clone(),
            title: arguments.text("description").into(),
            prompt: arguments.text("prompt").into(),
            context: arguments.text("context").into(),
            ..Assignment::default()
        };
        Ok(Box::new(Delegate { tool: self.clone(), assignment, child: None }))
    }
}

/// What a parent is told of a type. The briefing never stands in, as it is written for the child.
pub fn description(agent_type: &AgentType) -> &str {
    agent_type.description.as_deref().unwrap_or("Has no special instructions.")
}

struct Delegate {
    tool: AgentTool,
    assignment: Assignment,
    child: Option<Child>,
}

#[async_trait]
impl Action for Delegate {
    fn summary(&self) -> String {
        format!("Delegate to {}: {}", self.assignment.agent_type, self.assignment.shown_title())
    }

    fn access(&self) -> Access {
        Access::Free
    }

    fn create_child(&mut self) -> Result<Option<String>, String> {
        let AgentTool { employer, parent } = self.tool.clone();
        let child = Child::create(employer, parent, self.assignment.clone());
        let child = child.map_err(|error| format!("No sub-agent was started: {error}."))?;
        Ok(Some(self.child.insert(child).id().into()))
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: Call) -> Output {
        let Some(child) = self.child else { return Output::error("No sub-agent was started.") };
        match child.run(&call.cancel).await {
            Ok(report) => Output {
                is_error: !matches!(report.ended.outcome, Outcome::Completed | Outcome::Capped),
                ..Output::text(tools::cap(result(&report), workspace, &call.id))
            },
            Err(error) => Output::error(format!("Status: failed. {error}")),
        }
    }
}

/// The daemon's own findings come first, where no cut reaches them.
fn result(Report { ended, plan }: &Report) -> String {
    let TurnEnded { outcome, text, error, denials, .. } = ended;
    let detail = match (outcome, error) {
        (_, Some(error)) => &error.message,
        (Outcome::Capped, _) => "It reached its limit, so the work may be unfinished.",
        (Outcome::Stuck, _) => "It kept making the same call.",
        _ => "",
    };
    let mut lines = vec![format!("Status: {outcome}. {detail}").trim_end().to_owned()];
    lines.extend(plan.as_ref().map(|Plan { path, is_written, .. }| match is_written {
        true => format!("The plan was written to {path}"),
        false => format!("No plan was written: {path} is missing or empty."),
    }));
    lines.extend(denials.first().map(|first| {
        let (count, first) = (denials.len(), title(first));
        format!("Calls refused as nobody could approve them: {count}. The first: {first}")
    }));
    format!("{}\n\n{text}", lines.join("\n")).trim_end().into()
}
