//! The keys that a project may set. To add one, add a row to [`KEYS`].

use std::path::Path;
use std::sync::Arc;

use cxagent_permission::Rule;
use cxagent_protocol::{EditMode, Effect, SandboxMode};
use serde_json::json;

use crate::config::mcp::McpConfig;
use crate::config::project_layer::{ProjectLayer, ProjectRule, Setting};
use crate::config::{Config, HookSource, Hooks};

pub struct Key {
    pub path: &'static str,
    pub shape: Shape,
    /// Judges a config that has only the setting, given the config that it would join.
    pub kind: fn(&Config, &Config) -> Kind,
    pub merge: fn(&mut Merged, Parsed),
}

/// How a key's value falls apart into settings.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Single,
    List,
    Named,
    NamedLists,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// It holds at once, and its removal waits for approval.
    Restriction,
    /// It waits for approval, and so does its removal.
    Guard,
    /// It waits for approval, and its removal holds at once.
    Grant,
}

/// The person's config, with the settings that have joined it so far.
pub struct Merged {
    pub config: Config,
    pub layer: ProjectLayer,
}

pub struct Parsed<'a> {
    pub setting: &'a Setting,
    /// A config that has only this setting.
    pub own: Config,
    /// The project's root, and for a worktree also that of its main checkout.
    pub roots: &'a [&'a Path],
}

pub static KEYS: &[Key] = &[
    key("permissions.deny", Shape::List, restriction, |to, from| add_rule(to, from, Effect::Deny)),
    key("permissions.ask", Shape::List, restriction, |to, from| add_rule(to, from, Effect::Ask)),
    key("permissions.allow", Shape::List, grant, |to, from| add_rule(to, from, Effect::Allow)),
    key("permissions.reviewable", Shape::List, grant, |to, from| {
        to.config.permissions.reviewable.extend(from.own.permissions.reviewable)
    }),
    key("permissions.edits", Shape::Single, edit_mode, |to, from| {
        to.config.permissions.edits = from.own.permissions.edits
    }),
    key(
        "sandbox.mode",
        Shape::Single,
        |own, _| restricts_if(own.sandbox.mode == SandboxMode::Always),
        |to, from| to.config.sandbox.mode = from.own.sandbox.mode,
    ),
    key(
        "sandbox.network",
        Shape::Single,
        |own, _| restricts_if(!own.sandbox.network),
        |to, from| to.config.sandbox.network = from.own.sandbox.network,
    ),
    key("sandbox.writable", Shape::List, grant, |to, from| {
        to.config.sandbox.writable.extend(from.own.sandbox.writable)
    }),
    key("sandbox.domains", Shape::List, grant, |to, from| {
        to.config.sandbox.domains.extend(from.own.sandbox.domains)
    }),
    key("sandbox.env", Shape::List, grant, |to, from| {
        to.config.sandbox.env.extend(from.own.sandbox.env)
    }),
    key(
        "sandbox.maxProcesses",
        Shape::Single,
        |own, outer| restricts_if(own.sandbox.limits.processes <= outer.sandbox.limits.processes),
        |to, from| to.config.sandbox.limits.processes = from.own.sandbox.limits.processes,
    ),
    key(
        "sandbox.maxMemoryMiB",
        Shape::Single,
        |own, outer| restricts_if(own.sandbox.limits.memory_mib <= outer.sandbox.limits.memory_mib),
        |to, from| to.config.sandbox.limits.memory_mib = from.own.sandbox.limits.memory_mib,
    ),
    key("llmAgent.tools", Shape::Single, tool_selection, |to, from| {
        to.layer.tools.push(from.own.tools)
    }),
    key(
        "mcp",
        Shape::Named,
        |own, _| restricts_if(own.mcp.values().all(|server| server.transport.is_none())),
        add_server,
    ),
    key("agents", Shape::Named, guard, add_agent_type),
    key("hooks", Shape::NamedLists, guard, add_hooks),
    key("worktree.setup", Shape::Single, grant, |to, from| {
        to.config.worktree_setup = from.own.worktree_setup
    }),
];

pub fn find(path: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.path == path)
}

const fn key(
    path: &'static str,
    shape: Shape,
    kind: fn(&Config, &Config) -> Kind,
    merge: fn(&mut Merged, Parsed),
) -> Key {
    Key { path, shape, kind, merge }
}

fn restriction(_: &Config, _: &Config) -> Kind {
    Kind::Restriction
}

fn guard(_: &Config, _: &Config) -> Kind {
    Kind::Guard
}

fn grant(_: &Config, _: &Config) -> Kind {
    Kind::Grant
}

fn restricts_if(is_stricter: bool) -> Kind {
    if is_stricter { Kind::Restriction } else { Kind::Grant }
}

fn edit_mode(own: &Config, outer: &Config) -> Kind {
    match (own.permissions.edits, outer.permissions.edits) {
        // Under `--yes`, this would take commands out of the sandbox.
        (EditMode::AlwaysAsk, EditMode::Contained) => Kind::Guard,
        (EditMode::AlwaysAsk, _) => Kind::Restriction,
        (EditMode::Contained, _) => Kind::Guard,
        _ => Kind::Grant,
    }
}

fn tool_selection(own: &Config, _: &Config) -> Kind {
    let widens = own.tools.iter().flatten().any(|term| term == "all" || term.starts_with('+'));
    // A selection that adds one tool may also withhold another.
    if widens { Kind::Guard } else { Kind::Restriction }
}

fn add_rule(to: &mut Merged, from: Parsed, effect: Effect) {
    let Parsed { setting, roots, .. } = from;
    let Some(rule) = setting.value.as_str().and_then(|text| text.parse::<Rule>().ok()) else {
        return;
    };
    let mut add =
        |rule| to.layer.rules.push(ProjectRule { effect, rule, file: setting.file.clone() });
    if !setting.starts_at_root || !rule.has_relative_path() {
        return add(rule);
    }
    // What is guarded in a worktree is guarded in its main checkout too.
    let count = if effect == Effect::Allow { 1 } else { roots.len() };
    for root in roots.iter().take(count) {
        add(rule.clone().stored_for(root));
    }
}

fn add_server(to: &mut Merged, from: Parsed) {
    for (name, server) in from.own.mcp {
        let project = from.roots.first().map(|root| root.to_path_buf());
        to.config.mcp.insert(name, Arc::new(McpConfig { project, ..McpConfig::clone(&server) }));
    }
}

fn add_agent_type(to: &mut Merged, from: Parsed) {
    let name = from.setting.name.as_ref();
    let Some(own) = from.own.agents.into_iter().find(|agent| Some(&agent.name) == name) else {
        return;
    };
    match to.config.agents.iter_mut().find(|known| known.name == own.name) {
        Some(known) => *known = own,
        None => to.config.agents.push(own),
    }
}

/// The hooks are read again, since the config's parser takes them for the person's own.
fn add_hooks(to: &mut Merged, from: Parsed) {
    let event = from.setting.name.as_deref().unwrap_or_default();
    let (hooks, _) = Hooks::parse(&json!({event: [from.setting.value]}), HookSource::Project);
    to.config.hooks.merge(&hooks);
}
