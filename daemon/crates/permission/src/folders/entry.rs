//! What `folders.json` holds for one folder.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use cxagent_protocol::Effect;
use serde::{Deserialize, Serialize};

pub type Entries = BTreeMap<PathBuf, Entry>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    pub identity: Identity,
    pub trusted: Option<bool>,
    /// The answer to the terminal's offer of the edit mode `contained`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contained: Option<bool>,
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub approved: BTreeMap<String, String>,
    /// For a session's worktree: the repository whose trust and rules it shares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<PathBuf>,
    /// For a copy in a worktree's place: the repository whose deny rules it keeps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_repository: Option<PathBuf>,
}

/// Tells a folder from a later one at its path. Inode numbers alone are soon used again, and
/// device numbers change at a reboot.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    inode: u64,
    born: Option<Duration>,
}

impl Entry {
    pub fn is_for(&self, folder: &Path) -> bool {
        Identity::of(folder).is_ok_and(|now| now == self.identity)
    }

    /// Gives what holds for a later folder at the same path, such as a restored copy. Trust and
    /// allow rules lapse. An approval stays, since it is for a script's exact bytes and may keep a
    /// guard on.
    pub fn lapsed(&self) -> Self {
        Self {
            trusted: self.trusted.filter(|trusted| !trusted),
            deny: self.deny.clone(),
            approved: self.approved.clone(),
            former_repository: self.repository.clone().or_else(|| self.former_repository.clone()),
            ..Self::default()
        }
    }

    pub fn rules(&mut self, effect: Effect) -> &mut Vec<String> {
        match effect {
            Effect::Allow => &mut self.allow,
            Effect::Deny | Effect::Ask | Effect::Unknown => &mut self.deny,
        }
    }
}

impl Identity {
    pub fn of(folder: &Path) -> std::io::Result<Self> {
        let metadata = folder.metadata()?;
        let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(Self { inode: metadata.ino(), born })
    }
}
