//! What is attached for some lines of a file, and for a folder.

use std::path::Path;
use std::{fs, io};

use anyhow::{Result, ensure};

const MAX_LISTED_ENTRIES: usize = 1000;

/// Gives the lines, and the number of the last one. A range may reach past the end of the text.
pub fn lines(text: &str, first: u64, last: Option<u64>) -> Result<(String, u64)> {
    let last = last.unwrap_or(u64::MAX);
    ensure!(first >= 1, "its lines are counted from 1");
    ensure!(first <= last, "the range {first}-{last} runs backwards");
    let length = text.lines().count() as u64;
    ensure!(first <= length, "it ends at line {length}, before line {first}");
    let last = last.min(length);
    let lines = text.split_inclusive('\n').take(last as usize).skip(first as usize - 1);
    Ok((lines.collect(), last))
}

/// The names in a folder, one to a line. That of a subfolder ends in a slash.
pub fn listing(folder: &Path) -> io::Result<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        let name = entry.file_name().to_string_lossy().replace('\n', "\\n");
        names.push(name + slash);
    }
    names.sort();
    if names.is_empty() {
        names.push("[The folder is empty.]".into());
    }
    if names.len() > MAX_LISTED_ENTRIES {
        let rest = names.drain(MAX_LISTED_ENTRIES..).count();
        names.push(format!("[{rest} more are left out.]"));
    }
    Ok(names.join("\n"))
}
