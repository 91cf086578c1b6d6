//! How a built-in tool is declared. Its schema and the check of its arguments share one list.

use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::arguments::{Arguments, Parameter, schema};
use super::interface::{PreparedCall, Tool, ToolResult, Workspace};

pub struct BuiltIn {
    pub name: &'static str,
    /// Markdown: what the tool does, then a list item for each parameter that needs explaining.
    pub description: &'static str,
    pub parameters: &'static [Parameter],
    pub is_concurrent: bool,
    pub prepare: fn(&Arguments, &Workspace) -> Prepared,
}

pub type Prepared = Result<Box<dyn PreparedCall>, String>;

impl Tool for BuiltIn {
    fn name(&self) -> &str {
        self.name
    }

    fn spec(&self) -> ToolSpec {
        spec(self.name, self.description, self.parameters)
    }

    fn is_concurrent(&self) -> bool {
        self.is_concurrent
    }

    fn prepare(&self, arguments: &Map<String, Value>, workspace: &Workspace) -> Prepared {
        (self.prepare)(&Arguments::check(self.name, self.parameters, arguments)?, workspace)
    }
}

/// `markdown` is as in [`BuiltIn::description`].
pub fn spec(name: &str, markdown: &str, parameters: &[Parameter]) -> ToolSpec {
    let mut parts = markdown.split("\n- `");
    let description = parts.next().unwrap_or_default().trim().into();
    let mut parameters = schema(parameters);
    for (name, note) in parts.filter_map(|item| item.split_once("`:")) {
        parameters["properties"][name]["description"] = note.trim().into();
    }
    ToolSpec { name: name.into(), description, parameters }
}

/// Runs file work on a thread that may block.
pub async fn off_thread(
    work: impl FnOnce() -> Result<ToolResult, String> + Send + 'static,
) -> ToolResult {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result.unwrap_or_else(ToolResult::error),
        Err(error) => ToolResult::error(format!("The tool failed: {error}")),
    }
}

/// For work that changes nothing, so that a cancel need not wait for it.
pub async fn until_cancelled(
    cancel: CancellationToken,
    work: impl FnOnce() -> Result<ToolResult, String> + Send + 'static,
) -> ToolResult {
    let finished = cancel.run_until_cancelled(off_thread(work)).await;
    finished.filter(|_| !cancel.is_cancelled()).unwrap_or_else(|| ToolResult::error("Cancelled."))
}
