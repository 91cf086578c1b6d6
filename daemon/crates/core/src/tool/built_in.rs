//! How a tool without state is declared. Its schema and the check of its arguments share one list
//! of parameters.

use std::sync::Arc;

use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::arguments::Arguments;
use super::error::ToolError;
use super::interface::{Prepared, Tool, ToolFlags};
use super::parameter::{Parameter, schema};
use super::result::ToolResult;
use super::workspace::Workspace;

/// The declaration of a tool that needs nothing but its arguments and the workspace.
pub struct BuiltIn {
    pub name: &'static str,
    /// Markdown that says what the tool does, and then has a list item for each parameter that
    /// needs explaining.
    pub description: &'static str,
    pub parameters: &'static [Parameter],
    pub flags: ToolFlags,
    pub prepare: fn(&Arguments, &Workspace) -> Prepared,
}

impl BuiltIn {
    pub fn into_tool(self) -> Arc<dyn Tool> {
        let spec = spec(self.name, self.description, self.parameters);
        Arc::new(BuiltInTool { declaration: self, spec })
    }
}

struct BuiltInTool {
    declaration: BuiltIn,
    spec: ToolSpec,
}

impl Tool for BuiltInTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn flags(&self) -> ToolFlags {
        self.declaration.flags
    }

    fn prepare(&self, arguments: &Map<String, Value>, workspace: &Workspace) -> Prepared {
        let BuiltIn { name, parameters, prepare, .. } = self.declaration;
        let arguments = Arguments::check(name, parameters, arguments)?;
        prepare(&arguments, workspace)
    }

    fn normalize(&self, arguments: &Map<String, Value>) -> Option<Map<String, Value>> {
        let BuiltIn { name, parameters, .. } = self.declaration;
        Some(Arguments::check(name, parameters, arguments).ok()?.into_map())
    }
}

/// Builds a tool's spec from Markdown in the form of [`BuiltIn::description`].
pub fn spec(name: &str, markdown: &str, parameters: &[Parameter]) -> ToolSpec {
    let mut parts = markdown.split("\n- `");
    let description = parts.next().unwrap_or_default().trim().into();
    let mut schema = schema(parameters);
    for item in parts {
        if let Some((parameter, note)) = item.split_once("`:") {
            schema["properties"][parameter]["description"] = note.trim().into();
        }
    }
    ToolSpec { name: name.into(), description, parameters: schema.into(), grammar: None }
}

/// Runs file work on a thread that may block.
pub async fn off_thread(
    work: impl FnOnce() -> Result<ToolResult, ToolError> + Send + 'static,
) -> ToolResult {
    match tokio::task::spawn_blocking(work).await {
        Ok(Ok(result)) => result,
        Ok(Err(error)) => ToolResult::error(error),
        Err(panic) => ToolResult::error(format!("The tool failed: {panic}")),
    }
}

/// Like [`off_thread`], but a cancel doesn't wait for the work, which must change nothing.
pub async fn until_cancelled(
    cancel: CancellationToken,
    work: impl FnOnce() -> Result<ToolResult, ToolError> + Send + 'static,
) -> ToolResult {
    match cancel.run_until_cancelled(off_thread(work)).await {
        // Work that noticed the cancel may have ended early, with a partial result.
        Some(result) if !cancel.is_cancelled() => result,
        _ => ToolResult::error("Cancelled."),
    }
}
