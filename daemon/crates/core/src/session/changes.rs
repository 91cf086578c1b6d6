//! Writing the record of what a session changed in its project.

use cxagent_protocol::Level;

use super::error::Result;
use super::file_change::{ChangeSet, digest};
use super::handle::SessionHandle;
use super::private::PrivateEntry;
use super::transaction::Transaction;
use crate::store::Record;

/// A longer list is split, so that no entry is huge.
const CHANGES_PER_ENTRY: usize = 1000;
/// Other sessions get to commit after each such amount of content.
const BYTES_PER_COMMIT: usize = 1024 * 1024;
/// About what a blob takes in the database besides its content.
const BYTES_PER_ROW: usize = 256;

impl Transaction<'_> {
    /// Adds changes to the newest turn's record. Their contents must have been stored before.
    pub fn record_changes(&mut self, set: ChangeSet) -> Result<()> {
        let ChangeSet { changes, is_uncertain, is_edit, run_id } = set;
        for part in changes.chunks(CHANGES_PER_ENTRY) {
            let part =
                ChangeSet { changes: part.to_vec(), is_uncertain, is_edit, run_id: run_id.clone() };
            self.append_private(PrivateEntry::Changes(part))?;
        }
        Ok(())
    }

    /// Stores where git's `HEAD` is at the start of the newest turn.
    pub fn record_git_head(&mut self, head: Option<String>) -> Result<()> {
        let known = self.checkpoints.all().last().map(|newest| &newest.git_head);
        if known == Some(&head) { Ok(()) } else { self.append_private(PrivateEntry::GitHead(head)) }
    }

    /// Warns that the newest turn's record may lack changes, and keeps that for a rewind to tell.
    pub fn mark_incomplete(&mut self, text: &str) -> Result<()> {
        if self.checkpoints.lacks_remark(text) {
            self.notice(Level::Warning, text)?;
        }
        self.note_unrecorded(text)
    }

    /// Keeps a sentence about something that a rewind of the newest turn can't take back.
    pub fn note_unrecorded(&mut self, text: &str) -> Result<()> {
        if self.checkpoints.lacks_remark(text) {
            self.append_private(PrivateEntry::Unrecorded { text: text.into() })?;
        }
        Ok(())
    }
}

/// Stores any amount of file content in small commits. It blocks the thread.
pub struct ContentWriter<'a> {
    session: &'a SessionHandle,
    blobs: Vec<Record>,
    bytes: usize,
}

impl SessionHandle {
    pub fn content_writer(&self) -> ContentWriter<'_> {
        ContentWriter { session: self, blobs: Vec::new(), bytes: 0 }
    }
}

impl ContentWriter<'_> {
    /// Returns the content's digest.
    pub fn add(&mut self, content: Vec<u8>) -> Result<String> {
        let digest = digest(&content);
        self.bytes += content.len() + BYTES_PER_ROW;
        self.blobs.push(Record::Blob { digest: digest.clone(), data: content });
        if self.bytes >= BYTES_PER_COMMIT {
            self.queue()?;
            tokio::runtime::Handle::current().block_on(self.session.committed())?;
        }
        Ok(digest)
    }

    /// Queues the rest, which is then committed before any later entry.
    pub fn finish(mut self) -> Result<()> {
        self.queue()
    }

    fn queue(&mut self) -> Result<()> {
        self.bytes = 0;
        self.session.transaction()?.put_back(std::mem::take(&mut self.blobs));
        Ok(())
    }
}
