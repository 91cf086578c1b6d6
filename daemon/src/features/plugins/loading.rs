//! Decides which version of which plugins a folder runs.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use cxagent_core::agent::Core;
use cxagent_protocol::{ScriptKind, ScriptPlace};
use tokio::task::block_in_place;

use super::guards::{self, GuardBackups};
use super::instance::Instance;
use super::manifests::ManifestCache;
use crate::features::scripts::{Catalog, Script};

/// Loads the plugins that `cwd` sees. Without a folder, those are the personal ones.
pub async fn load_all(
    core: &Core,
    manifests: &ManifestCache,
    cwd: Option<&Path>,
    warnings: &mut Vec<String>,
) -> Vec<Arc<Instance>> {
    let catalog = match Catalog::new(core, ScriptKind::Plugin, cwd.unwrap_or(Path::new("/"))) {
        Ok(catalog) => catalog,
        Err(error) => {
            warnings.push(format!("No plugin is loaded: {error}."));
            return Vec::new();
        }
    };
    let mut loader = Loader { core, manifests, warnings, loaded: BTreeMap::new() };
    // A repository must not switch off the user's own guard by taking its name. So a project's
    // plugin hides a personal one only once it has loaded.
    if cwd.is_some() {
        loader.load_place(&catalog, ScriptPlace::Project).await;
    }
    loader.load_place(&catalog, ScriptPlace::Personal).await;
    loader.loaded.into_values().map(Arc::new).collect()
}

struct Loader<'a> {
    core: &'a Core,
    manifests: &'a ManifestCache,
    warnings: &'a mut Vec<String>,
    loaded: BTreeMap<String, Instance>,
}

impl Loader<'_> {
    /// Loads the plugins in one place, and the backups of those guards that don't load.
    async fn load_place(&mut self, catalog: &Catalog<'_>, place: ScriptPlace) {
        let mut why_missing = "its folder was deleted, which `/plugins reload` confirms".to_owned();
        let scripts = match block_in_place(|| catalog.in_places(&[place])) {
            Ok(scripts) => scripts,
            Err(error) => {
                self.warnings.push(format!("No {place} plugin is loaded: {error}."));
                why_missing = error.message;
                Vec::new()
            }
        };
        for script in &scripts {
            if !self.loaded.contains_key(&script.name)
                && let Err(error) = self.load(script).await
            {
                self.warnings.push(format!("Plugin {} is not loaded: {error:#}", script.name));
            }
        }

        let folder = catalog.folder(place);
        let backups = GuardBackups::new(self.core, &folder);
        for name in self.guard_names(&backups, place) {
            if self.loaded.contains_key(&name) {
                continue;
            }
            if !scripts.iter().any(|script| script.name == name) {
                self.warnings.push(format!("Plugin {name} is not loaded: {why_missing}"));
            }
            let instance = self.replace_guard(&backups, &name, &folder).await;
            self.loaded.insert(name, instance);
        }
    }

    async fn load(&mut self, script: &Script) -> Result<()> {
        let name = &script.name;
        let source = script.approved_source()?;
        let manifest = self.manifests.get(name, source).await?;
        if let Err(error) = block_in_place(|| guards::update_backup(self.core, script, &manifest)) {
            self.warnings.push(format!("Plugin {name}: this version is not kept: {error:#}."));
        }
        let instance = Instance::new(name.clone(), script.path.clone(), source.clone(), manifest);
        self.loaded.insert(name.clone(), instance);
        Ok(())
    }

    /// Returns the names of the guards that must be in force.
    fn guard_names(&mut self, backups: &GuardBackups, place: ScriptPlace) -> Vec<String> {
        // The agent can delete a project's files, but the config directory is the user's.
        if place == ScriptPlace::Personal
            && let Err(error) = backups.remove_orphans()
        {
            self.warnings.push(format!("A deleted guard can't be forgotten: {error}."));
        }
        backups.names().unwrap_or_else(|error| {
            self.warnings.push(format!("The copies of the {place} guards can't be read: {error}."));
            Vec::new()
        })
    }

    /// Returns the last good version of a guard, or else a guard that refuses every call.
    async fn replace_guard(
        &mut self,
        backups: &GuardBackups,
        name: &str,
        folder: &Path,
    ) -> Instance {
        match self.load_backup(backups, name, folder).await {
            Ok(instance) => {
                self.warnings
                    .push(format!("Plugin {name}: its last good version goes on guarding."));
                instance
            }
            Err(error) => {
                self.warnings.push(format!(
                    "Plugin {name}: every call is refused until it is mended, since the last good \
                     version of this guard is gone too: {error:#}"
                ));
                guards::refuse_all(name)
            }
        }
    }

    async fn load_backup(
        &self,
        backups: &GuardBackups,
        name: &str,
        folder: &Path,
    ) -> Result<Instance> {
        let source = backups.read(name)?;
        let manifest = self.manifests.get(name, &source).await?;
        Ok(Instance::new(name.to_owned(), Some(folder.join(name)), source, manifest))
    }
}
