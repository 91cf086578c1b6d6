//! The one way in which a tool writes files. All of them change or none does, and it can be undone.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cxagent_core::session::{FileChange, Version};
use cxagent_core::tool::{CallContext, ToolEffect, ToolError, Workspace};
use tempfile::TempPath;

use super::locked_file::LockedFile;
use super::{create, diff, disk, hidden_keys};

/// What becomes of one file.
pub struct Write<'a> {
    pub file: &'a LockedFile<'a>,
    /// Without new content the file is deleted.
    pub new: Option<&'a [u8]>,
    /// A file that is created takes the mode and the attributes of this one.
    pub moved_from: Option<&'a Path>,
}

/// What it takes to reverse a write.
enum Done {
    Created,
    Replaced,
    /// The file has this name until all writes have succeeded.
    SetAside(TempPath),
}

/// Writes the files, and gives the effects that report them as changed. The old contents are stored
/// first, so that no crash can lose them. This blocks the thread.
pub fn commit(
    writes: &[Write],
    workspace: &Workspace,
    call: &CallContext,
) -> Result<Vec<ToolEffect>, ToolError> {
    if call.cancel.is_cancelled() {
        return Err("Cancelled. Nothing was written.".into());
    }
    let mut contents = Vec::new();
    for Write { file, new, .. } in writes {
        let old = file.content();
        hidden_keys::require_kept(
            &workspace.keys,
            old.unwrap_or_default(),
            new.unwrap_or_default(),
        )?;
        contents.extend(old.into_iter().chain(*new));
    }
    let new_folders = missing_folders(writes);
    let mut changes = Vec::new();
    for folder in &new_folders {
        let after = Version::Folder { mode: None };
        changes.push(FileChange { path: folder.clone(), before: Version::Absent, after });
    }
    changes.extend(writes.iter().map(Write::change));
    call.host.checkpoint(changes.clone(), &contents)?;

    let umask = workspace.env.attributes().map(|attributes| attributes.umask);
    if let Err(Failure { error, stuck }) = write_all(writes, umask) {
        for folder in new_folders.iter().rev() {
            // This fails for a folder that holds something, and such a folder is to stay.
            _ = fs::remove_dir(folder);
        }
        // The record must not claim a write that failed.
        let undone = changes.iter().rev().filter(|change| !stuck.contains(&change.path));
        call.host.checkpoint(undone.map(FileChange::reversed).collect(), &[])?;
        return Err(error);
    }
    Ok(writes.iter().map(Write::effect).collect())
}

/// Each folder comes before those in it.
fn missing_folders(writes: &[Write]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for write in writes {
        let above = write.path().ancestors().skip(1);
        folders.extend(above.take_while(|folder| !folder.exists()).map(PathBuf::from));
    }
    folders.sort();
    folders.dedup();
    folders
}

struct Failure {
    error: ToolError,
    /// The files that were written and could not be put back.
    stuck: Vec<PathBuf>,
}

fn write_all(writes: &[Write], umask: Option<u32>) -> Result<(), Failure> {
    // Deletions come last, since a moved file is modelled on its source.
    let mut ordered: Vec<_> = writes.iter().collect();
    ordered.sort_by_key(|write| write.new.is_none());
    let mut done = Vec::new();
    for write in ordered {
        match write.perform(umask) {
            Ok(step) => done.push((write, step)),
            Err(error) => {
                return Err(take_back(done, write.file.target.io_error("write", &error)));
            }
        }
    }
    Ok(())
}

fn take_back(done: Vec<(&Write, Done)>, error: ToolError) -> Failure {
    let mut text = error.to_string();
    let mut stuck = Vec::new();
    for (write, step) in done.into_iter().rev() {
        if let Err(error) = write.reverse(step) {
            let target = write.file.target;
            text += &format!("\n{target} was changed and could not be put back: {error}.");
            stuck.push(write.path().to_owned());
        }
    }
    if stuck.is_empty() {
        text += " No file was changed.";
    }
    Failure { error: text.into(), stuck }
}

impl Write<'_> {
    fn path(&self) -> &Path {
        &self.file.target.real
    }

    fn change(&self) -> FileChange {
        let mode_of = |path: &Path| Some(fs::metadata(path).ok()?.mode() & 0o7777);
        let mode = mode_of(self.path()).or_else(|| mode_of(self.moved_from?));
        let version = |content: Option<&[u8]>| match content {
            Some(content) => Version::file(content, mode),
            None => Version::Absent,
        };
        let before = version(self.file.content());
        FileChange { path: self.path().into(), before, after: version(self.new) }
    }

    fn effect(&self) -> ToolEffect {
        let diff = diff::of_change(self.file.target, self.file.content(), self.new);
        ToolEffect::FileChanged { path: self.path().into(), diff }
    }

    fn perform(&self, umask: Option<u32>) -> io::Result<Done> {
        let path = self.path();
        match (self.file.content(), self.new) {
            (_, None) => Ok(Done::SetAside(disk::set_aside(path)?)),
            (Some(old), Some(new)) => disk::replace(path, old, new).map(|()| Done::Replaced),
            (None, Some(new)) => {
                create::create_like(path, new, umask, self.moved_from).map(|()| Done::Created)
            }
        }
    }

    fn reverse(&self, done: Done) -> io::Result<()> {
        let old = self.file.content().unwrap_or_default();
        match done {
            Done::Created => fs::remove_file(self.path()),
            Done::Replaced => disk::replace(self.path(), self.new.unwrap_or_default(), old),
            Done::SetAside(aside) => Ok(aside.persist(self.path())?),
        }
    }
}
