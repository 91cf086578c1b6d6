//! Decides which version of which plugins a folder runs.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cxagent_core::agent::Core;
use cxagent_protocol::{ScriptKind, ScriptPlace};
use tokio::task::block_in_place;

use super::guards;
use super::guards::Guards;
use super::instance::Instance;
use super::registry::Plugins;
use crate::features::scripts::{Catalog, Script};

struct Loader<'a> {
    plugins: &'a Plugins,
    core: &'a Core,
    warnings: &'a mut Vec<String>,
    loaded: BTreeMap<String, Arc<Instance>>,
}

impl Plugins {
    /// Without a folder, only the personal ones.
    pub async fn load_all(
        &self,
        core: &Core,
        cwd: Option<&Path>,
        warnings: &mut Vec<String>,
    ) -> Vec<Arc<Instance>> {
        let catalog = match Catalog::of(core, ScriptKind::Plugin, cwd.unwrap_or("/".as_ref())) {
            Ok(catalog) => catalog,
            Err(error) => {
                warnings.push(format!("No plugin is loaded: {error}."));
                return Vec::new();
            }
        };
        let mut loader = Loader { plugins: self, core, warnings, loaded: BTreeMap::new() };
        // A repository must not switch off the user's own guard by taking its name. So a project's
        // plugin hides a personal one only once it has loaded.
        if cwd.is_some() {
            loader.add_place(&catalog, ScriptPlace::Project).await;
        }
        loader.add_place(&catalog, ScriptPlace::Personal).await;
        loader.loaded.into_values().collect()
    }
}

impl Loader<'_> {
    async fn add_place(&mut self, catalog: &Catalog<'_>, place: ScriptPlace) {
        let mut cause = "its folder was deleted, which `/plugins reload` confirms".to_owned();
        let scripts = block_in_place(|| catalog.within(&[place])).unwrap_or_else(|error| {
            self.warnings.push(format!("No {place} plugin is loaded: {error}."));
            cause = error.message;
            Vec::new()
        });
        let mut failed = Vec::new();
        for script in scripts {
            if !self.loaded.contains_key(&script.name)
                && let Err(why) = self.add(&script).await
            {
                self.warnings.push(format!("Plugin {} is not loaded: {why}", script.name));
                failed.push(script.name);
            }
        }

        let folder = catalog.folder(place);
        let guards = Guards::of(self.core, &folder);
        // The agent can delete a project's files, but the config directory is the user's.
        if place == ScriptPlace::Personal
            && let Err(error) = guards.forget_deleted()
        {
            self.warnings.push(format!("A deleted guard can't be forgotten: {error}."));
        }
        let names = guards.names().unwrap_or_else(|error| {
            self.warnings.push(format!("The copies of the {place} guards can't be read: {error}."));
            Vec::new()
        });
        for name in names {
            if self.loaded.contains_key(&name) {
                continue;
            }
            if !failed.contains(&name) {
                self.warnings.push(format!("Plugin {name} is not loaded: {cause}"));
            }
            let instance = self.last_good(&guards, &name, &folder).await;
            self.loaded.insert(name, instance.into());
        }
    }

    async fn add(&mut self, script: &Script) -> Result<(), String> {
        let Script { name, path, .. } = script;
        let source = script.runnable().map_err(|error| error.message)?;
        let manifest = self.plugins.manifest(name, source).await?;
        if let Err(why) = block_in_place(|| guards::record(self.core, script, &manifest)) {
            self.warnings.push(format!("Plugin {name}: this version is not kept: {why}."));
        }
        let instance = Instance::new(name.clone(), path.clone(), source.clone(), manifest);
        self.loaded.insert(name.clone(), instance.into());
        Ok(())
    }

    async fn last_good(&mut self, guards: &Guards, name: &str, folder: &Path) -> Instance {
        let why = match guards.last_good(name) {
            Ok(source) => match self.plugins.manifest(name, &source).await {
                Ok(manifest) => {
                    let warning = format!("Plugin {name}: its last good version goes on guarding.");
                    self.warnings.push(warning);
                    return Instance::new(name.into(), Some(folder.join(name)), source, manifest);
                }
                Err(why) => why,
            },
            Err(error) => error.to_string(),
        };
        self.warnings.push(format!(
            "Plugin {name}: every call is refused until it is mended, since the last good version \
             of this guard is gone too: {why}"
        ));
        guards::refusing(name)
    }
}
