//! The prompts that were typed before, in a file that all terminals add to.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::daemon::Daemon;

const KEPT: usize = 500;
/// A longer text is a paste, which is not worth its room.
pub const LONGEST_BYTES: usize = 4096;

/// One JSON string a line.
pub struct History {
    path: PathBuf,
}

impl History {
    pub fn new(daemon: &Daemon) -> Self {
        Self { path: daemon.paths.state_dir.join("history.jsonl") }
    }

    /// Oldest first. A file that has grown to twice the limit is cut down.
    pub fn load(&self) -> Result<Vec<String>> {
        self.with_file(|file| {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            let text = String::from_utf8_lossy(&bytes);
            let lines: Vec<_> = text.split_inclusive('\n').collect();
            let kept = &lines[lines.len().saturating_sub(KEPT)..];
            if lines.len() > 2 * KEPT {
                file.set_len(0)?;
                file.write_all(kept.concat().as_bytes())?;
            }
            let mut entries: Vec<String> =
                kept.iter().filter_map(|line| serde_json::from_str(line).ok()).collect();
            entries.dedup();
            Ok(entries)
        })
    }

    pub fn add(&self, text: &str) -> Result<()> {
        if text.trim().is_empty() || text.len() > LONGEST_BYTES {
            return Ok(());
        }
        let line = serde_json::to_string(text)? + "\n";
        self.with_file(|file| file.write_all(line.as_bytes()))
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let open = || {
            fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            let file = File::options()
                .read(true)
                .append(true)
                .create(true)
                .mode(0o600)
                .open(&self.path)?;
            file.lock().map(|()| file)
        };
        let done = open().and_then(|mut file| work(&mut file));
        done.with_context(|| format!("can't use the history in {}", self.path.display()))
    }
}
