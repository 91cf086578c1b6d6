//! Reads what the index keeps a copy of.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use sha2::{Digest, Sha256};

use crate::entry::{Entry, Kind, MAX_COPIED_BYTES};
use crate::error::{Error, Result};

/// Reads a file, or a link's target. It gives `None` if that is forbidden, or if the path no longer
/// holds what the entry describes.
pub fn read(path: &Path, entry: &Entry) -> Result<Option<Vec<u8>>> {
    let content = match entry.kind {
        Kind::Link => fs::read_link(path).map(|target| Some(target.into_os_string().into_vec())),
        _ => read_file(path, entry.size),
    };
    content.or_else(|error| match Errno::from_io_error(&error) {
        Some(Errno::ACCESS | Errno::PERM) => Ok(None),
        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::INVAL | Errno::NXIO) => Ok(None),
        _ => Err(Error::unreadable(path, &error)),
    })
}

fn read_file(path: &Path, size: u64) -> io::Result<Option<Vec<u8>>> {
    // A link or a FIFO may have taken the file's place since the scan.
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if !file.metadata()?.is_file() {
        return Ok(None);
    }
    let mut content = Vec::with_capacity(size as usize + 1);
    file.take(MAX_COPIED_BYTES + 1).read_to_end(&mut content)?;
    Ok(if content.len() as u64 > MAX_COPIED_BYTES { None } else { Some(content) })
}

pub fn digest(content: &[u8]) -> String {
    format!("{:.32x}", Sha256::digest(content))
}
