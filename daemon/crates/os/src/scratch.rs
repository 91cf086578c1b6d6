//! The folders in which sandboxed commands keep what can be thrown away.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use crate::private_file::write_private;

const CACHE_LIFETIME: Duration = Duration::from_hours(30 * 24);
/// In a project's caches, this link leads to the project.
const PROJECT_LINK: &str = "project";

/// Knows the sessions' temp folders and the projects' package caches. Its work on the disk blocks.
#[derive(Clone)]
pub struct Scratch {
    temp_dirs: PathBuf,
    caches: PathBuf,
}

impl Scratch {
    /// Takes the real path of the state directory.
    pub fn new(state_dir: &Path) -> Self {
        Self { temp_dirs: state_dir.join("tmp"), caches: state_dir.join("caches") }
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

    /// Gives a file with this text, which lasts until the daemon stops.
    pub fn file_with(&self, text: &str) -> io::Result<PathBuf> {
        let file = self.temp_dirs.join(short_digest(text.as_bytes()));
        if !file.exists() {
            make_private_dir(&self.temp_dirs)?;
            write_private(&file, text.as_bytes())?;
        }
        Ok(file)
    }

    /// Gives the folder for a project's caches, and notes the use. `fill` prepares a new one, which
    /// no command can reach until that is done.
    pub fn caches_of(
        &self,
        project: &Path,
        fill: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let folder = self.caches.join(short_digest(project.as_os_str().as_encoded_bytes()));
        if !folder.exists() {
            make_private_dir(&self.caches)?;
            let draft = tempfile::tempdir_in(&self.caches)?;
            symlink(project, draft.path().join(PROJECT_LINK))?;
            fill(draft.path())?;
            // Another session may have been faster.
            if let Err(error) = fs::rename(&draft, &folder)
                && !folder.exists()
            {
                return Err(error);
            }
        }
        File::open(&folder)?.set_modified(SystemTime::now())?;
        Ok(folder)
    }

    /// Removes the caches of projects that are gone, or have long had no command.
    pub fn remove_stale_caches(&self) {
        for entry in fs::read_dir(&self.caches).into_iter().flatten().flatten() {
            let used_at = entry.metadata().and_then(|folder| folder.modified());
            let is_old = used_at.is_ok_and(|at| at + CACHE_LIFETIME < SystemTime::now());
            if is_old || !entry.path().join(PROJECT_LINK).exists() {
                discard(&entry.path());
            }
        }
    }
}

fn short_digest(bytes: &[u8]) -> String {
    format!("{:.16x}", Sha256::digest(bytes))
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
