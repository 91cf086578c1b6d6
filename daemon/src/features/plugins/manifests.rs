//! Finds out what a plugin registers, and remembers that for as long as its files stay the same.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::anyhow;
use parking_lot::Mutex;

use super::lua::messages::Manifest;
use super::process::PluginProcess;
use crate::features::scripts::Source;

const MAX_CACHED: usize = 256;

/// Holds manifests by the plugin's name and digest, so that a session needs no process until a
/// handler runs.
#[derive(Default)]
pub struct ManifestCache(Mutex<HashMap<(String, String), CacheEntry>>);

#[derive(Clone)]
enum CacheEntry {
    Valid(Arc<Manifest>),
    Invalid { problem: String },
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The same files would fail again.
    #[error("{0:#}")]
    InvalidPlugin(anyhow::Error),
    /// The fault is not the plugin's, so another try may work.
    #[error("{0:#}")]
    HelperFailed(anyhow::Error),
}

impl ManifestCache {
    /// Returns the manifest of a plugin that may run.
    pub async fn get(&self, name: &str, source: &Source) -> anyhow::Result<Arc<Manifest>> {
        let key = (name.to_owned(), source.digest());
        if let Some(entry) = self.0.lock().get(&key) {
            return entry.manifest();
        }
        let entry = match load_manifest(name, source, true).await {
            Ok(manifest) => CacheEntry::Valid(Arc::new(manifest)),
            Err(LoadError::InvalidPlugin(error)) => {
                CacheEntry::Invalid { problem: format!("{error:#}") }
            }
            Err(LoadError::HelperFailed(error)) => return Err(error),
        };
        let mut entries = self.0.lock();
        if entries.len() >= MAX_CACHED {
            entries.clear();
        }
        entries.entry(key).or_insert(entry).manifest()
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

impl CacheEntry {
    fn manifest(&self) -> anyhow::Result<Arc<Manifest>> {
        match self {
            Self::Valid(manifest) => Ok(manifest.clone()),
            Self::Invalid { problem } => Err(anyhow!("{problem}")),
        }
    }
}

/// Loads a plugin in a process that ends at once. Unless `may_run` is set, the plugin is only
/// compiled, and its manifest is empty.
pub async fn load_manifest(
    name: &str,
    source: &Source,
    may_run: bool,
) -> Result<Manifest, LoadError> {
    let mut process =
        PluginProcess::start(name).map_err(|error| LoadError::HelperFailed(error.into()))?;
    process.load(source, may_run).await.map_err(LoadError::InvalidPlugin)
}
