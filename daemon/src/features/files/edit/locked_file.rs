//! The one way in which a tool writes a file, which makes the write atomic and lets it be undone.

use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use cxagent_core::session::{FileChange, Version};
use cxagent_core::tool::{CallContext, ToolEffect, ToolError, Workspace};

use super::disk::{self, Lock};
use super::{create, diff, hidden_keys};
use crate::features::files::file::{self, MAX_LOADED_BYTES, TOO_LARGE};
use crate::features::files::target::Target;

/// A file and its present content. No other edit in the daemon touches the file while this exists.
/// The methods block, so they belong in [`cxagent_core::tool::off_thread`].
pub struct LockedFile<'a> {
    target: &'a Target,
    content: Option<Vec<u8>>,
    content_hash: Option<String>,
    _lock: Lock,
}

/// What [`LockedFile::write`] has done.
pub struct Written {
    /// The tool adds this to its result, which reports the file as changed.
    pub effect: ToolEffect,
    pub content_hash: String,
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

    /// Writes the file. The old content is stored first, so that no crash can lose it.
    pub fn write(
        self,
        new: &[u8],
        workspace: &Workspace,
        call: &CallContext,
    ) -> Result<Written, ToolError> {
        if call.cancel.is_cancelled() {
            return Err("Cancelled. Nothing was written.".into());
        }
        hidden_keys::require_kept(&workspace.keys, self.content().unwrap_or_default(), new)?;
        let path = &self.target.real;
        let content_hash = file::content_hash(new);
        let changes = self.changes(new);
        let contents: Vec<&[u8]> = self.content().into_iter().chain([new]).collect();
        call.host.checkpoint(changes.clone(), &contents)?;

        let umask = workspace.env.attributes().map(|attributes| attributes.umask);
        let written = match self.content() {
            Some(old) => disk::replace(path, old, new),
            None => create::create(path, new, umask),
        };
        if let Err(error) = written {
            // The record must not claim a write that failed.
            call.host
                .checkpoint(changes.last().map(FileChange::reversed).into_iter().collect(), &[])?;
            return Err(self.target.io_error("write", &error));
        }
        let diff = diff::unified(self.target, self.content(), new);
        Ok(Written { effect: ToolEffect::FileChanged { path: path.clone(), diff }, content_hash })
    }

    /// The changes that a write makes: first the missing folders, and last the file.
    fn changes(&self, new: &[u8]) -> Vec<FileChange> {
        let path = &self.target.real;
        let mut changes = Vec::new();
        for folder in path.ancestors().skip(1).take_while(|folder| !folder.exists()) {
            let after = Version::Folder { mode: None };
            changes.push(FileChange { path: folder.into(), before: Version::Absent, after });
        }
        let mode = fs::metadata(path).ok().map(|metadata| metadata.mode() & 0o7777);
        let before = self.content().map_or(Version::Absent, |old| Version::file(old, mode));
        changes.push(FileChange { path: path.clone(), before, after: Version::file(new, mode) });
        changes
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
