//! Keeps the config and state directories private.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use anyhow::Context;
use cxagent_protocol::paths::Paths;

/// Makes both directories, and forces the modes of them, of `config.json` and of the files in the
/// state directory. Returns a warning for each mode that can't be set.
pub fn secure_directories(paths: &Paths) -> anyhow::Result<Vec<String>> {
    let mut private = vec![paths.config_file()];
    let mut warnings = Vec::new();
    for directory in [&paths.config_dir, &paths.state_dir] {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(directory);
        // A daemon can do without a config, and its place may be read-only.
        if paths.state_dir.starts_with(directory) {
            created.with_context(|| format!("can't make the directory {}", directory.display()))?;
        }
        force_mode(directory, 0o700, &mut warnings);
    }
    let unreadable = || format!("can't list {}", paths.state_dir.display());
    for entry in fs::read_dir(&paths.state_dir).with_context(unreadable)? {
        private.push(entry.with_context(unreadable)?.path());
    }
    for file in private.iter().filter(|path| path.is_file()) {
        force_mode(file, 0o600, &mut warnings);
    }
    Ok(warnings)
}

fn force_mode(path: &Path, mode: u32, warnings: &mut Vec<String>) {
    if let Err(error) = set_mode(path, mode)
        && error.kind() != ErrorKind::NotFound
    {
        let path = path.display();
        warnings.push(format!(
            "can't set the mode of {path} to {mode:04o}, so others may read it: {error}"
        ));
    }
}

/// A mode that is already right is left alone, so a read-only mount alone draws no warning.
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    if fs::metadata(path)?.permissions().mode() & 0o777 == mode {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode))
}
