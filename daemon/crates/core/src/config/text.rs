//! Files that people write by hand.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

const MAX_BYTES: u64 = 1024 * 1024;

/// Reads UTF-8, or what a BOM announces. An error of the kind `InvalidData` is a whole clause.
pub fn read_text(path: &Path) -> io::Result<String> {
    let refuse = |reason| Err(io::Error::new(ErrorKind::InvalidData, reason));
    let metadata = fs::metadata(path)?;
    // Opening a pipe would block.
    if !metadata.is_file() {
        return refuse("it is not a regular file");
    }
    if metadata.len() > MAX_BYTES {
        return refuse("the file is larger than the limit of 1 MiB");
    }
    match encoding_rs::UTF_8.decode(&fs::read(path)?) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => refuse("the file is not UTF-8 text; save it as UTF-8"),
    }
}
