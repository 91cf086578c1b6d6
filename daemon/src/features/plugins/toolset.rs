//! What plugins add to an agent: tools, hints and hooks.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_core::agent::{AgentContext, Toolset};
use cxagent_core::session::Section;
use cxagent_core::tool::{
    self, CallContext, Prepared, PreparedCall, Tool, ToolFlags, ToolResult, Workspace,
};
use cxagent_permission::Access;
use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};

use super::instance::{HandlerContext, Instance};
use super::lua::messages::{Answer, Job, ToolEntry};

const MAX_SUMMARY_ARGUMENT_CHARS: usize = 100;

pub fn add_plugin(plugin: Arc<Instance>, agent: &Arc<AgentContext>, toolset: &mut Toolset) {
    for ToolEntry { name, description, schema } in plugin.manifest.tools.iter().cloned() {
        if toolset.names().any(|taken| taken == name) {
            toolset.warnings.push(format!(
                "Plugin {}: {name} is left out, as another tool has that name.",
                plugin.name
            ));
            continue;
        }
        let spec =
            Arc::new(ToolSpec { name, description, parameters: schema.into(), grammar: None });
        let tool = PluginTool { plugin: plugin.clone(), spec, agent: agent.clone() };
        toolset.offer(agent, Arc::new(tool));
    }
    let hints = &plugin.manifest.hints;
    if !hints.is_empty() {
        let text = format!("From the plugin {}:\n{}", plugin.name, hints.join("\n"));
        toolset.sections.push(Section::new(format!("plugin {}", plugin.name), &text));
    }
    toolset.hook_handlers.push(plugin);
}

#[derive(Clone)]
struct PluginTool {
    plugin: Arc<Instance>,
    spec: Arc<ToolSpec>,
    agent: Arc<AgentContext>,
}

impl Tool for PluginTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn flags(&self) -> ToolFlags {
        ToolFlags::NONE
    }

    /// A check against the plugin's schema can take unbounded time, so its process does that.
    fn prepare(&self, arguments: &Map<String, Value>, _: &Workspace) -> Prepared {
        Ok(Box::new(PluginCall { tool: self.clone(), arguments: arguments.clone() }))
    }
}

struct PluginCall {
    tool: PluginTool,
    arguments: Map<String, Value>,
}

#[async_trait]
impl PreparedCall for PluginCall {
    fn summary(&self) -> String {
        let arguments = Value::Object(self.arguments.clone()).to_string();
        format!("{} {arguments:.MAX_SUMMARY_ARGUMENT_CHARS$}", self.tool.spec.name)
    }

    /// A plugin can act only through other tools, and those calls pass the gate.
    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let PluginTool { plugin, spec, agent } = self.tool;
        let job = Job::Tool { name: spec.name.clone(), input: self.arguments };
        let context = HandlerContext { agent: &agent, cancel: &call.cancel, tools: &*call.host };
        let (text, is_error) = match plugin.run_job(job, context).await {
            Ok(Answer { text: Some(text), is_error, .. }) => (text, is_error),
            Ok(Answer { data: Some(data), is_error, .. }) => (data.to_string(), is_error),
            Ok(Answer { is_error, .. }) => (String::new(), is_error),
            Err(error) => (format!("The plugin {} failed: {error:#}", plugin.name), true),
        };
        ToolResult { is_error, ..ToolResult::text(tool::cap(text, workspace, &call.id)) }
    }
}
