//! A file that an edit holds, from reading it until it is written.

use std::io;

use cxagent_core::tool::ToolError;

use super::disk::Lock;
use crate::features::files::file::{self, MAX_LOADED_BYTES, TOO_LARGE};
use crate::features::files::target::Target;

/// A file and its present content. No other edit in the daemon touches the file while this exists.
/// The methods block, so they belong in [`cxagent_core::tool::off_thread`].
pub struct LockedFile<'a> {
    pub target: &'a Target,
    content: Option<Vec<u8>>,
    content_hash: Option<String>,
    _lock: Lock,
}

impl<'a> LockedFile<'a> {
    /// Locks and reads a file, which need not exist. The target comes from [`Target::for_writing`].
    pub fn open(target: &'a Target) -> Result<Self, ToolError> {
        let lock = Lock::acquire(&target.real);
        target.verify()?;
        let content = load(target)?;
        let content_hash = content.as_deref().map(file::content_hash);
        Ok(Self { target, content, content_hash, _lock: lock })
    }

    /// The content is `None` if there is no such file.
    pub fn content(&self) -> Option<&[u8]> {
        self.content.as_deref()
    }

    pub fn content_hash(&self) -> Option<&str> {
        self.content_hash.as_deref()
    }
}

/// Reads a file for an edit, without the lock. It gives `None` if there is no such file.
pub fn load(target: &Target) -> Result<Option<Vec<u8>>, ToolError> {
    match file::open(&target.real).and_then(|opened| file::load(&opened)) {
        Ok(content) if content.len() > MAX_LOADED_BYTES => Err(TOO_LARGE.into()),
        Ok(content) => Ok(Some(content)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(target.io_error("edit", &error)),
    }
}
