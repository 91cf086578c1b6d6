//! The socket that the daemon listens on: its own, or one that systemd hands over.

use std::fs::{self, DirBuilder, Permissions};
use std::io::ErrorKind;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tokio::net::UnixListener;

/// Dropping it removes the socket's file, unless that is systemd's.
pub struct Socket {
    pub listener: UnixListener,
    pub path: PathBuf,
    /// The inode tells its file from one that another daemon has put in its place.
    inode: Option<u64>,
    pub is_own: bool,
}

impl Socket {
    /// Listens at `fallback` if `path` is in a runtime folder that a logout has removed.
    pub fn open(path: &Path, fallback: &Path) -> Result<Self> {
        let Some(descriptor) = sd_notify::listen_fds()?.next() else {
            return Self::bind(if is_in_removed_runtime_dir(path) { fallback } else { path });
        };
        // SAFETY: systemd opened this descriptor for this process, and nothing else here takes it.
        #[allow(unsafe_code)]
        let listener = unsafe { net::UnixListener::from_raw_fd(descriptor) };
        let address =
            listener.local_addr().context("systemd passed something that is no Unix socket")?;
        let path = address.as_pathname().context("systemd passed a socket without a path")?;
        listener.set_nonblocking(true)?;
        let listener = UnixListener::from_std(listener)?;
        Ok(Self { listener, path: path.into(), inode: inode_at(path), is_own: false })
    }

    /// Takes the socket on which the last daemon listened. Its file is left alone until `is_own`
    /// is set, since the old program needs it if this one fails to start.
    pub fn inherit(descriptor: OwnedFd, path: &Path) -> Result<Self> {
        let listener = UnixListener::from_std(descriptor.into())?;
        Ok(Self { listener, path: path.into(), inode: inode_at(path), is_own: false })
    }

    fn bind(path: &Path) -> Result<Self> {
        let listener = listen(path)?;
        Ok(Self { listener, path: path.into(), inode: inode_at(path), is_own: true })
    }

    /// Tells whether someone has removed its file.
    pub fn is_lost(&self) -> bool {
        inode_at(&self.path) != self.inode
    }

    /// Listens again: at the same path if that can be had, and else at `fallback`.
    pub fn replacement(&self, fallback: &Path) -> Result<Self> {
        if is_in_removed_runtime_dir(&self.path) {
            return Self::bind(fallback);
        }
        Self::bind(&self.path).or_else(|error| {
            tracing::warn!("{error:#}");
            Self::bind(fallback)
        })
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.is_own
            && !self.is_lost()
            && let Err(error) = fs::remove_file(&self.path)
        {
            tracing::warn!("can't remove {}: {error}", self.path.display());
        }
    }
}

fn inode_at(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok().map(|metadata| metadata.ino())
}

/// Only the login manager may make that folder, and a later login would mount another over it.
fn is_in_removed_runtime_dir(path: &Path) -> bool {
    let runtime_dir = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    runtime_dir.is_some_and(|dir| dir.is_absolute() && path.starts_with(&dir) && !dir.is_dir())
}

fn listen(path: &Path) -> Result<UnixListener> {
    let bind = || {
        make_folder(path.parent().context("it is no file's path")?)?;
        clear_stale(path)?;
        let listener = UnixListener::bind(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        anyhow::Ok(listener)
    };
    bind().with_context(|| format!("can't listen on {}", path.display()))
}

fn make_folder(folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // Whoever owns the folder could put a socket of their own in this one's place.
    let owner = folder.symlink_metadata()?.uid();
    ensure!(
        owner == 0 || owner == nix::unistd::geteuid().as_raw(),
        "its folder belongs to another user; choose another path with --socket"
    );
    Ok(())
}

fn clear_stale(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error.into()),
        Ok(found) if !found.file_type().is_socket() => {
            bail!("a file is in the way; choose another path with --socket")
        }
        Ok(_) if net::UnixStream::connect(path).is_ok() => {
            bail!("another program listens there; choose another path with --socket")
        }
        Ok(_) => Ok(fs::remove_file(path)?),
    }
}
