//! What is stored for each project, in a file of its own that no agent can reach.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cxagent_os::{make_private_dir, write_private};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::config::project_layer::Setting;

const VERSION: u32 = 1;

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    version: u32,
    /// The project's root, for a person who looks into the file.
    folder: String,
    /// All settings as they were at the last approval.
    pub approved: Vec<Setting>,
    /// The restrictions under which a turn has run since then.
    pub held: Vec<Setting>,
    /// The approved grants that have left the files since then. They serve only to show a diff.
    pub withdrawn: Vec<Setting>,
    /// The files outside the project that its instructions have asked for.
    pub imports: Vec<Setting>,
    /// The digest to which a person said no.
    pub declined: Option<String>,
}

pub struct Records {
    dir: PathBuf,
    writing: Mutex<()>,
}

impl Records {
    pub fn new(state_dir: &Path) -> Self {
        Self { dir: state_dir.join("projects"), writing: Mutex::new(()) }
    }

    pub fn read(&self, folder: &Path) -> Result<Option<Record>> {
        let file = self.file(folder);
        let unreadable = || {
            let (folder, file) = (folder.display(), file.display());
            format!("can't read what is approved for {folder}; remove {file} to start afresh")
        };
        let bytes = match std::fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(unreadable)?,
        };
        let record: Record = serde_json::from_slice(&bytes).with_context(unreadable)?;
        let file = file.display();
        ensure!(
            record.version <= VERSION,
            "{file} was written by a newer cxagent; upgrade to use it"
        );
        Ok(Some(record))
    }

    pub fn edit(&self, folder: &Path, change: impl FnOnce(&mut Record)) -> Result<()> {
        let _writing = self.writing.lock();
        let mut record = self.read(folder)?.unwrap_or_default();
        change(&mut record);
        record.version = VERSION;
        record.folder = folder.display().to_string();
        let file = self.file(folder);
        let json = serde_json::to_vec_pretty(&record)?;
        let written = make_private_dir(&self.dir).and_then(|()| write_private(&file, &json));
        written.with_context(|| format!("can't write {}", file.display()))
    }

    fn file(&self, folder: &Path) -> PathBuf {
        let digest = Sha256::digest(folder.as_os_str().as_encoded_bytes());
        self.dir.join(format!("{digest:x}.json"))
    }
}
