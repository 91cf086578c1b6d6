//! Keeps the definitions of many MCP tools out of the prefix.
//!
//! A definition reaches the model as a result, and a call goes through `use_tool`. So the list of
//! tools never changes, and the server's cache holds.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_core::agent::Toolset;
use cxagent_core::session::{Section, tokens};
use cxagent_core::tool::{
    Arguments, CallContext, Kind, Parameter, Prepared, PreparedCall, Tool, ToolFlags, ToolResult,
    Workspace, cap, optional, required, spec,
};
use cxagent_permission::Access;
use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};

const LOAD: &str = "load_tool";
const LOAD_PARAMETERS: &[Parameter] = &[required("name")];
const USE_PARAMETERS: &[Parameter] = &[required("name"), optional("arguments", Kind::Table)];
const MAX_MATCHES: usize = 20;
/// The places that stay free for the tools that are listed after these, such as those of plugins.
const LATER_TOOLS: usize = 16;
/// The most that the list of names takes where the window is unknown.
const NAMES_BYTES: usize = 16_000;

type Tools = Arc<[Arc<dyn Tool>]>;

/// Takes the tools from `first` on off the list, if they would fill over a tenth of the window or
/// the model's service would refuse so many.
pub fn defer_if_large(
    toolset: &mut Toolset,
    first: usize,
    window: Option<u64>,
    max_tools: Option<usize>,
) {
    let specs: Vec<_> = toolset.tools[first..].iter().map(|tool| tool.spec().clone()).collect();
    let is_large = window.is_some_and(|window| tokens::of_tools(&specs) > window / 10);
    let is_long = max_tools.is_some_and(|max| toolset.tools.len() + LATER_TOOLS > max);
    if !is_large && !is_long {
        return;
    }
    toolset.on_demand = toolset.tools.split_off(first);
    let tools = Tools::from(toolset.on_demand.as_slice());
    let names =
        list_names(&tools, window.map_or(NAMES_BYTES, |window| tokens::to_bytes(window / 10)));
    let text = format!(include_str!("prompts/on-demand.md"), names = names);
    toolset.sections.push(Section::new("MCP tools on demand", &text));

    let load_spec = spec(LOAD, include_str!("prompts/load_tool.md"), LOAD_PARAMETERS);
    toolset.tools.push(Arc::new(LoadTool { spec: load_spec, tools: tools.clone() }));
    let use_spec = spec("use_tool", include_str!("prompts/use_tool.md"), USE_PARAMETERS);
    toolset.tools.push(Arc::new(UseTool { spec: use_spec, tools }));
}

fn list_names(tools: &Tools, max_bytes: usize) -> String {
    let mut list = String::new();
    for (listed, tool) in tools.iter().enumerate() {
        if list.len() > max_bytes {
            return format!("{list}and {} more, which {LOAD} can search.", tools.len() - listed);
        }
        list += tool.name();
        list.push(' ');
    }
    list
}

struct LoadTool {
    spec: ToolSpec,
    tools: Tools,
}

impl Tool for LoadTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn flags(&self) -> ToolFlags {
        ToolFlags::CONCURRENT
    }

    fn prepare(&self, arguments: &Map<String, Value>, _: &Workspace) -> Prepared {
        let arguments = Arguments::check(LOAD, LOAD_PARAMETERS, arguments)?;
        Ok(Box::new(Load { name: arguments.text("name").trim().into(), tools: self.tools.clone() }))
    }
}

struct Load {
    name: String,
    tools: Tools,
}

#[async_trait]
impl PreparedCall for Load {
    fn summary(&self) -> String {
        format!("Load the tool {:.100}", self.name)
    }

    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let Some(tool) = self.tools.iter().find(|tool| tool.name() == self.name) else {
            return self.search();
        };
        let ToolSpec { name, description, parameters, .. } = tool.spec();
        let mut text = format!("{name}: {description}\nIts arguments: {parameters}");
        // A definition that fits stays whole, although its schema is one long line.
        if text.len() > workspace.output_cap {
            text = tokio::task::block_in_place(|| cap(text, workspace, &call.id));
        }
        ToolResult::text(text)
    }
}

impl Load {
    /// Lists the tools that have the most of the words in their names and descriptions.
    fn search(&self) -> ToolResult {
        let query = self.name.to_lowercase();
        let mut matches = Vec::new();
        for tool in self.tools.iter() {
            let ToolSpec { name, description, .. } = tool.spec();
            let text = format!("{name} {description}").to_lowercase();
            let hits = query.split_whitespace().filter(|word| text.contains(word)).count();
            if hits > 0 {
                let opening = description.lines().next().unwrap_or_default();
                matches.push((std::cmp::Reverse(hits), format!("{name}: {opening:.100}")));
            }
        }
        if matches.is_empty() {
            return ToolResult::error("No tool has that name, or any of those words.");
        }
        matches.sort_unstable();
        let lines: Vec<_> = matches.into_iter().take(MAX_MATCHES).map(|(_, line)| line).collect();
        ToolResult::text(format!("Load one of these by its name:\n{}", lines.join("\n")))
    }
}

struct UseTool {
    spec: ToolSpec,
    tools: Tools,
}

impl UseTool {
    fn named(&self, arguments: &Map<String, Value>) -> Option<&str> {
        let name = arguments.get("name")?.as_str()?.trim();
        self.tools.iter().map(|tool| tool.name()).find(|known| *known == name)
    }
}

impl Tool for UseTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn flags(&self) -> ToolFlags {
        ToolFlags::NONE
    }

    fn forward(&self, arguments: &Map<String, Value>) -> Option<(String, Map<String, Value>)> {
        // An argument beside `arguments` was meant for the tool, and must not get lost.
        if arguments.keys().any(|key| key != "name" && key != "arguments") {
            return None;
        }
        let inner = match arguments.get("arguments") {
            None | Some(Value::Null) => Map::new(),
            Some(Value::Object(inner)) => inner.clone(),
            Some(Value::String(json)) => serde_json::from_str(json).ok()?,
            Some(_) => return None,
        };
        Some((self.named(arguments)?.into(), inner))
    }

    /// Only a call that couldn't be forwarded gets here.
    fn prepare(&self, arguments: &Map<String, Value>, _: &Workspace) -> Prepared {
        Err(match self.named(arguments) {
            Some(_) => "Put all of the tool's arguments in `arguments`, as one JSON object.".into(),
            None => {
                format!("`name` must name a tool that is loaded on demand; {LOAD} searches them.")
                    .into()
            }
        })
    }
}
