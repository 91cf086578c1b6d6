//! The tool `automation`. It can neither approve nor arm.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_core::session::{Result, SessionHandle};
use cxagent_core::tool::{
    self, Arguments, CallContext, Kind, Parameter, Prepared, PreparedCall, Tool, ToolError,
    ToolFlags, ToolResult, Workspace, optional,
};
use cxagent_permission::Access;
use cxagent_protocol::{ListAutomations, ReadAutomationHistory, ValidateAutomation};
use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};

use super::format::{armed_text, history_text, validation_text};
use super::header::AutomationChecker;
use super::methods;
use crate::daemon::Daemon;
use crate::features::scripts::{list_for_model, non_empty, parse_args};

const NAME: &str = "automation";
const PARAMETERS: &[Parameter] = &[
    optional("action", Kind::Choice(&["list", "validate", "history"])),
    optional("name", Kind::Text),
    optional("args", Kind::Document),
];

pub struct AutomationTool {
    daemon: Arc<Daemon>,
    session: Arc<SessionHandle>,
    spec: ToolSpec,
}

impl AutomationTool {
    pub fn new(daemon: Arc<Daemon>, session: Arc<SessionHandle>) -> Self {
        let spec = tool::spec(NAME, include_str!("prompts/automation.md"), PARAMETERS);
        Self { daemon, session, spec }
    }
}

impl Tool for AutomationTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn flags(&self) -> ToolFlags {
        ToolFlags { top_level_only: true, ..ToolFlags::CONCURRENT }
    }

    fn prepare(&self, arguments: &Map<String, Value>, _: &Workspace) -> Prepared {
        let arguments = Arguments::check(NAME, PARAMETERS, arguments)?;
        let name = non_empty(arguments.text("name"));
        let name = name.map(|name| name.trim_end_matches(".rhai").to_owned());
        let action = match arguments.text("action") {
            "validate" => {
                let args = parse_args(arguments.text("args"))?;
                let name = name.ok_or(ToolError::new("Give the `name` of the automation."))?;
                Action::Validate { name, args }
            }
            "history" => Action::History { name },
            _ => Action::List,
        };
        let call =
            AutomationCall { daemon: self.daemon.clone(), session: self.session.clone(), action };
        Ok(Box::new(call))
    }
}

struct AutomationCall {
    daemon: Arc<Daemon>,
    session: Arc<SessionHandle>,
    action: Action,
}

enum Action {
    List,
    Validate { name: String, args: Option<Map<String, Value>> },
    History { name: Option<String> },
}

#[async_trait]
impl PreparedCall for AutomationCall {
    fn summary(&self) -> String {
        match &self.action {
            Action::List => "List the automations".into(),
            Action::Validate { name, .. } => format!("Validate the automation {name}"),
            Action::History { .. } => "Read the history of automations".into(),
        }
    }

    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        match call.cancel.run_until_cancelled(self.perform()).await {
            Some(Ok(result)) => {
                ToolResult { text: tool::cap(result.text, workspace, &call.id), ..result }
            }
            Some(Err(error)) => ToolResult::error(error.message),
            None => ToolResult::error("Cancelled."),
        }
    }
}

impl AutomationCall {
    async fn perform(self) -> Result<ToolResult> {
        let Self { daemon, session, action } = self;
        let cwd = session.cwd();
        let session_id = session.id.to_string();
        match action {
            Action::List => {
                let scripts = list_for_model(&daemon.core, &AutomationChecker, &cwd).await?;
                let request = ListAutomations { session_id: Some(session_id) };
                let armed = methods::list(daemon, request).await?;
                Ok(ToolResult::text(format!("{scripts}\n{}", armed_text(&armed.automations))))
            }
            Action::Validate { name, args } => {
                let request = ValidateAutomation { cwd, name, args };
                let validation = methods::validate(daemon, request).await?;
                let result = ToolResult::text(validation_text(&validation));
                Ok(ToolResult { is_error: !validation.valid, ..result })
            }
            Action::History { name } => {
                let request = ReadAutomationHistory { session_id, name, limit: None };
                let history = methods::history(daemon, request).await?;
                Ok(ToolResult::text(history_text(&history.firings)))
            }
        }
    }
}
