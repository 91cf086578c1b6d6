//! What the instances on one scheme, host and port share.

use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use sha2::{Digest, Sha256};

use crate::local::LocalServer;
use crate::slots::Slots;

pub struct Server {
    pub state_dir: PathBuf,
    pub slots: Slots,
    /// The process of the server, for when the daemon has to start it.
    pub process: LocalServer,
    has_answered: AtomicBool,
    /// This empty file tells a later daemon that the server has answered.
    answered_mark: PathBuf,
}

impl Server {
    pub fn new(state_dir: &Path, origin: &str) -> Self {
        let digest = Sha256::digest(origin);
        let name: String = digest.iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        Self {
            state_dir: state_dir.into(),
            slots: Slots::default(),
            process: LocalServer::new(state_dir),
            has_answered: AtomicBool::new(false),
            answered_mark: state_dir.join("answered").join(name),
        }
    }

    /// Whether the server has ever given a whole reply.
    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Relaxed) || self.answered_mark.exists()
    }

    pub fn record_answer(&self) {
        if self.has_answered.swap(true, Relaxed) {
            return;
        }
        if let Err(error) = self.write_mark() {
            tracing::warn!("cannot write {}: {error}", self.answered_mark.display());
        }
    }

    fn write_mark(&self) -> std::io::Result<()> {
        let folder = self.answered_mark.with_file_name("");
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        std::fs::File::options().append(true).create(true).mode(0o600).open(&self.answered_mark)?;
        Ok(())
    }
}
