//! The folders in which sandboxed commands keep what can be thrown away.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Knows where the sessions' temp folders are, and removes them. Removing blocks.
#[derive(Clone)]
pub struct Scratch {
    temp_dirs: PathBuf,
}

impl Scratch {
    /// Takes the real path of the state directory.
    pub fn new(state_dir: &Path) -> Self {
        Self { temp_dirs: state_dir.join("tmp") }
    }

    /// Programs make sockets here, and the path of a socket must be short. So only half the id is used.
    pub fn temp_dir(&self, session_id: &str) -> PathBuf {
        self.temp_dirs.join(format!("{session_id:.10}"))
    }

    pub fn remove_temp_dir(&self, session_id: &str) {
        discard(&self.temp_dir(session_id));
    }

    pub fn remove_temp_dirs(&self) {
        discard(&self.temp_dirs);
    }
}

/// Makes a folder that only the user can enter, unless it is there.
pub fn make_private_dir(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn discard(folder: &Path) {
    let removed = match fs::remove_dir_all(folder) {
        // Go and some test suites leave folders that their owner may not write in.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            unlock(folder).and_then(|()| fs::remove_dir_all(folder))
        }
        removed => removed,
    };
    if let Err(error) = removed
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!("can't remove {}: {error}", folder.display());
    }
}

fn unlock(top: &Path) -> io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    Ok(())
}
