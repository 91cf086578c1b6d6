//! Disk space. Deleting from a database takes room before it gives any back.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::fcntl::posix_fallocate;
use nix::sys::statvfs::statvfs;
use tempfile::{NamedTempFile, TempPath};

use super::sqlite;
use super::sqlite::{folder_of, with_suffix};

/// This is enough to empty a write-ahead log of the usual size, and to go on in small steps.
const RESERVE_BYTES: u32 = 8 * 1024 * 1024;
/// The suffix of a file that holds space for a deletion on a full disk.
const RESERVE_SUFFIX: &str = ".reserve";
/// The suffix of a link to the only copy of a database, while that is on another disk.
const MOVED_SUFFIX: &str = ".moved";

/// The free bytes on a folder's disk, if the system tells.
fn available(folder: &Path) -> Option<u64> {
    let disk = statvfs(folder).ok()?;
    Some(disk.blocks_available().saturating_mul(disk.fragment_size()))
}

pub fn is_short(folder: &Path) -> bool {
    available(folder).is_some_and(|bytes| bytes < u64::from(2 * RESERVE_BYTES))
}

/// Sets room aside beside the database, unless the disk has little left.
pub fn reserve(database: &Path) -> io::Result<()> {
    let path = with_suffix(database, RESERVE_SUFFIX);
    let is_there = fs::metadata(&path).is_ok_and(|file| file.len() >= u64::from(RESERVE_BYTES));
    if is_there || is_short(folder_of(database)) {
        return Ok(());
    }
    let file = File::options().create(true).truncate(false).write(true).mode(0o600).open(path)?;
    Ok(posix_fallocate(&file, 0, RESERVE_BYTES.into())?)
}

pub fn release_reserve(database: &Path) {
    if let Err(error) = sqlite::remove_if_there(&with_suffix(database, RESERVE_SUFFIX)) {
        tracing::warn!("can't release the reserve of {}: {error}", database.display());
    }
}

/// A folder with room for a copy of this size. Only a full disk justifies one on another disk.
pub fn for_copy(database: &Path, bytes: u64) -> Option<PathBuf> {
    let own = folder_of(database);
    let mut folders = vec![own.to_owned()];
    if is_short(own) {
        // The folders that outlast a power cut come first.
        folders.extend(["/var/tmp", "/tmp", "/dev/shm"].map(PathBuf::from));
    }
    folders.into_iter().find(|folder| available(folder).is_some_and(|free| free > bytes * 5 / 4))
}

/// Puts a copy in the place of a database that is closed.
pub fn replace(database: &Path, copy: TempPath) -> Result<()> {
    if folder_of(&copy) == folder_of(database) {
        sqlite::remove_log(database)?;
        return Ok(sqlite::rename(copy, database)?);
    }
    let size = |path: &Path| fs::metadata(path).map_or(0, |file| file.len());
    let freed = size(database) + size(&with_suffix(database, "-wal"));
    let room = freed + available(folder_of(database)).unwrap_or(0);
    ensure!(size(&copy) <= room, io::Error::from(io::ErrorKind::StorageFull));
    symlink(&copy, with_suffix(database, MOVED_SUFFIX))?;
    copy.keep()?;
    move_back(database)
}

/// Brings a database back from another disk. A start does this too, in case a crash came between.
pub fn move_back(database: &Path) -> Result<()> {
    let link = with_suffix(database, MOVED_SUFFIX);
    let Ok(copy) = fs::read_link(&link) else { return Ok(()) };
    let failed = || {
        let copy = copy.display();
        let link = link.display();
        format!("can't bring the sessions back from {copy}; if that file is lost, remove {link}")
    };
    let mut source = File::open(&copy).with_context(failed)?;
    sqlite::remove_if_there(database)?;
    sqlite::remove_log(database)?;
    let mut next = NamedTempFile::new_in(folder_of(database))?;
    io::copy(&mut source, &mut next).with_context(failed)?;
    next.as_file().sync_all()?;
    sqlite::rename(next.into_temp_path(), database)?;
    fs::remove_file(link)?;
    Ok(fs::remove_file(copy)?)
}
