//! Walks the files that a search covers, on several threads.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use cxagent_core::agent::plan;
use cxagent_core::tool::{CallContext, ToolError};
use cxagent_protocol::repository::repository_root;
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
    /// A quick test of all that is no folder. Most files fail it, and so cost no look at the rules.
    pub is_of_interest: Arc<dyn Fn(&DirEntry) -> bool + Send + Sync>,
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
        let covers = self.coverage();
        let findings = Mutex::new(Findings::new(self.limit));
        WalkBuilder::new(&root.real)
            .hidden(false)
            // In a repository, this keeps the ignore files above it from counting.
            .require_git(repository_root(&root.real).is_some())
            .current_dir(&root.real)
            .max_depth(self.depth)
            .filter_entry(move |entry| {
                covers(entry) && entry.file_name() != ".git" && !is_plan(entry)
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
            for plan in self.plans_in(&entry) {
                self.visit(plan, examine, findings);
            }
            return WalkState::Continue;
        }
        // The root passes no filter. The gate has decided on it.
        if entry.depth() == 0 && !(self.is_of_interest)(&entry) {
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

    /// Gives the test of whether an entry under the root is wanted and may be seen.
    fn coverage(&self) -> impl Fn(&DirEntry) -> bool + Send + Sync + use<> {
        let is_of_interest = self.is_of_interest.clone();
        let hides = self.call.grant.hides.clone();
        move |entry| (is_folder(entry) || is_of_interest(entry)) && !hides(entry.path())
    }

    /// Plans are kept out of git, and are still to be found. So they are listed apart from the walk.
    fn plans_in(&self, folder: &DirEntry) -> Vec<Entry> {
        if folder.file_name() != plan::FOLDER {
            return Vec::new();
        }
        let covers = self.coverage();
        WalkBuilder::new(folder.path())
            .standard_filters(false)
            .filter_entry(move |entry| is_plan(entry) && covers(entry))
            .build()
            .filter(|entry| !entry.as_ref().is_ok_and(is_folder))
            .collect()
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

fn is_plan(entry: &DirEntry) -> bool {
    let name = entry.file_name().as_bytes();
    name.starts_with(plan::PREFIX.as_bytes())
        && name.ends_with(b".md")
        && entry.path().parent().is_some_and(|folder| folder.ends_with(plan::FOLDER))
        && !is_folder(entry)
}

/// A file's path from the root, or its name if it is the root.
pub fn relative<'a>(entry: &'a DirEntry, root: &Target) -> &'a Path {
    // The walk joins names to the root, and comparing the parts of each path would cost much more.
    let path = entry.path().as_os_str().as_bytes();
    match path.strip_prefix(root.real.as_os_str().as_bytes()) {
        Some(rest) if entry.depth() > 0 => {
            Path::new(OsStr::from_bytes(rest.strip_prefix(b"/").unwrap_or(rest)))
        }
        _ => Path::new(entry.file_name()),
    }
}
