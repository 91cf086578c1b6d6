//! The lock that makes a daemon the only one of its config directory.

use std::fs::{File, TryLockError};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use cxagent_protocol::paths::{Instance, Paths};

/// A client that checks whether a daemon runs holds the lock for a moment.
const ATTEMPTS: u32 = 10;

/// The kernel releases the lock however the process ends. A clean end also empties the file.
pub struct Lock {
    file: File,
    path: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "another daemon{0} has this config directory; use it, or stop it with `cxagent daemon stop`"
)]
pub struct AlreadyRunning(String);

impl Lock {
    pub fn acquire(paths: &Paths) -> Result<Self> {
        let path = paths.lock_file();
        let failed = || format!("can't lock {}", path.display());
        let file = File::options().create(true).truncate(false).write(true).mode(0o600).open(&path);
        let file = file.with_context(failed)?;
        for _ in 0..ATTEMPTS {
            match file.try_lock() {
                Ok(()) => {
                    file.set_len(0).with_context(failed)?;
                    return Ok(Self { file, path: path.clone() });
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
                Err(TryLockError::Error(error)) => return Err(error).with_context(failed),
            }
        }
        let pid = paths.instance().map(|instance| format!(" (pid {})", instance.pid));
        Err(AlreadyRunning(pid.unwrap_or_default()).into())
    }

    /// Takes the lock that the last daemon held. Its record stays until this one is ready.
    pub fn inherit(descriptor: OwnedFd, paths: &Paths) -> Self {
        Self { file: descriptor.into(), path: paths.lock_file() }
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    /// Tells clients where this daemon listens.
    pub fn publish(&self, socket: &Path) -> Result<()> {
        let instance = Instance { pid: std::process::id(), socket: socket.into() };
        let record = serde_json::to_vec(&instance)?;
        let written = self.file.write_all_at(&record, 0);
        let written = written.and_then(|()| self.file.set_len(record.len() as u64));
        match written {
            // Clients try the usual socket anyway, and they need a daemon to make room.
            Err(error) if error.kind() == std::io::ErrorKind::StorageFull => Ok(()),
            written => written.with_context(|| format!("can't write {}", self.path.display())),
        }
    }

    /// Tells whether the file was deleted, so that clients can't learn of this daemon from it.
    pub fn is_lost(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Err(error) = self.file.set_len(0) {
            tracing::warn!("can't empty the lock file: {error}");
        }
    }
}
