//! Moves the changes that the tracker has found into a session's log.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_permission::{holds_secret, is_secret};
use cxagent_protocol::code;
use cxagent_tracker::{Change, Entry, Journaled, Kind, PathTest, Project};

use crate::session::{ChangeSet, ContentWriter, Error, FileChange, Result, SessionHandle, Version};

const CHANGES_PER_COMMIT: u32 = 1000;
const MAX_NAMED_PATHS: usize = 5;
/// The owner needs these rights on a folder to see what is in it.
const READ_AND_SEARCH: u32 = 0o500;

/// A project that may have changes for a session.
pub struct Source {
    pub project: Arc<Project>,
    pub session_id: Arc<str>,
    /// Another session's rules may have let the tracker copy what this one must not see.
    pub hides: PathTest,
}

pub struct Delivery<'a> {
    pub source: &'a Source,
    /// The top-level session, which gets the contents.
    pub session: &'a SessionHandle,
    /// The sub-agents whose turns report the changes too.
    pub subagents: &'a [Arc<SessionHandle>],
    /// After a crash, the log may have changes that the journal still lists.
    pub skips_known: bool,
}

impl Delivery<'_> {
    /// Empties the session's journal. This blocks the thread.
    pub fn run(&self) -> Result<()> {
        let project = &self.source.project;
        let _alone = self.session.lock_delivery();
        loop {
            let rows = project.journal(&self.session.id, CHANGES_PER_COMMIT).map_err(failure)?;
            if rows.is_empty() {
                return Ok(());
            }
            self.store(&rows)?;
            tokio::runtime::Handle::current().block_on(self.session.committed())?;
            project.acknowledge(&rows).map_err(failure)?;
        }
    }

    fn store(&self, rows: &[Journaled]) -> Result<()> {
        let mut known = if self.skips_known { self.last_changes() } else { HashMap::new() };
        let mut contents = self.session.content_writer();
        let mut sets: Vec<ChangeSet> = Vec::new();
        for Journaled { run_id, change, .. } in rows {
            let is_uncertain = change.is_uncertain;
            let Some(change) = self.convert(change, &mut contents)? else { continue };
            if known.remove(&change.path).is_some_and(|last| *last == change) {
                continue;
            }
            match sets.last_mut() {
                Some(set) if set.is_uncertain == is_uncertain && set.run_id == *run_id => {
                    set.changes.push(change);
                }
                _ => sets.push(ChangeSet {
                    changes: vec![change],
                    is_uncertain,
                    run_id: run_id.clone(),
                    ..ChangeSet::default()
                }),
            }
        }
        contents.finish()?;
        for subagent in self.subagents {
            for set in &sets {
                subagent.transaction()?.record_changes(set.clone())?;
            }
        }
        let mut transaction = self.session.transaction()?;
        for set in sets {
            transaction.record_changes(set)?;
        }
        for remark in remarks(rows, self.source.project.root()) {
            transaction.note_unrecorded(&remark)?;
        }
        Ok(())
    }

    fn last_changes(&self) -> HashMap<PathBuf, Arc<FileChange>> {
        let state = self.session.state();
        let Some(newest) = state.checkpoints.all().last() else { return HashMap::new() };
        let changes = state.checkpoints.record.since(newest.first_change);
        changes.map(|recorded| (recorded.change.path.clone(), recorded.change.clone())).collect()
    }

    /// Gives nothing for a path of which neither side is recorded.
    fn convert(&self, change: &Change, contents: &mut ContentWriter) -> Result<Option<FileChange>> {
        let Change { path, before, after, .. } = change;
        let mut entries = before.iter().chain(after);
        // A tracked file can't come back without its folder.
        if entries.all(|entry| {
            matches!(entry.kind, Kind::Ignored | Kind::Repository) && !entry.holds_tracked
        }) {
            return Ok(None);
        }
        Ok(Some(FileChange {
            path: path.clone(),
            before: self.version(path, before.as_ref(), contents)?,
            after: self.version(path, after.as_ref(), contents)?,
        }))
    }

    fn version(
        &self,
        path: &Path,
        entry: Option<&Entry>,
        contents: &mut ContentWriter,
    ) -> Result<Version> {
        let Some(entry) = entry else { return Ok(Version::Absent) };
        let mode = Some(entry.mode);
        let content = |digest| self.source.project.content(digest).map_err(failure);
        Ok(match (entry.kind, &entry.digest) {
            (Kind::Folder | Kind::Ignored, _) => Version::Folder { mode },
            (Kind::Link, Some(digest)) => {
                Version::Link { target: OsString::from_vec(content(digest)?).into() }
            }
            (Kind::File, Some(digest)) => {
                let content = content(digest)?;
                if self.hides(path, &content) {
                    return Ok(Version::Unkept { stamp: entry.stamp() });
                }
                Version::File { digest: contents.add(content)?, mode }
            }
            _ => Version::Unkept { stamp: entry.stamp() },
        })
    }

    /// A file such as `.npmrc` is secret by what it holds, so an earlier content may not be.
    fn hides(&self, path: &Path, content: &[u8]) -> bool {
        (self.source.hides)(path) && (holds_secret(path, content) || !is_secret(path))
    }
}

