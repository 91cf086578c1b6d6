//! `/plugins`, and the commands that plugins add.

use cxagent_protocol::*;

use super::{Invocation, built_in, columns, report, scripts};
use crate::agent::Scope;
use crate::script::plugin;
use crate::service::{Result, Service};

pub async fn plugins(invocation: Invocation) -> Result<CommandOutput> {
    let (service, cwd) = (invocation.service.clone(), invocation.session.cwd.clone());
    let listed = match invocation.argument.as_str() {
        "" | "list" => plugin::list(service, build!(ListPlugins { cwd })).await?,
        "reload" => plugin::reload(service, build!(ReloadPlugins { cwd })).await?,
        _ => return scripts::shared(invocation, ScriptKind::Plugin).await,
    };
    let text = match listed.plugins.is_empty() {
        true => "There are no plugins; `/docs plugins` says how to write one.".into(),
        false => columns(listed.plugins.iter().flat_map(rows)),
    };
    report(text, &listed)
}

/// They lose to every other command of the same name.
pub async fn add_commands(service: &Service, scope: Option<&Scope>, listed: &mut Commands) {
    for plugin::Command { info, .. } in plugin::commands(service, scope).await {
        let is_taken = listed.commands.iter().any(|command| command.name == info.name)
            || built_in().iter().any(|command| command.name == info.name);
        if is_taken {
            let reason = format!("/{} is taken; rename the plugin's command", info.name);
            listed
                .skipped
                .push(build!(SkippedFile { path: info.path.unwrap_or_default(), reason }));
        } else {
            listed.commands.push(info);
        }
    }
}

fn rows(plugin: &PluginInfo) -> impl Iterator<Item = [String; 3]> {
    let additions = Some(plugin.additions()).filter(|additions| !additions.is_empty());
    let below = additions.map(|additions| [String::new(), String::new(), additions]);
    [scripts::row(&plugin.info)].into_iter().chain(below)
}
