//! Reads the files that people write by hand: the config, instructions, skills and scripts.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

const MAX_FILE_BYTES: usize = 1024 * 1024;
const NOT_TEXT: &str = "the file is not UTF-8 text; save it as UTF-8";
/// Follows the name of a file that is used although it is malformed.
pub const LOSES_CHARACTERS: &str =
    "loses characters such as accents, since it is not UTF-8; save it as UTF-8";

/// The start of a file, decoded as UTF-8 or as what its byte order mark announces.
pub struct DecodedText {
    /// The text has no byte order mark, and U+FFFD in place of each malformed sequence.
    pub text: String,
    /// The bytes as they were read.
    pub bytes: Vec<u8>,
    pub is_malformed: bool,
}

impl DecodedText {
    /// Reads at most `max_bytes`.
    pub fn read(source: impl Read, max_bytes: usize) -> io::Result<Self> {
        // Most of these files then take one system call.
        let mut bytes = Vec::with_capacity(max_bytes.min(8 * 1024));
        source.take(max_bytes as u64).read_to_end(&mut bytes)?;
        Ok(Self::new(bytes))
    }

    /// Reads a whole file. The message of an `InvalidData` error is a whole clause.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        // Opening a pipe would block.
        if !fs::metadata(path)?.is_file() {
            return refuse("it is not a regular file");
        }
        let decoded = Self::read(File::open(path)?, MAX_FILE_BYTES + 1)?;
        if decoded.bytes.len() > MAX_FILE_BYTES {
            return refuse("the file is larger than the limit of 1 MiB");
        }
        decoded.unless_binary()
    }

    pub fn unless_binary(self) -> io::Result<Self> {
        if self.text.contains('\0') { refuse(NOT_TEXT) } else { Ok(self) }
    }

    pub fn new(bytes: Vec<u8>) -> Self {
        let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let text = text.into_owned();
        Self { text, bytes, is_malformed }
    }
}

/// Whether nothing is at a path, not even a link. Other faults show when the path is read.
pub fn is_missing(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

/// Turns the line ends of Windows and of old Macs into `\n`.
pub fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Does what [`DecodedText::of_file`] does, for a file such as a config, in which a lost character
/// could change a rule.
pub fn read_text(path: &Path) -> io::Result<String> {
    let decoded = DecodedText::of_file(path)?;
    if decoded.is_malformed { refuse(NOT_TEXT) } else { Ok(decoded.text) }
}

fn refuse<T>(reason: &str) -> io::Result<T> {
    Err(io::Error::new(ErrorKind::InvalidData, reason))
}
