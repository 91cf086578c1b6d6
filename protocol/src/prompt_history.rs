//! The prompts that were typed before. All terminals add to one file, also while no daemon runs,
//! and whoever deletes a session takes its prompts out.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::paths::Paths;

const MAX_ENTRIES: usize = 500;

/// A file with one entry a line, as JSON. It is read and changed only under its `flock`.
pub struct PromptHistory {
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Entry {
    InSession {
        session_id: String,
        text: String,
    },
    /// Release 0.1.0 stored the text alone.
    Text(String),
}

impl PromptHistory {
    pub fn new(paths: &Paths) -> Self {
        Self { path: paths.state_dir.join("history.jsonl") }
    }

    /// Gives the texts, oldest first. A file that has grown to twice the limit is cut down.
    pub fn load(&self) -> io::Result<Vec<String>> {
        let mut texts = Vec::new();
        self.edit(|entries| {
            let excess = entries.len().saturating_sub(MAX_ENTRIES);
            for Entry::InSession { text, .. } | Entry::Text(text) in &entries[excess..] {
                texts.push(text.clone());
            }
            if excess > MAX_ENTRIES {
                entries.drain(..excess);
            }
        })?;
        texts.dedup();
        Ok(texts)
    }

    pub fn add(&self, session_id: &str, text: &str) -> io::Result<()> {
        let entry = Entry::InSession { session_id: session_id.into(), text: text.into() };
        self.append(&entry).map_err(|error| self.explain(error))
    }

    /// Gives the texts that are stored without the id of their session.
    pub fn without_session(&self) -> io::Result<Vec<String>> {
        let mut texts = Vec::new();
        self.edit(|entries| {
            for entry in entries {
                if let Entry::Text(text) = entry {
                    texts.push(text.clone());
                }
            }
        })?;
        Ok(texts)
    }

    /// Removes the prompts of these sessions, and those of `texts` that have no session.
    pub fn forget(&self, session_ids: &[&str], texts: &[String]) -> io::Result<()> {
        self.edit(|entries| {
            entries.retain(|entry| match entry {
                Entry::InSession { session_id, .. } => !session_ids.contains(&session_id.as_str()),
                Entry::Text(text) => !texts.contains(text),
            });
        })
    }

    fn append(&self, entry: &Entry) -> io::Result<()> {
        fs::create_dir_all(self.path.with_file_name(""))?;
        let mut file = File::options().append(true).create(true).mode(0o600).open(&self.path)?;
        file.lock()?;
        file.write_all(line(entry)?.as_bytes())
    }

    fn edit(&self, remove: impl FnOnce(&mut Vec<Entry>)) -> io::Result<()> {
        let edited = match File::options().read(true).write(true).open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
            Ok(file) => rewrite(file, remove),
        };
        edited.map_err(|error| self.explain(error))
    }

    fn explain(&self, error: io::Error) -> io::Error {
        let message = format!("can't use the history in {}: {error}", self.path.display());
        io::Error::new(error.kind(), message)
    }
}

/// Writes in place, since others may wait for the lock on this file, and the disk may be full.
fn rewrite(mut file: File, remove: impl FnOnce(&mut Vec<Entry>)) -> io::Result<()> {
    file.lock()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut entries: Vec<Entry> =
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let count = entries.len();
    remove(&mut entries);
    if entries.len() == count {
        return Ok(());
    }
    let kept = entries.iter().map(line).collect::<io::Result<String>>()?;
    file.write_all_at(kept.as_bytes(), 0)?;
    file.set_len(kept.len() as u64)
}

fn line(entry: &Entry) -> io::Result<String> {
    Ok(serde_json::to_string(entry)? + "\n")
}
