//! Moving a session to another folder.

use std::path::{Path, PathBuf};

use cxagent_protocol::{Level, SessionUpdated, code};

use super::error::{Error, Result};
use super::private::PrivateEntry;
use super::state::follow_rename;
use super::transaction::Transaction;

impl Transaction<'_> {
    /// Emits a change that moves the session to `cwd`.
    pub fn move_to(&mut self, cwd: PathBuf, change: SessionUpdated) -> Result<()> {
        self.require_no_rewind()?;
        if self.is_busy() {
            let message = "a session can't move while a turn or a workflow runs in it; \
                wait for that, or cancel it";
            return Err(Error::new(code::TURN_RUNNING, message));
        }
        let worktree = self.origin.worktree.clone();
        self.relocate(cwd, change)?;
        if let Some(left) = worktree
            && self.origin.worktree.is_none()
        {
            let text = format!(
                "The session has left its worktree {}, which stays as it is, with the branch {}.",
                left.path.display(),
                left.branch
            );
            self.notice(Level::Warning, text)?;
        }
        Ok(())
    }

    /// Moves the session out of a worktree that its merge has just removed.
    pub fn leave_worktree(&mut self, cwd: PathBuf) -> Result<()> {
        self.relocate(cwd, SessionUpdated::default())
    }

    fn relocate(&mut self, cwd: PathBuf, mut change: SessionUpdated) -> Result<()> {
        if let Some((from, to)) = find_rename(&self.origin.cwd, &cwd) {
            let sandbox = change.settings.sandbox.as_ref().or(self.settings.sandbox.as_ref());
            let mut sandbox = sandbox.cloned();
            if let Some(sandbox) = &mut sandbox
                && let Some(writable) = &mut sandbox.writable
            {
                for folder in writable {
                    follow_rename(folder, &from, &to);
                }
            }
            if sandbox != self.settings.sandbox {
                change.settings.sandbox = sandbox;
            }
            self.append_private(PrivateEntry::Renamed { from, to })?;
        }
        change.cwd = Some(cwd.clone());
        self.emit(change)?;
        *self.session.cwd.lock() = cwd;
        Ok(())
    }
}

/// A folder that is gone counts as renamed. Returns the old and the new path of the outermost such
/// folder, since a session can be in a subfolder of the project.
pub fn find_rename(old: &Path, new: &Path) -> Option<(PathBuf, PathBuf)> {
    let mut rename = None;
    for (from, to) in old.ancestors().zip(new.ancestors()) {
        // A link that was left at the old place doesn't make it a folder.
        if from.canonicalize().is_ok_and(|real| real == from) {
            break;
        }
        rename = Some((from.to_owned(), to.to_owned()));
        if from.file_name() != to.file_name() {
            break;
        }
    }
    rename
}
