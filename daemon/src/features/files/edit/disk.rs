//! Puts new content in a file's place.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use parking_lot::{Condvar, Mutex};
use tempfile::{NamedTempFile, TempPath};

use super::attributes;

/// Writes `new` at a real path that now holds `old`.
pub fn replace(path: &Path, old: &[u8], new: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    // A rename would get past a file's own write protection.
    access(path, AccessFlags::W_OK)?;
    let metadata = fs::metadata(path)?;
    // A rename would part the file from its other hard links.
    if metadata.nlink() == 1 {
        match rename_over(path, folder, new, &metadata) {
            Err(error) if needs_write_in_place(&error) => {}
            result => return result,
        }
    }
    let file = File::options().write(true).open(path)?;
    if let Err(error) = write_in_place(&file, new) {
        // If the disk has filled half-way, the old content still fits where it was.
        write_in_place(&file, old)?;
        return Err(error);
    }
    Ok(())
}

/// Gives a file a temporary name. Dropping that deletes the file, and persisting it brings it back.
pub fn set_aside(path: &Path) -> io::Result<TempPath> {
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    // A rename would get past a file's own write protection.
    access(path, AccessFlags::W_OK)?;
    let aside = write_temp_file(folder, 0o600, b"")?.into_temp_path();
    fs::rename(path, &aside)?;
    Ok(aside)
}

/// Whether the folder or the file is another user's, the file is a mount point, or it has an
/// attribute that can't be given to another file.
fn needs_write_in_place(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied
            | ErrorKind::ResourceBusy
            | ErrorKind::ReadOnlyFilesystem
            | ErrorKind::Unsupported
            | ErrorKind::InvalidInput
    )
}

/// Replaces the file by a new one with the same metadata. A crash leaves one or the other.
fn rename_over(path: &Path, folder: &Path, content: &[u8], metadata: &Metadata) -> io::Result<()> {
    let temp = write_temp_file(folder, 0o600, content)?;
    fchown(&temp, Some(metadata.uid()), Some(metadata.gid()))?;
    attributes::copy(path, temp.path())?;
    temp.as_file().set_permissions(metadata.permissions())?;
    temp.persist(path)?;
    Ok(())
}

/// The daemon's umask applies to `mode`.
pub fn write_temp_file(folder: &Path, mode: u32, content: &[u8]) -> io::Result<NamedTempFile> {
    let mut temp = tempfile::Builder::new()
        .prefix(".cxagent-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)?;
    temp.write_all(content)?;
    temp.as_file().sync_data()?;
    Ok(temp)
}

fn write_in_place(file: &File, content: &[u8]) -> io::Result<()> {
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_data()
}

/// Keeps every other edit in the daemon away from one real path.
pub struct Lock(PathBuf);

static LOCKED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
static RELEASED: Condvar = Condvar::new();

impl Lock {
    /// Blocks the thread until no other edit holds the path.
    pub fn acquire(path: &Path) -> Self {
        let mut locked = LOCKED.lock();
        while locked.contains(path) {
            RELEASED.wait(&mut locked);
        }
        locked.insert(path.into());
        Self(path.into())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        LOCKED.lock().remove(&self.0);
        RELEASED.notify_all();
    }
}
