//! Small files that are kept outside the databases.

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Replaces a file. A crash leaves the old one or the new one, and no other user can ever read it.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut next = NamedTempFile::new_in(path.with_file_name(""))?;
    next.write_all(content)?;
    next.as_file().sync_all()?;
    next.persist(path)?;
    Ok(())
}
