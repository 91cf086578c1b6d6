//! A guard is a plugin with a `tool_before` hook. A typo or an edit that nobody approved must not
//! switch it off, so a backup of its last good version is kept in the state directory.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cxagent_core::agent::Core;
use cxagent_os::write_private;
use cxagent_protocol::Hook;
use sha2::{Digest, Sha256};

use super::instance::Instance;
use super::lua::messages::Manifest;
use crate::features::scripts::{PLUGIN_MAIN, Script, Source};

const REFUSE_ALL: &str = r#"cxagent.on("tool_before", function()
  return "it guards every call and can't be loaded. Tell the user, who must mend it."
end)"#;

/// The backups of the guards in one folder of plugins. Each is a JSON object of its files.
pub struct GuardBackups {
    plugins_dir: PathBuf,
    backups_dir: PathBuf,
}

impl GuardBackups {
    pub fn new(core: &Core, plugins_dir: &Path) -> Self {
        let key = format!("{:.32x}", Sha256::digest(plugins_dir.as_os_str().as_encoded_bytes()));
        let backups_dir = core.paths.state_dir.join("guards").join(key);
        Self { plugins_dir: plugins_dir.to_owned(), backups_dir }
    }

    pub fn names(&self) -> io::Result<Vec<String>> {
        let entries = match self.backups_dir.read_dir() {
            Ok(entries) => entries,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            Err(error) => return Err(error),
        };
        let mut names = Vec::new();
        for entry in entries {
            if let Some(name) = entry?.file_name().to_string_lossy().strip_suffix(".json") {
                names.push(name.to_owned());
            }
        }
        Ok(names)
    }

    pub fn read(&self, name: &str) -> Result<Source> {
        let json = fs::read(self.path(name))?;
        let files: BTreeMap<String, String> = serde_json::from_slice(&json)?;
        Ok(Source::from_texts(&files))
    }

    /// Removes the backups of the guards whose folders were deleted.
    pub fn remove_orphans(&self) -> io::Result<()> {
        for name in self.names()? {
            if !self.plugins_dir.join(&name).try_exists()? {
                self.remove(&name)?;
            }
        }
        Ok(())
    }

    fn write(&self, name: &str, source: &Source) -> io::Result<()> {
        let path = self.path(name);
        let json = serde_json::to_vec(&source.files)?;
        if fs::read(&path).is_ok_and(|stored| stored == json) {
            return Ok(());
        }
        fs::create_dir_all(&self.backups_dir)?;
        write_private(&path, &json)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        match fs::remove_file(self.path(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.backups_dir.join(format!("{name}.json"))
    }
}

/// Makes an approved version that has loaded the plugin's backup. If this version is no guard, the
/// backup is removed.
pub fn update_backup(core: &Core, script: &Script, manifest: &Manifest) -> Result<()> {
    let Some(folder) = script.path.as_deref().and_then(Path::parent) else { return Ok(()) };
    let backups = GuardBackups::new(core, folder);
    let updated = if manifest.hooks.contains(&Hook::ToolBefore) {
        backups.write(&script.name, script.source()?)
    } else {
        backups.remove(&script.name)
    };
    updated.with_context(|| format!("can't write in {}", backups.backups_dir.display()))
}

/// Returns the replacement for a guard of which no version loads.
pub fn refuse_all(name: &str) -> Instance {
    let source = Source::from_text(PLUGIN_MAIN, REFUSE_ALL);
    let manifest = Manifest { hooks: vec![Hook::ToolBefore], ..Manifest::default() };
    Instance::new(name.to_owned(), None, source, manifest.into())
}
