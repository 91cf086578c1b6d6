//! The socket that the daemon listens on: its own, or one that systemd hands over.

use std::fs::{self, DirBuilder, Permissions};
use std::io::ErrorKind;
use std::os::fd::FromRawFd;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tokio::net::UnixListener;

/// Dropping it removes the socket's file, unless that is systemd's.
pub struct Socket {
    pub listener: UnixListener,
    pub path: PathBuf,
    is_own: bool,
}

impl Socket {
    pub fn open(path: &Path) -> Result<Self> {
        let Some(descriptor) = sd_notify::listen_fds()?.next() else {
            return Ok(Self { listener: listen(path)?, path: path.into(), is_own: true });
        };
        // SAFETY: systemd opened this descriptor for this process, and nothing else here takes it.
        #[allow(unsafe_code)]
        let listener = unsafe { net::UnixListener::from_raw_fd(descriptor) };
        let address =
            listener.local_addr().context("systemd passed something that is no Unix socket")?;
        let path = address.as_pathname().context("systemd passed a socket without a path")?.into();
        listener.set_nonblocking(true)?;
        Ok(Self { listener: UnixListener::from_std(listener)?, path, is_own: false })
    }

    /// Listens again if someone has removed the file.
    pub fn restore(&mut self) -> Result<()> {
        if !self.path.exists() {
            (self.listener, self.is_own) = (listen(&self.path)?, true);
        }
        Ok(())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.is_own
            && let Err(error) = fs::remove_file(&self.path)
        {
            tracing::warn!("can't remove {}: {error}", self.path.display());
        }
    }
}

fn listen(path: &Path) -> Result<UnixListener> {
    let bound = || {
        make_folder(path.parent().context("it is no file's path")?)?;
        clear_stale(path)?;
        let listener = UnixListener::bind(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        anyhow::Ok(listener)
    };
    bound().with_context(|| format!("can't listen on {}", path.display()))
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
