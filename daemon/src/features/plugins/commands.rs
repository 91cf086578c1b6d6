//! `/plugins`, and the commands that plugins add.

use cxagent_core::session::Result;
use cxagent_protocol::{CommandOutput, ListPlugins, PluginInfo, ReloadPlugins, ScriptKind};

use super::methods;
use crate::features::scripts::commands;
use crate::invocation::{Invocation, columns, report};

pub async fn plugins(invocation: Invocation) -> Result<CommandOutput> {
    let daemon = invocation.daemon.clone();
    let cwd = invocation.session.cwd();
    let listed = match invocation.argument.as_str() {
        "" | "list" => methods::list(daemon, ListPlugins { cwd }).await?,
        "reload" => methods::reload(daemon, ReloadPlugins { cwd }).await?,
        _ => return commands::shared(invocation, ScriptKind::Plugin).await,
    };
    let text = if listed.plugins.is_empty() {
        "There are no plugins; `/docs plugins` says how to write one.".into()
    } else {
        columns(listed.plugins.iter().flat_map(rows))
    };
    report(text, &listed)
}

fn rows(plugin: &PluginInfo) -> impl Iterator<Item = [String; 3]> {
    let additions = Some(plugin.additions()).filter(|additions| !additions.is_empty());
    let below = additions.map(|additions| [String::new(), String::new(), additions]);
    [commands::row(&plugin.info)].into_iter().chain(below)
}
