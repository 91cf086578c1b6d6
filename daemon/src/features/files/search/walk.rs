//! Walks the files that a search covers, on several threads.

use std::path::{Path, PathBuf};
use std::time::Instant;

use cxagent_core::agent::plan;
use cxagent_core::tool::{CallContext, ToolError};
use cxagent_permission::{Grant, repository_root};
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::findings::Findings;
use crate::features::files::near_name;
use crate::features::files::target::Target;

pub type Entry = Result<DirEntry, ignore::Error>;

pub struct Walk<'a> {
    pub root: &'a Target,
    pub depth: Option<usize>,
    /// How many matches the result shows.
    pub limit: usize,
    /// From then on, the walk passes over what could only add to the count.
    pub counting_ends: Instant,
    pub call: &'a CallContext,
}

/// What a file is to a search.
pub enum Worth {
    Nothing,
    /// The search wants to see it in order, whatever the limit.
    Note,
    Matches(usize),
}

impl Walk<'_> {
    /// Has everything but folders at or under the root examined, until the call is cancelled. Each
    /// thread makes an examiner of its own.
    ///
    /// It follows no link, so every path is a real one under the root that the gate saw.
    pub fn run<Examiner>(
        &self,
        examiner: impl Fn() -> Examiner,
    ) -> Result<Findings<Entry>, ToolError>
    where
        Examiner: FnMut(&DirEntry) -> Worth + Send,
    {
        let Self { root, call, .. } = *self;
        root.verify()?;
        root.real.metadata().map_err(|error| near_name::explain(root, "search", &error, call))?;
        let hides = call.grant.hides.clone();
        let findings = Mutex::new(Findings::new(self.limit));
        WalkBuilder::new(&root.real)
            .hidden(false)
            // In a repository, this keeps the ignore files above it from counting.
            .require_git(repository_root(&root.real).is_some())
            .current_dir(&root.real)
            .max_depth(self.depth)
            .filter_entry(move |entry| {
                entry.file_name() != ".git" && !hides(entry.path()) && !is_plan(entry)
            })
            .build_parallel()
            .run(|| {
                let mut examine = examiner();
                let findings = &findings;
                Box::new(move |entry| self.visit(entry, &mut examine, findings))
            });
        Ok(findings.into_inner())
    }

    fn visit(
        &self,
        entry: Entry,
        examine: &mut impl FnMut(&DirEntry) -> Worth,
        findings: &Mutex<Findings<Entry>>,
    ) -> WalkState {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                findings.lock().add_note(path_of(&error), Err(error));
                return WalkState::Continue;
            }
        };
        if self.call.cancel.is_cancelled() {
            return WalkState::Quit;
        }
        if findings.lock().is_too_late(entry.path()) && Instant::now() >= self.counting_ends {
            return WalkState::Skip;
        }
        if is_folder(&entry) {
            for plan in plans_in(&entry, &self.call.grant) {
                self.visit(plan, examine, findings);
            }
            return WalkState::Continue;
        }
        match examine(&entry) {
            Worth::Nothing => {}
            Worth::Note => findings.lock().add_note(entry.path().into(), Ok(entry)),
            Worth::Matches(count) => {
                findings.lock().add_file(entry.path().into(), Ok(entry), count)
            }
        }
        WalkState::Continue
    }
}

fn path_of(error: &ignore::Error) -> PathBuf {
    match error {
        ignore::Error::WithPath { path, .. } => path.clone(),
        ignore::Error::WithDepth { err, .. } => path_of(err),
        _ => PathBuf::new(),
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// Plans are kept out of git, and are still to be found. So they are listed apart from the walk.
fn plans_in(folder: &DirEntry, grant: &Grant) -> Vec<Entry> {
    if folder.file_name() != plan::FOLDER {
        return Vec::new();
    }
    let hides = grant.hides.clone();
    WalkBuilder::new(folder.path())
        .standard_filters(false)
        .filter_entry(move |entry| is_plan(entry) && !hides(entry.path()))
        .build()
        .filter(|entry| !entry.as_ref().is_ok_and(is_folder))
        .collect()
}

fn is_plan(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name.starts_with(plan::PREFIX)
        && name.ends_with(".md")
        && entry.path().parent().is_some_and(|folder| folder.ends_with(plan::FOLDER))
        && !is_folder(entry)
}

/// A file's path from the root, or its name if it is the root.
pub fn relative<'a>(entry: &'a DirEntry, root: &Target) -> &'a Path {
    match entry.path().strip_prefix(&root.real) {
        Ok(relative) if entry.depth() > 0 => relative,
        _ => Path::new(entry.file_name()),
    }
}
