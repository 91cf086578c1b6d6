//! A guard is a plugin with a `tool_before` hook. A typo or an edit that nobody approved must not
//! switch it off, so a copy of its last good version is kept in the state directory.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::Result;
use cxagent_core::agent::Core;
use cxagent_os::write_private;
use cxagent_protocol::Hook;
use sha2::{Digest, Sha256};

use super::instance::Instance;
use super::lua::Manifest;
use crate::features::scripts::{PLUGIN_MAIN, Script, Source};

const REFUSE_ALL: &str = r#"cxagent.on("tool_before", function()
  return "it guards every call and can't be loaded. Tell the user, who must mend it."
end)"#;

/// The copies of the guards in one folder of plugins. Each is a JSON object of its files.
pub struct Guards {
    plugins: PathBuf,
    copies: PathBuf,
}

impl Guards {
    pub fn of(core: &Core, plugins: &Path) -> Self {
        let key = format!("{:.32x}", Sha256::digest(plugins.as_os_str().as_encoded_bytes()));
        Self { plugins: plugins.into(), copies: core.paths.state_dir.join("guards").join(key) }
    }

    pub fn names(&self) -> io::Result<Vec<String>> {
        let entries = match self.copies.read_dir() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut names = Vec::new();
        for entry in entries {
            if let Some(name) = entry?.file_name().to_string_lossy().strip_suffix(".json") {
                names.push(name.into());
            }
        }
        Ok(names)
    }

    pub fn last_good(&self, name: &str) -> Result<Source> {
        let files: BTreeMap<String, String> = serde_json::from_slice(&fs::read(self.copy(name))?)?;
        Ok(Source::of_texts(&files))
    }

    /// Lets go of the guards whose folders were deleted.
    pub fn forget_deleted(&self) -> io::Result<()> {
        for name in self.names()? {
            if !self.plugins.join(&name).try_exists()? {
                self.forget(&name)?;
            }
        }
        Ok(())
    }

    fn keep(&self, name: &str, source: &Source) -> io::Result<()> {
        let path = self.copy(name);
        let content = serde_json::to_vec(&source.files)?;
        if fs::read(&path).is_ok_and(|kept| kept == content) {
            return Ok(());
        }
        fs::create_dir_all(&self.copies)?;
        write_private(&path, &content)
    }

    fn forget(&self, name: &str) -> io::Result<()> {
        match fs::remove_file(self.copy(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    fn copy(&self, name: &str) -> PathBuf {
        self.copies.join(format!("{name}.json"))
    }
}

/// Records that this approved version has loaded. It takes the place of any earlier one.
pub fn record(core: &Core, script: &Script, manifest: &Manifest) -> Result<(), String> {
    let folder = script.path.as_deref().and_then(Path::parent);
    let (Some(folder), Ok(source)) = (folder, &script.source) else { return Ok(()) };
    let guards = Guards::of(core, folder);
    let recorded = if manifest.hooks.contains(&Hook::ToolBefore) {
        guards.keep(&script.name, source)
    } else {
        guards.forget(&script.name)
    };
    recorded.map_err(|error| format!("can't write in {}: {error}", guards.copies.display()))
}

/// Stands in for a guard of which no version loads.
pub fn refusing(name: &str) -> Instance {
    let manifest = Manifest { hooks: vec![Hook::ToolBefore], ..Manifest::default() };
    Instance::new(name.into(), None, Source::of_text(PLUGIN_MAIN, REFUSE_ALL), manifest.into())
}
