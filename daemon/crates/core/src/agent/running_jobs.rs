//! The terms on which the running jobs were started, which a restart passes on with them.

use std::sync::{Arc, Weak};

use cxagent_os::{Env, Job};
use cxagent_protocol::{Settings, ToolCall};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::planted::StoredBaseline;
use super::watches::Watch;

/// It holds secrets, so it is never stored. A later version reads it, so a new field needs a default.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobTerms {
    pub(super) call: ToolCall,
    pub(super) callers: Vec<String>,
    pub(super) overrides: Settings,
    pub(super) env: Env,
    pub(super) is_read_only: bool,
    pub(super) run_id: Option<String>,
    /// Whether the tracker finds what the job changes.
    pub(super) is_recorded: bool,
    /// What was there before the job, if what it plants is taken back.
    pub(super) baseline: Option<StoredBaseline>,
    /// The name of the file that has the same, in case the handover fails.
    pub(super) watch_file: Option<String>,
}

pub(super) struct RunningJob {
    pub job: Weak<Job>,
    pub terms: JobTerms,
    /// The rights that the config gave at the job's start.
    pub rights: String,
    pub watch: Option<Weak<Watch>>,
}

#[derive(Default)]
pub(super) struct RunningJobs(Mutex<Vec<RunningJob>>);

impl RunningJobs {
    pub fn add(&self, new: RunningJob) {
        let mut all = self.0.lock();
        all.retain(|known| known.job.upgrade().is_some_and(|job| job.is_running()));
        all.push(new);
    }

    pub fn take(&self, job: &Arc<Job>) -> Option<RunningJob> {
        let mut all = self.0.lock();
        let index = all.iter().position(|known| known.job.as_ptr() == Arc::as_ptr(job))?;
        Some(all.swap_remove(index))
    }
}
