//! Makes a new file with the modes that the client's own programs would give it.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use super::attributes;
use super::disk::write_temp_file;

const FILE_MODE: u32 = 0o666;
const FOLDER_MODE: u32 = 0o777;

/// Creates the file and its missing folders. Without a client's `umask`, the daemon's applies.
/// The file gets the mode and the attributes of `model`, if there is one.
pub fn create_like(
    path: &Path,
    content: &[u8],
    umask: Option<u32>,
    model: Option<&Path>,
) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    let nearest = folder.ancestors().nth(missing.len()).unwrap_or(folder);
    // A default ACL takes the place of any umask, and new folders inherit it.
    let umask = if has_default_acl(nearest) { None } else { umask };
    let denied = umask.unwrap_or(0);

    DirBuilder::new().recursive(true).mode(FOLDER_MODE & !denied).create(folder)?;
    let mode = if model.is_some() { 0o600 } else { FILE_MODE & !denied };
    let temp = write_temp_file(folder, mode, content)?;
    if umask.is_some() {
        for folder in missing {
            add_mode(folder, FOLDER_MODE & !denied)?;
        }
        add_mode(temp.path(), mode)?;
    }
    if let Some(model) = model {
        attributes::copy(model, temp.path())?;
        temp.as_file().set_permissions(fs::metadata(model)?.permissions())?;
    }
    temp.persist_noclobber(path)?;
    Ok(())
}

/// Adds what the daemon's own umask has taken away from `mode`.
fn add_mode(path: &Path, mode: u32) -> io::Result<()> {
    let present = fs::metadata(path)?.permissions().mode();
    if present | mode == present {
        return Ok(());
    }
    match fs::set_permissions(path, Permissions::from_mode(present | mode)) {
        // A file system such as FAT has one fixed mode for all files.
        Err(error)
            if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported) =>
        {
            Ok(())
        }
        result => result,
    }
}

fn has_default_acl(folder: &Path) -> bool {
    // An empty buffer asks only for the size.
    rustix::fs::getxattr(folder, "system.posix_acl_default", &mut [0_u8; 0][..]).is_ok()
}
