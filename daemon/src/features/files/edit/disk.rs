//! Puts new content in a file's place.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use parking_lot::{Condvar, Mutex};
use tempfile::NamedTempFile;

use super::attributes;

/// Writes `new` at a real path that now holds `old`.
pub fn replace(path: &Path, old: &[u8], new: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    // A rename would get past a file's own write protection.
    access(path, AccessFlags::W_OK)?;
    let metadata = fs::metadata(path)?;
    if metadata.nlink() == 1 {
        match swap(path, draft(folder, 0o600, new), &metadata) {
            // The folder or the file is another user's, the file is a mount point, or it has
            // an attribute that can't be given to another file.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::PermissionDenied
                        | ErrorKind::ResourceBusy
                        | ErrorKind::ReadOnlyFilesystem
                        | ErrorKind::Unsupported
                        | ErrorKind::InvalidInput
                ) => {}
            result => return result,
        }
    }
    let file = File::options().write(true).open(path)?;
    // If the disk fills half-way, the old content still fits where it was.
    fill(&file, new).or_else(|error| fill(&file, old).and(Err(error)))
}

/// A crash leaves the old file or the new one.
fn swap(path: &Path, draft: io::Result<NamedTempFile>, like: &Metadata) -> io::Result<()> {
    let draft = draft?;
    fchown(&draft, Some(like.uid()), Some(like.gid()))?;
    attributes::copy(path, draft.path())?;
    draft.as_file().set_permissions(like.permissions())?;
    draft.persist(path)?;
    Ok(())
}

/// The umask applies to `mode`.
pub fn draft(folder: &Path, mode: u32, content: &[u8]) -> io::Result<NamedTempFile> {
    let mut draft = tempfile::Builder::new()
        .prefix(".cxagent-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)?;
    draft.write_all(content)?;
    draft.as_file().sync_data()?;
    Ok(draft)
}

fn fill(file: &File, content: &[u8]) -> io::Result<()> {
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_data()
}

/// Keeps every other edit in the daemon away from one real path.
pub struct Lock(PathBuf);

static LOCKED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
static RELEASED: Condvar = Condvar::new();

impl Lock {
    /// It blocks.
    pub fn acquire(path: &Path) -> Self {
        RELEASED.wait_while(&mut LOCKED.lock(), |locked| !locked.insert(path.into()));
        Self(path.into())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        LOCKED.lock().remove(&self.0);
        RELEASED.notify_all();
    }
}
