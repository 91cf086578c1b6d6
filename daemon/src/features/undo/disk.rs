//! Looks at a path of the record without following a link.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use cxagent_core::session::{self, Error, Version};
use cxagent_permission::real_path;
use nix::fcntl::OFlag;
use sha2::{Digest, Sha256};

use crate::features::files::file;

pub const MODE_BITS: u32 = 0o7777;

/// Holds on to a file or folder, so that a link which takes its place leads nothing elsewhere.
pub struct Pinned(File);

impl Pinned {
    /// Pins what is at a path, even if that is a link.
    pub fn new(path: &Path) -> io::Result<Self> {
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW;
        File::options().read(true).custom_flags(flags.bits()).open(path).map(Self)
    }

    /// Gives `None` unless the path is a folder, and no link leads to it.
    pub fn folder(path: &Path) -> io::Result<Option<Self>> {
        let pinned = match Self::new(path) {
            Ok(pinned) => pinned,
            Err(error) if leads_nowhere(&error) => return Ok(None),
            Err(error) => return Err(error),
        };
        let is_that_folder = pinned.0.metadata()?.is_dir() && fs::read_link(pinned.path())? == path;
        Ok(if is_that_folder { Some(pinned) } else { None })
    }

    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }

    pub fn mode(&self) -> io::Result<u32> {
        Ok(self.0.metadata()?.mode() & MODE_BITS)
    }
}

fn leads_nowhere(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        || error.raw_os_error() == Some(nix::libc::ELOOP)
}

/// What is at a path now. Nothing is below a link, and what can't be read is like no other version.
pub fn version_at(path: &Path) -> io::Result<Version> {
    let version = match Pinned::folder(path.parent().unwrap_or(path)) {
        Ok(Some(_)) => read_version(path),
        Ok(None) => Ok(Version::Absent),
        Err(error) => Err(error),
    };
    match version {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(unknown()),
        version => version,
    }
}

/// What is at a path whose folder has been checked.
pub fn read_version(path: &Path) -> io::Result<Version> {
    let metadata = match fs::symlink_metadata(path) {
        Ok(metadata) => metadata,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Version::Absent),
        Err(error) => return Err(error),
    };
    let mode = Some(metadata.mode() & MODE_BITS);
    if metadata.is_dir() {
        Ok(Version::Folder { mode })
    } else if metadata.is_symlink() {
        Ok(Version::Link { target: fs::read_link(path)? })
    } else if metadata.is_file() {
        let mut hasher = Sha256::new();
        io::copy(&mut file::open(path)?, &mut hasher)?;
        Ok(Version::File { digest: format!("{:x}", hasher.finalize()), mode })
    } else {
        Ok(unknown())
    }
}

fn unknown() -> Version {
    Version::Unkept { stamp: String::new() }
}

/// The form that the record has of a path that a user gave. A link at its end is meant itself.
pub fn resolve(cwd: &Path, given: &Path) -> session::Result<PathBuf> {
    if given.as_os_str().is_empty() {
        return Err(Error::invalid("a path is empty; name a file or a folder"));
    }
    let path = cwd.join(given);
    let Some((folder, name)) = path.parent().zip(path.file_name()) else {
        return Ok(real_path(&path).unwrap_or(path));
    };
    Ok(real_path(folder).unwrap_or_else(|_| folder.into()).join(name))
}
