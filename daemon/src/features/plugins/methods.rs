//! `plugin/list` and `plugin/reload`.

use std::sync::Arc;

use cxagent_core::agent::Core;
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{
    ListPlugins, PluginInfo, PluginList, ReloadPlugins, ScriptKind, ScriptPlace, code,
};
use tokio::task::block_in_place;

use super::guards;
use super::guards::Guards;
use super::lua::Manifest;
use super::registry::inspect;
use crate::daemon::Daemon;
use crate::features::scripts::{Catalog, PLUGIN_MAIN, Script, Source, info};
use crate::params::real_folder;

pub async fn list(daemon: Arc<Daemon>, request: ListPlugins) -> Result<PluginList> {
    let cwd = real_folder(&request.cwd)?;
    let scripts = block_in_place(|| Catalog::of(&daemon.core, ScriptKind::Plugin, &cwd)?.all())?;
    let mut plugins = Vec::new();
    for script in &scripts {
        let (checked, manifest) = match read(script).await {
            Ok((description, manifest)) => (Ok(description), manifest),
            Err(problem) => (Err(problem), Manifest::default()),
        };
        plugins.push(PluginInfo {
            info: info(script, checked),
            tools: manifest.tools.into_iter().map(|tool| tool.name).collect(),
            commands: manifest.commands.into_iter().map(|command| command.name).collect(),
            hooks: manifest.hooks,
            hints: manifest.hints,
        });
    }
    Ok(PluginList { plugins })
}

pub async fn reload(daemon: Arc<Daemon>, request: ReloadPlugins) -> Result<PluginList> {
    let cwd = real_folder(&request.cwd)?;
    daemon.plugins.forget_all();
    let catalog = Catalog::of(&daemon.core, ScriptKind::Plugin, &cwd)?;
    let guards = Guards::of(&daemon.core, &catalog.folder(ScriptPlace::Project));
    guards.forget_deleted().map_err(|error| {
        Error::new(code::STORAGE, format!("can't forget the deleted guards: {error}"))
    })?;
    list(daemon, ListPlugins { cwd }).await
}

/// Protects a guard from its approval on, so that it holds even if it is edited before any turn.
pub async fn keep_if_guard(core: &Core, script: &Script) -> Result<()> {
    // The reply to the approval names the problem of one that can't load.
    let Ok((_, manifest)) = read(script).await else { return Ok(()) };
    block_in_place(|| guards::record(core, script, &manifest))
        .map_err(|why| Error::new(code::STORAGE, why))
}

/// Gives its description, or its problem.
pub async fn check(script: &Script) -> Result<String, String> {
    Ok(read(script).await?.0)
}

/// A plugin that is not approved is only compiled.
async fn read(script: &Script) -> Result<(String, Manifest), String> {
    let source = script.source.as_ref()?;
    Ok((description(source), inspect(&script.name, source, script.is_approved).await??))
}

/// The comment on its first line.
fn description(source: &Source) -> String {
    let first = source.files.get(PLUGIN_MAIN).and_then(|text| text.split(['\n', '\r']).next());
    let comment = first.and_then(|line| line.strip_prefix("--")).unwrap_or_default();
    format!("{:.200}", comment.trim_matches(['-', '[', ']', ' ']))
}
