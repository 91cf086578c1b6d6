//! The methods `plugin/list` and `plugin/reload`, and the check of a plugin for `script/…`.

use std::sync::Arc;

use async_trait::async_trait;
use cxagent_core::agent::Core;
use cxagent_core::session::{Error, Result};
use cxagent_protocol::{
    ListPlugins, PluginInfo, PluginList, ReloadPlugins, ScriptKind, ScriptPlace, code,
};
use tokio::task::block_in_place;

use super::guards::{self, GuardBackups};
use super::lua::messages::Manifest;
use super::manifests::load_manifest;
use crate::daemon::Daemon;
use crate::features::scripts::{self, Catalog, PLUGIN_MAIN, Script, ScriptChecker, Source};
use crate::params::real_folder;

const MAX_DESCRIPTION_CHARS: usize = 200;

pub async fn list(daemon: Arc<Daemon>, request: ListPlugins) -> Result<PluginList> {
    let cwd = real_folder(&request.cwd)?;
    let found = block_in_place(|| Catalog::new(&daemon.core, ScriptKind::Plugin, &cwd)?.all())?;
    let mut plugins = Vec::new();
    for script in &found {
        let (checked, manifest) = match inspect(script).await {
            Ok((description, manifest)) => (Ok(description), manifest),
            Err(error) => (Err(error), Manifest::default()),
        };
        plugins.push(PluginInfo {
            info: scripts::info(script, checked),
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
    let catalog = Catalog::new(&daemon.core, ScriptKind::Plugin, &cwd)?;
    let backups = GuardBackups::new(&daemon.core, &catalog.folder(ScriptPlace::Project));
    backups.remove_orphans().map_err(|error| {
        Error::new(code::STORAGE, format!("can't forget the deleted guards: {error}"))
    })?;
    list(daemon, ListPlugins { cwd }).await
}

pub struct PluginChecker;

#[async_trait]
impl ScriptChecker for PluginChecker {
    fn kind(&self) -> ScriptKind {
        ScriptKind::Plugin
    }

    async fn check(&self, script: &Script) -> anyhow::Result<String> {
        let (description, _) = inspect(script).await?;
        Ok(description)
    }

    /// Backs a guard up at once, so that it holds even if it is edited before any turn.
    async fn on_approval(&self, core: &Core, script: &Script) -> Result<()> {
        // The reply to the approval names the problem of a plugin that can't load.
        let Ok((_, manifest)) = inspect(script).await else { return Ok(()) };
        block_in_place(|| guards::update_backup(core, script, &manifest))
            .map_err(|error| Error::new(code::STORAGE, format!("{error:#}")))
    }
}

/// Returns a plugin's description and manifest. A plugin that is not approved is only compiled.
async fn inspect(script: &Script) -> anyhow::Result<(String, Manifest)> {
    let source = script.source()?;
    let manifest = load_manifest(&script.name, source, script.is_approved).await?;
    Ok((description(source), manifest))
}

/// A plugin's description is the comment on its first line.
fn description(source: &Source) -> String {
    let Some(text) = source.files.get(PLUGIN_MAIN) else { return String::new() };
    let first_line = text.split(['\n', '\r']).next().unwrap_or_default();
    let comment = first_line.strip_prefix("--").unwrap_or_default();
    format!("{:.MAX_DESCRIPTION_CHARS$}", comment.trim_matches(['-', '[', ']', ' ']))
}
