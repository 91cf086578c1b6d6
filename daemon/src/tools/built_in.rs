//! How a built-in tool is declared. Its schema and the check of its arguments share one list.

use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::arguments::{Arguments, Parameter, schema};
use super::{Action, Output, Tool, Workspace};
use crate::provider::ToolSpec;

pub struct BuiltIn {
    pub name: &'static str,
    /// Markdown: what the tool does, then a list item for each parameter that needs explaining.
    pub description: &'static str,
    pub parameters: &'static [Parameter],
    pub is_concurrent: bool,
    pub prepare: fn(&Arguments, &Workspace) -> Prepared,
}

pub type Prepared = Result<Box<dyn Action>, String>;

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
pub async fn off_thread(work: impl FnOnce() -> Result<Output, String> + Send + 'static) -> Output {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result.unwrap_or_else(Output::error),
        Err(error) => Output::error(format!("The tool failed: {error}")),
    }
}

/// For work that changes nothing, so that a cancel need not wait for it.
pub async fn until_cancelled(
    cancel: CancellationToken,
    work: impl FnOnce() -> Result<Output, String> + Send + 'static,
) -> Output {
    let finished = cancel.run_until_cancelled(off_thread(work)).await;
    finished.filter(|_| !cancel.is_cancelled()).unwrap_or_else(|| Output::error("Cancelled."))
}

#[cfg(test)]
mod tests {
    use crate::tools::built_in;

    #[test]
    fn the_specs_are_small_and_stand_alone() {
        let specs: Vec<_> = built_in().iter().map(|tool| tool.spec()).collect();
        let size = serde_json::to_string(&specs).unwrap().len();
        assert!(size < 4300, "{size} bytes");
        for spec in &specs {
            let properties = spec.parameters["properties"].as_object().unwrap();
            let notes = properties.values().filter_map(|schema| schema["description"].as_str());
            let text = notes.fold(spec.description.clone(), |text, note| text + " " + note);
            for other in specs.iter().filter(|other| other.name != spec.name) {
                assert!(!text.contains(&other.name), "{} names {}", spec.name, other.name);
            }
        }
    }
}
