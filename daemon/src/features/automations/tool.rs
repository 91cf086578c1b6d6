//! `automation`. It can neither approve nor arm.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_core::session::{Result, SessionHandle};
use cxagent_core::tool::{
    self, Arguments, CallContext, Kind, Parameter, Prepared, PreparedCall, Tool, ToolFlags,
    ToolResult, Workspace, optional,
};
use cxagent_permission::Access;
use cxagent_protocol::{ListAutomations, ReadAutomationHistory, ScriptKind, ValidateAutomation};
use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};

use super::format::{armed_text, history_text, validation_text};
use super::methods::{history, list, validate};
use crate::daemon::Daemon;
use crate::features::scripts::{listing, parse_args};

const NAME: &str = "automation";
const PARAMETERS: &[Parameter] = &[
    optional("action", Kind::Choice(&["list", "validate", "history"])),
    optional("name", Kind::Text),
    optional("args", Kind::Document),
];

#[derive(Clone)]
pub struct AutomationTool {
    pub daemon: Arc<Daemon>,
    pub session: Arc<SessionHandle>,
    spec: Arc<ToolSpec>,
}

impl AutomationTool {
    pub fn new(daemon: Arc<Daemon>, session: Arc<SessionHandle>) -> Self {
        let spec = tool::spec(NAME, include_str!("prompts/automation.md"), PARAMETERS);
        Self { daemon, session, spec: Arc::new(spec) }
    }
}

struct Inquiry {
    tool: AutomationTool,
    about: About,
}

enum About {
    All,
    Validity(String, Option<Map<String, Value>>),
    History(Option<String>),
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
        let name = Some(arguments.text("name")).filter(|name| !name.is_empty());
        let name = name.map(|name| name.trim_end_matches(".rhai").to_owned());
        let about = match arguments.text("action") {
            "validate" => {
                let args = parse_args(arguments.text("args")).map_err(|error| error.message)?;
                About::Validity(name.ok_or("Give the `name` of the automation.")?, args)
            }
            "history" => About::History(name),
            _ => About::All,
        };
        Ok(Box::new(Inquiry { tool: self.clone(), about }))
    }
}

#[async_trait]
impl PreparedCall for Inquiry {
    fn summary(&self) -> String {
        match &self.about {
            About::All => "List the automations".into(),
            About::Validity(name, _) => format!("Validate the automation {name}"),
            About::History(_) => "Read the history of automations".into(),
        }
    }

    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        match call.cancel.run_until_cancelled(self.answer()).await {
            Some(Ok(output)) => {
                ToolResult { text: tool::cap(output.text, workspace, &call.id), ..output }
            }
            Some(Err(error)) => ToolResult::error(error.message),
            None => ToolResult::error("Cancelled."),
        }
    }
}

impl Inquiry {
    async fn answer(self) -> Result<ToolResult> {
        let AutomationTool { daemon, session, .. } = self.tool;
        let cwd = session.cwd();
        let session_id = session.id.to_string();
        Ok(match self.about {
            About::All => {
                let scripts = listing(&daemon, ScriptKind::Automation, &cwd).await?;
                let request = ListAutomations { session_id: Some(session_id) };
                let armed = armed_text(&list(daemon, request).await?.automations);
                ToolResult::text(format!("{scripts}\n{armed}"))
            }
            About::Validity(name, args) => {
                let it = validate(daemon, ValidateAutomation { cwd, name, args }).await?;
                ToolResult { is_error: !it.valid, ..ToolResult::text(validation_text(&it)) }
            }
            About::History(name) => {
                let request = ReadAutomationHistory { session_id, name, limit: None };
                ToolResult::text(history_text(&history(daemon, request).await?.firings))
            }
        })
    }
}