/// Names what has changed, but is outside the record.
fn remarks(rows: &[Journaled], root: &Path) -> Vec<String> {
    let kinds = [
        (Some(Kind::Ignored), None, "Ignored folders were removed or moved, and don't come back"),
        (None, Some(Kind::Ignored), "Ignored folders were made or moved here, and stay"),
        (Some(Kind::Repository), None, "Repositories were removed, and can't be brought back"),
        (None, Some(Kind::Repository), "Repositories were made, and stay"),
    ];
    let kind_of = |entry: &Option<Entry>| entry.as_ref().map(|entry| entry.kind);
    let mut remarks = Vec::new();
    for (before, after, text) in kinds {
        let is_meant = |change: &Change| {
            (kind_of(&change.before), kind_of(&change.after)) == (before, after)
                && !removes_folder_of_tracked(change)
        };
        remarks.extend(remark(text, rows, root, is_meant));
    }
    let text = "Ignored folders were removed or moved, and only what git tracks in them comes back";
    remarks.extend(remark(text, rows, root, removes_folder_of_tracked));
    let text = "Folders were made unreadable, so changes in them may be missing";
    remarks.extend(remark(text, rows, root, closes_folder));
    remarks
}

fn removes_folder_of_tracked(change: &Change) -> bool {
    change.after.is_none() && change.before.as_ref().is_some_and(|before| before.holds_tracked)
}

fn closes_folder(change: &Change) -> bool {
    let (Some(before), Some(after)) = (&change.before, &change.after) else { return false };
    after.kind == Kind::Folder
        && before.kind == Kind::Folder
        && before.mode & !after.mode & READ_AND_SEARCH != 0
}

fn remark(
    text: &str,
    rows: &[Journaled],
    root: &Path,
    is_meant: impl Fn(&Change) -> bool,
) -> Option<String> {
    let mut names = Vec::new();
    for Journaled { change, .. } in rows.iter().filter(|row| is_meant(&row.change)) {
        names.push(change.path.strip_prefix(root).unwrap_or(&change.path).display().to_string());
    }
    if names.len() > MAX_NAMED_PATHS {
        let rest = names.drain(MAX_NAMED_PATHS..).count();
        names.push(format!("and {rest} more"));
    }
    if names.is_empty() { None } else { Some(format!("{text}: {}.", names.join(", "))) }
}

/// Warns that the newest turn's record may lack changes. The cause follows "because".
pub fn mark_incomplete(session: &SessionHandle, cause: &str) -> Result<()> {
    let text = format!("Undo may miss what commands changed in this turn, because {cause}.");
    let turn_id = session.state().turns.running.as_ref().map(|turn| turn.request.turn_id.clone());
    session.transaction()?.in_turn(turn_id.as_deref()).mark_incomplete(&text)
}

fn failure(error: cxagent_tracker::Error) -> Error {
    Error::new(code::STORAGE, error.to_string())
}
