//! The stored login to ChatGPT, which is one private file.

use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cxagent_os::write_private;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone)]
pub struct LoginFile {
    folder: PathBuf,
}

/// The content of the file. This type is stored.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Stored {
    /// OpenAI knows this installation by it, so it outlasts a logout.
    pub host_id: Option<String>,
    pub login: Option<Login>,
}

/// This type is stored.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    pub client_id: String,
    pub access_token: String,
    pub refresh_token: String,
    pub expires_at: Timestamp,
}

impl LoginFile {
    pub fn new(state_dir: &Path) -> Self {
        Self { folder: state_dir.join("logins") }
    }

    pub fn read(&self) -> Result<Stored> {
        let path = self.path();
        let unreadable = || format!("can't read the login in {}", path.display());
        let bytes = match fs::read(&path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Stored::default()),
            Err(error) => return Err(error).with_context(unreadable),
        };
        // The parser's error is dropped, since it may quote a token.
        serde_json::from_slice(&bytes).ok().with_context(unreadable)
    }

    /// Waits for the right to change the file, which lasts as long as the returned lock is open.
    /// It holds against other tasks and against other daemons.
    pub async fn lock(&self) -> Result<File> {
        let folder = self.folder.clone();
        let locked = tokio::task::spawn_blocking(move || {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let lock = File::create(folder.join("chatgpt.lock"))?;
            lock.lock()?;
            std::io::Result::Ok(lock)
        });
        locked.await?.with_context(|| format!("can't lock {}", self.folder.display()))
    }

    pub fn write(&self, _lock: &File, stored: &Stored) -> Result<()> {
        let path = self.path();
        let content = serde_json::to_vec(stored)?;
        let written = tokio::task::block_in_place(|| write_private(&path, &content));
        written.with_context(|| format!("can't write {}", path.display()))
    }

    fn path(&self) -> PathBuf {
        self.folder.join("chatgpt.json")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_login_keeps_its_names() {
        let file = r#"{"hostId":"h","login":{"clientId":"c","accessToken":"a","refreshToken":"r","expiresAt":"2026-12-31T09:00:00Z"}}"#;
        let stored: Stored = serde_json::from_str(file).unwrap();
        assert_eq!(serde_json::to_string(&stored).unwrap(), file);
    }
}
