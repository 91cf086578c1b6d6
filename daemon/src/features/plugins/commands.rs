//! The slash command `/plugins`.

use cxagent_core::session::Result;
use cxagent_protocol::{CommandOutput, ListPlugins, PluginList, ReloadPlugins};

use super::methods::{self, PluginChecker};
use crate::features::scripts::commands::run_shared;
use crate::features::scripts::row;
use crate::invocation::{Invocation, columns, report};

pub async fn plugins(invocation: Invocation) -> Result<CommandOutput> {
    let daemon = invocation.daemon.clone();
    let cwd = invocation.session.cwd();
    let list = match invocation.argument.as_str() {
        "" | "list" => methods::list(daemon, ListPlugins { cwd }).await?,
        "reload" => methods::reload(daemon, ReloadPlugins { cwd }).await?,
        _ => return run_shared(invocation, &PluginChecker).await,
    };
    report(list_text(&list), &list)
}

fn list_text(list: &PluginList) -> String {
    if list.plugins.is_empty() {
        return "There are no plugins; `/docs plugins` says how to write one.".to_owned();
    }
    let mut rows = Vec::new();
    for plugin in &list.plugins {
        rows.push(row(&plugin.info));
        let additions = plugin.additions();
        if !additions.is_empty() {
            rows.push([String::new(), String::new(), additions]);
        }
    }
    columns(rows)
}
