//! What plugins add to an agent: tools, hints and hooks.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_protocol::Hook;
use serde_json::{Map, Value};

use super::instance::{Context, Instance};
use super::lua::{Answer, Job, ToolEntry};
use crate::agent::{Equipment, Listener, Scope, Toolbox};
use crate::permission::Access;
use crate::provider::ToolSpec;
use crate::session::Section;
use crate::tools::{self, Action, Call, Output, Tool, Workspace};

pub fn add(plugin: Arc<Instance>, scope: &Arc<Scope>, equipment: &mut Equipment) {
    let Instance { name, manifest, .. } = &*plugin;
    for entry in manifest.tools.iter().cloned() {
        let tool = &entry.name;
        if equipment.names().any(|taken| taken == tool) {
            let warning =
                format!("Plugin {name}: {tool} is left out, as another tool has that name.");
            equipment.warnings.push(warning);
            continue;
        }
        let (plugin, entry) = (plugin.clone(), Arc::new(entry));
        equipment.offer(scope, Arc::new(PluginTool { plugin, entry, scope: scope.clone() }));
    }
    if !manifest.hints.is_empty() {
        let text = format!("From the plugin {name}:\n{}", manifest.hints.join("\n"));
        equipment.sections.push(Section::new(format!("plugin {name}"), &text));
    }
    equipment.listeners.push(plugin);
}

#[derive(Clone)]
struct PluginTool {
    plugin: Arc<Instance>,
    entry: Arc<ToolEntry>,
    scope: Arc<Scope>,
}

impl Tool for PluginTool {
    fn name(&self) -> &str {
        &self.entry.name
    }

    fn spec(&self) -> ToolSpec {
        let ToolEntry { name, description, schema } = ToolEntry::clone(&self.entry);
        ToolSpec { name, description, parameters: schema }
    }

    fn is_concurrent(&self) -> bool {
        false
    }

    /// The schema is the plugin's and may be made to run away, so its process checks the arguments.
    fn prepare(
        &self,
        arguments: &Map<String, Value>,
        _: &Workspace,
    ) -> Result<Box<dyn Action>, String> {
        Ok(Box::new(ToolRun { tool: self.clone(), arguments: arguments.clone() }))
    }
}

struct ToolRun {
    tool: PluginTool,
    arguments: Map<String, Value>,
}

#[async_trait]
impl Action for ToolRun {
    fn summary(&self) -> String {
        let arguments = Value::Object(self.arguments.clone()).to_string();
        format!("{} {arguments:.100}", self.tool.entry.name)
    }

    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: Call) -> Output {
        let Self { tool: PluginTool { plugin, entry, scope }, arguments } = *self;
        let job = Job::Tool { name: entry.name.clone(), input: arguments };
        let context = Context { scope: &scope, cancel: &call.cancel, nest: call.nest };
        let (text, is_error) = match plugin.run(job, context).await {
            Ok(Answer { text, data, is_error, .. }) => {
                (text.or(data.map(|data| data.to_string())).unwrap_or_default(), is_error)
            }
            Err(cause) => (format!("The plugin {} failed: {cause}", plugin.name), true),
        };
        Output { is_error, ..Output::text(tools::cap(text, workspace, &call.id)) }
    }
}

#[async_trait]
impl Listener for Instance {
    fn name(&self) -> &str {
        &self.name
    }

    fn has(&self, hook: Hook) -> bool {
        self.manifest.hooks.contains(&hook)
    }

    async fn hear(
        &self,
        hook: Hook,
        event: &Value,
        toolbox: Arc<Toolbox>,
    ) -> Result<Option<String>, String> {
        let job = Job::Hook { name: hook, input: event.clone() };
        Ok(self.run(job, Context::of(&toolbox)).await?.text)
    }
}
