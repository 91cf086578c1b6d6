//! Who is at work in which folder, and so whose a change is.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::entry::since_epoch;
use crate::error::Error;

pub type PathTest = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// A job that is older than this, in nanoseconds, is taken for a server. It is then suspected only
/// of the paths that have changed while no command ran.
const YOUNG_JOB: i64 = 30_000_000_000;

/// On whose behalf a command runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Author {
    pub session: String,
    /// The workflow's run that the command belongs to.
    pub run_id: Option<String>,
    /// When the session was made. A file that is older can't be the work of its commands.
    pub since: SystemTime,
}

/// What a restart needs in order to finish the record of a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredMark {
    pub id: i64,
    pub author: Author,
    pub started: i64,
    pub is_job: bool,
    /// Whether the index has missed a part of the mark's time, so that no later change is certain.
    pub has_gap: bool,
}

pub struct OpenMark {
    pub stored: StoredMark,
    pub root: PathBuf,
    /// Says which files the session may not read.
    pub hides: PathTest,
    /// How often each path was found changed while only jobs ran.
    pub job_paths: HashMap<PathBuf, u32>,
    /// Why some of its changes may be missing.
    pub failure: Option<Error>,
}

/// A session that may have made a change.
#[derive(Clone, Debug)]
pub struct Blame {
    pub author: Author,
    pub is_uncertain: bool,
}

/// What all projects share. It spans them, as one project can lie inside another.
pub struct Activity {
    /// The daemon's own folders, which belong to no project.
    pub excluded: Vec<PathBuf>,
    pub marks: Mutex<BTreeMap<i64, OpenMark>>,
    /// The paths that a writer with a record of its own is changing.
    pub claims: Mutex<BTreeMap<i64, Arc<HashSet<PathBuf>>>>,
    last_id: AtomicI64,
}

impl Activity {
    pub fn new(excluded: Vec<PathBuf>) -> Self {
        Self {
            excluded,
            marks: Mutex::default(),
            claims: Mutex::default(),
            // Starting at the time keeps the ids apart from those that an earlier daemon stored.
            last_id: since_epoch(SystemTime::now()).into(),
        }
    }

    pub fn new_id(&self) -> i64 {
        self.last_id.fetch_add(1, Relaxed)
    }

    pub fn has_marks_in(&self, root: &Path) -> bool {
        self.marks.lock().values().any(|mark| mark.root == root)
    }

    /// Whether a job keeps writing this path, as a server does with its log.
    pub fn is_churned(&self, path: &Path) -> bool {
        let marks = self.marks.lock();
        marks.values().any(|mark| mark.job_paths.get(path).is_some_and(|times| *times >= 3))
    }

    /// Names the sessions of the project at `root` that may have changed a path just now.
    pub fn blame(&self, root: &Path, path: &Path) -> Vec<Blame> {
        if self.claims.lock().values().any(|claimed| claimed.contains(path)) {
            return Vec::new();
        }
        let mut marks = self.marks.lock();
        let (mut jobs, commands): (Vec<_>, Vec<_>) = marks
            .values_mut()
            .filter(|mark| path.starts_with(&mark.root))
            .partition(|mark| mark.stored.is_job);
        match commands.iter().map(|command| command.stored.started).min() {
            Some(started) => jobs.retain(|job| {
                let session = &job.stored.author.session;
                let is_own = commands.iter().any(|mark| mark.stored.author.session == *session);
                !is_own
                    && (started - job.stored.started < YOUNG_JOB
                        || job.job_paths.contains_key(path))
            }),
            None => {
                for job in &mut jobs {
                    *job.job_paths.entry(path.into()).or_default() += 1;
                }
            }
        }
        let suspects: Vec<&OpenMark> =
            commands.into_iter().chain(jobs).map(|mark| &*mark).collect();
        blame_among(&suspects, root)
    }
}

/// Gives each session one blame, however many of its commands ran side by side.
fn blame_among(suspects: &[&OpenMark], root: &Path) -> Vec<Blame> {
    let mut blamed: Vec<Blame> = Vec::new();
    for suspect in suspects.iter().filter(|suspect| suspect.root == root) {
        let StoredMark { author, is_job, has_gap, .. } = &suspect.stored;
        let has_rival = suspects.iter().any(|other| other.stored.author.session != author.session);
        let is_uncertain = has_rival || *is_job || *has_gap;
        match blamed.iter_mut().find(|blame| blame.author.session == author.session) {
            None => blamed.push(Blame { author: author.clone(), is_uncertain }),
            Some(blame) => {
                blame.is_uncertain |= is_uncertain;
                if blame.author.run_id != author.run_id {
                    blame.author.run_id = None;
                }
            }
        }
    }
    blamed
}
