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
        (DirBuilder::new().recursive(true).mode(0o700).create(directory))
            .with_context(|| format!("can't make the directory {}", directory.display()))?;
        warnings.extend(force_mode(directory, 0o700));
    }
    let unreadable = || format!("can't list {}", paths.state_dir.display());
    for entry in fs::read_dir(&paths.state_dir).with_context(unreadable)? {
        private.push(entry.with_context(unreadable)?.path());
    }
    let files = private.iter().filter(|path| path.is_file());
    warnings.extend(files.filter_map(|path| force_mode(path, 0o600)));
    Ok(warnings)
}

/// A mode that is already right is left alone, so a read-only mount alone draws no warning.
fn force_mode(path: &Path, mode: u32) -> Option<String> {
    let set = || -> io::Result<()> {
        if fs::metadata(path)?.permissions().mode() & 0o777 == mode {
            Ok(())
        } else {
            fs::set_permissions(path, Permissions::from_mode(mode))
        }
    };
    let error = set().err().filter(|error| error.kind() != ErrorKind::NotFound)?;
    let path = path.display();
    Some(format!("can't set the mode of {path} to {mode:04o}, so others may read it: {error}"))
}
