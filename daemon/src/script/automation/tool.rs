//! `automation`. It can neither approve nor arm.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_protocol::*;
use serde_json::{Map, Value};

use super::{armed_text, history, history_text, list, validate, validation_text};
use crate::permission::Access;
use crate::provider::ToolSpec;
use crate::script::words::{listing, parse_args};
use crate::service::{Result, Service};
use crate::session::Handle;
use crate::tools::{
    self, Action, Arguments, Call, Kind, Output, Parameter, Tool, Workspace, optional,
};

const NAME: &str = "automation";
const PARAMETERS: &[Parameter] = &[
    optional("action", Kind::Choice(&["list", "validate", "history"])),
    optional("name", Kind::Text),
    optional("args", Kind::Document),
];

#[derive(Clone)]
pub struct AutomationTool {
    pub service: Arc<Service>,
    pub session: Arc<Handle>,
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
    fn name(&self) -> &str {
        NAME
    }

    fn spec(&self) -> ToolSpec {
        tools::spec(NAME, include_str!("prompts/automation.md"), PARAMETERS)
    }

    fn is_concurrent(&self) -> bool {
        true
    }

    fn prepare(
        &self,
        arguments: &Map<String, Value>,
        _: &Workspace,
    ) -> Result<Box<dyn Action>, String> {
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
impl Action for Inquiry {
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

    async fn run(self: Box<Self>, workspace: &Workspace, call: Call) -> Output {
        match call.cancel.run_until_cancelled(self.answer()).await {
            Some(Ok(output)) => {
                Output { text: tools::cap(output.text, workspace, &call.id), ..output }
            }
            Some(Err(error)) => Output::error(error.message),
            None => Output::error("Cancelled."),
        }
    }
}

impl Inquiry {
    async fn answer(self) -> Result<Output> {
        let AutomationTool { service, session } = self.tool;
        let (cwd, session_id) = (session.cwd.clone(), session.id.to_string());
        Ok(match self.about {
            About::All => {
                let scripts = listing(&service, ScriptKind::Automation, &cwd).await?;
                let request = build!(ListAutomations { session_id: Some(session_id) });
                let armed = armed_text(&list(service, request).await?.automations);
                Output::text(format!("{scripts}\n{armed}"))
            }
            About::Validity(name, args) => {
                let it = validate(service, build!(ValidateAutomation { cwd, name, args })).await?;
                Output { is_error: !it.valid, ..Output::text(validation_text(&it)) }
            }
            About::History(name) => {
                let request = build!(ReadAutomationHistory { session_id, name });
                Output::text(history_text(&history(service, request).await?.firings))
            }
        })
    }
}
