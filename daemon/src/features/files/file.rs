//! What reading, editing and searching agree on about files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;

pub use cxagent_core::session::content_hash;
use infer::MatcherType;
use nix::fcntl::OFlag;
use tokio_util::sync::CancellationToken;

/// The size in bytes of the largest file that is held in memory, as an edit must do.
pub const MAX_LOADED_BYTES: usize = 10 * 1024 * 1024;
pub const TOO_LARGE: &str = "An edit is limited to files of 10 MiB.";
pub const BOM: &str = "\u{feff}";
/// This much of the start of a file decides whether it is binary.
const SNIFFED_BYTES: usize = 8000;

/// Opens a regular file by its real path. Opening a FIFO would hang, and a device may act on it.
pub fn open(real: &Path) -> io::Result<File> {
    let kind = fs::metadata(real)?.file_type();
    if kind.is_file() {
        return open_regular(real);
    }
    let name = if kind.is_dir() {
        "folder"
    } else if kind.is_fifo() {
        "FIFO"
    } else if kind.is_socket() {
        "socket"
    } else {
        "device"
    };
    Err(io::Error::other(format!("it is a {name}, not a file")))
}

/// Opens what was seen to be a regular file. The flags hold if something has taken its place since.
pub fn open_regular(real: &Path) -> io::Result<File> {
    let flags = OFlag::O_NONBLOCK | OFlag::O_NOFOLLOW;
    File::options().read(true).custom_flags(flags.bits()).open(real)
}

/// Reads the whole file. Of a file that is too large, it reads one byte more than [`MAX_LOADED_BYTES`].
pub fn load(file: &File) -> io::Result<Vec<u8>> {
    let limit = MAX_LOADED_BYTES as u64 + 1;
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(limit) as usize);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Describes content that is not text. Like git, it goes by a NUL near the start, and it also
/// knows formats that need have none. A BOM is honoured, so UTF-16 is text.
pub fn binary_kind(content: &[u8]) -> Option<String> {
    let (start, ..) = encoding_rs::UTF_8.decode(&content[..content.len().min(SNIFFED_BYTES)]);
    let format = infer::get(content).filter(|format| format.matcher_type() != MatcherType::Text);
    // Some signatures are so short that a text can start with one, so they alone prove nothing.
    let has_control_codes = || start.contains(|character| character < '\u{7}');
    match format {
        Some(format) if start.starts_with("%PDF-") || has_control_codes() => {
            Some(format!("a binary file ({})", format.mime_type()))
        }
        None if start.contains('\0') => Some("a binary file".into()),
        _ => None,
    }
}

/// A reader that fails once its call is cancelled, so that no thread goes on through a huge file.
pub struct Cancellable<'a> {
    pub file: File,
    pub cancel: &'a CancellationToken,
}

impl Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_cancelled() {
            return Err(io::Error::other("cancelled"));
        }
        self.file.read(buffer)
    }
}
