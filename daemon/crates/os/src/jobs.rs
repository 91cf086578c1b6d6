//! The commands of one session that run on after their call.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::Serialize;

use crate::supervised::Supervised;

/// Dropping it ends its jobs.
#[derive(Default)]
pub struct Jobs(Mutex<State>);

#[derive(Default)]
struct State {
    last_id: u32,
    running: BTreeMap<u32, (JobInfo, Supervised)>,
    /// Each with how it ended.
    ended: Vec<(JobInfo, String)>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobInfo {
    pub id: u32,
    /// The process whose TERM ends the whole job.
    pub pid: i32,
    pub command: String,
    /// The file that holds its output.
    pub output: PathBuf,
}

impl JobInfo {
    /// What a sentence calls the job.
    pub fn label(&self) -> String {
        let name = self.command.trim().lines().next().unwrap_or_default();
        format!("Job {} (`{name:.80}`)", self.id)
    }
}

impl Jobs {
    /// Keeps `tree` until `ending` is ready, which says how it ended, such as "exit code 0".
    pub fn adopt(
        self: &Arc<Self>,
        tree: Supervised,
        command: String,
        output: PathBuf,
        ending: impl Future<Output = String> + Send + 'static,
    ) -> JobInfo {
        let mut state = self.0.lock();
        state.last_id += 1;
        let id = state.last_id;
        let info = JobInfo { id, pid: tree.supervisor_pid(), command, output };
        state.running.insert(id, (info.clone(), tree));
        let jobs = Arc::downgrade(self);
        tokio::spawn(async move {
            let ending = ending.await;
            if let Some(jobs) = jobs.upgrade() {
                jobs.record_end(id, &ending);
            }
        });
        info
    }

    fn record_end(&self, id: u32, ending: &str) {
        let mut state = self.0.lock();
        if let Some((info, _)) = state.running.remove(&id) {
            state.ended.push((info, ending.into()));
        }
    }

    /// The running jobs, oldest first.
    pub fn list(&self) -> Vec<JobInfo> {
        self.0.lock().running.values().map(|(info, _)| info.clone()).collect()
    }

    /// Sentences for the model about the jobs that ended since the last call.
    pub fn take_ended(&self) -> Vec<String> {
        let ended = std::mem::take(&mut self.0.lock().ended);
        let describe = |(job, ending): (JobInfo, String)| {
            format!("{} ended: {ending}. Output: {}", job.label(), job.output.display())
        };
        ended.into_iter().map(describe).collect()
    }

    /// The jobs that run, and those whose end has not been taken.
    pub fn unreported(&self) -> Vec<JobInfo> {
        let state = self.0.lock();
        let running = state.running.values().map(|(info, _)| info);
        running.chain(state.ended.iter().map(|(info, _)| info)).cloned().collect()
    }

    /// Signals all jobs at once. The future waits until they are gone.
    pub fn end_all(&self) -> impl Future<Output = ()> + Send + use<> {
        let running = std::mem::take(&mut self.0.lock().running);
        let endings = join_all(running.into_values().map(|(_, tree)| tree.ended()));
        async move { _ = endings.await }
    }
}
