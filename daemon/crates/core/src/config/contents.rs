//! What is found at the config file's path.

use std::io::ErrorKind;
use std::path::Path;

use super::text::read_text;

#[derive(PartialEq)]
pub enum FileContents {
    Missing,
    Text(String),
    Unreadable { reason: String },
}

impl FileContents {
    pub fn read(path: &Path) -> Self {
        let error = match read_text(path) {
            Ok(text) => return Self::Text(text),
            Err(error) => error,
        };
        let reason = match error.kind() {
            ErrorKind::NotFound if path.is_symlink() => "it is a link that leads nowhere".into(),
            ErrorKind::NotFound => return Self::Missing,
            ErrorKind::InvalidData => error.to_string(),
            _ => format!("the file can't be read: {error}"),
        };
        Self::Unreadable { reason }
    }
}
