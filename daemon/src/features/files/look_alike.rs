//! File names that read the same and have other bytes. macOS, for one, decomposes accents, and puts
//! a narrow space in the name of a screenshot. A model types the plain form.

use std::fs;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// Gives a name as a model would type it.
pub fn plain(name: &str) -> String {
    let plain_character = |character| match character {
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => Some(' '),
        '\u{2018}' | '\u{2019}' => Some('\''),
        '\u{201c}' | '\u{201d}' => Some('"'),
        '\u{2010}' | '\u{2011}' => Some('-'),
        // These are invisible.
        '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}' => None,
        other => Some(other),
    };
    name.nfc().filter_map(plain_character).collect()
}

/// Replaces the parts of a path that are missing on the disk by look-alikes, if there are any.
pub fn find(path: &Path) -> Option<PathBuf> {
    let mut found = PathBuf::new();
    for name in path {
        let exact = found.join(name);
        found = if exact.symlink_metadata().is_ok() {
            exact
        } else {
            entry_like(&found, &name.to_string_lossy()).unwrap_or(exact)
        };
    }
    if found == path { None } else { Some(found) }
}

fn entry_like(folder: &Path, name: &str) -> Option<PathBuf> {
    let wanted = plain(name);
    for entry in fs::read_dir(folder).ok()?.flatten() {
        let other = entry.file_name();
        // Two ASCII names look alike only if they are equal, which saves work in a large folder.
        let may_be_alike = !(name.is_ascii() && other.is_ascii());
        if may_be_alike && plain(&other.to_string_lossy()) == wanted {
            return Some(entry.path());
        }
    }
    None
}

/// Writes a name with JSON's escapes, which show what sets it apart and which a call can repeat.
pub fn json_escaped(name: &str) -> String {
    let mut escaped = String::new();
    for unit in serde_json::Value::from(name).to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => escaped.push(byte.into()),
            _ => escaped += &format!("\\u{unit:04x}"),
        }
    }
    escaped
}
