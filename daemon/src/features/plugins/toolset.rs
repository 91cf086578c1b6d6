//! What plugins add to an agent: tools, hints and hooks.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_core::agent::{AgentContext, HookEvent, HookHandler, HookOutcome, ToolRunner, Toolset};
use cxagent_core::session::Section;
use cxagent_core::tool::{
    self, CallContext, Prepared, PreparedCall, Tool, ToolFlags, ToolResult, Workspace,
};
use cxagent_permission::Access;
use cxagent_protocol::Hook;
use cxagent_provider::ToolSpec;
use serde_json::{Map, Value};

use super::instance::{Context, Instance};
use super::lua::{Answer, Job, ToolEntry};

pub fn add(plugin: Arc<Instance>, agent: &Arc<AgentContext>, toolset: &mut Toolset) {
    let Instance { name, manifest, .. } = &*plugin;
    for entry in manifest.tools.iter().cloned() {
        let tool = &entry.name;
        if toolset.names().any(|taken| taken == tool) {
            let warning =
                format!("Plugin {name}: {tool} is left out, as another tool has that name.");
            toolset.warnings.push(warning);
            continue;
        }
        let plugin = plugin.clone();
        let ToolEntry { name, description, schema } = entry;
        let spec = Arc::new(ToolSpec { name, description, parameters: schema });
        toolset.offer(agent, Arc::new(PluginTool { plugin, spec, agent: agent.clone() }));
    }
    if !manifest.hints.is_empty() {
        let text = format!("From the plugin {name}:\n{}", manifest.hints.join("\n"));
        toolset.sections.push(Section::new(format!("plugin {name}"), &text));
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

    /// The schema is the plugin's and may be made to run away, so its process checks the arguments.
    fn prepare(&self, arguments: &Map<String, Value>, _: &Workspace) -> Prepared {
        Ok(Box::new(ToolRun { tool: self.clone(), arguments: arguments.clone() }))
    }
}

struct ToolRun {
    tool: PluginTool,
    arguments: Map<String, Value>,
}

#[async_trait]
impl PreparedCall for ToolRun {
    fn summary(&self) -> String {
        let arguments = Value::Object(self.arguments.clone()).to_string();
        format!("{} {arguments:.100}", self.tool.spec.name)
    }

    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let Self { tool: PluginTool { plugin, spec, agent }, arguments } = *self;
        let job = Job::Tool { name: spec.name.clone(), input: arguments };
        let context = Context { agent: &agent, cancel: &call.cancel, tools: &*call.host };
        let (text, is_error) = match Instance::run(&plugin, job, context).await {
            Ok(Answer { text, data, is_error, .. }) => {
                (text.or(data.map(|data| data.to_string())).unwrap_or_default(), is_error)
            }
            Err(cause) => (format!("The plugin {} failed: {cause}", plugin.name), true),
        };
        ToolResult { is_error, ..ToolResult::text(tool::cap(text, workspace, &call.id)) }
    }
}

#[async_trait]
impl HookHandler for Instance {
    fn name(&self) -> &str {
        &self.name
    }

    fn handles(&self, hook: Hook) -> bool {
        self.manifest.hooks.contains(&hook)
    }

    async fn run(&self, event: &HookEvent, tools: Arc<ToolRunner>) -> anyhow::Result<HookOutcome> {
        let hook = event.hook();
        let job = Job::Hook { name: hook, input: serde_json::to_value(event)? };
        let answer = Instance::run(self, job, Context::of(&tools)).await;
        Ok(match answer.map_err(anyhow::Error::msg)?.text {
            None => HookOutcome::Continue,
            Some(reason) if hook == Hook::ToolBefore => HookOutcome::Block(reason),
            Some(text) => HookOutcome::AddContext(text),
        })
    }
}
