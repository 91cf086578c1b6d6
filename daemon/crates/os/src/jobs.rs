//! The commands of one session that run on after their call.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::Serialize;

use crate::supervised::Supervised;

/// A session's background jobs. Dropping this ends them.
#[derive(Default)]
pub struct Jobs(Mutex<State>);

#[derive(Default)]
struct State {
    last_id: u32,
    running: BTreeMap<u32, (JobInfo, Supervised)>,
    /// The jobs whose end the model has not been told of, each with its outcome.
    ended: Vec<(JobInfo, String)>,
    /// What else the model has yet to be told about jobs.
    notes: Vec<String>,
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
    /// Gives the words by which a sentence names the job.
    pub fn label(&self) -> String {
        let name = self.command.trim().lines().next().unwrap_or_default();
        format!("Job {} (`{name:.80}`)", self.id)
    }
}

impl Jobs {
    /// Makes `tree` a job until `outcome` is ready, which says how it ended, such as "exit code 0".
    pub fn adopt(
        self: &Arc<Self>,
        tree: Supervised,
        command: String,
        output: PathBuf,
        outcome: impl Future<Output = String> + Send + 'static,
    ) -> JobInfo {
        let mut state = self.0.lock();
        state.last_id += 1;
        let id = state.last_id;
        let info = JobInfo { id, pid: tree.supervisor_pid(), command, output };
        state.running.insert(id, (info.clone(), tree));
        let jobs = Arc::downgrade(self);
        tokio::spawn(async move {
            let outcome = outcome.await;
            if let Some(jobs) = jobs.upgrade() {
                jobs.record_end(id, &outcome);
            }
        });
        info
    }

    fn record_end(&self, id: u32, outcome: &str) {
        let mut state = self.0.lock();
        if let Some((info, _)) = state.running.remove(&id) {
            state.ended.push((info, outcome.into()));
        }
    }

    /// Keeps a sentence about a job for the model's next step.
    pub fn add_note(&self, note: String) {
        self.0.lock().notes.push(note);
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().notes)
    }

    /// Lists the running jobs, oldest first.
    pub fn list(&self) -> Vec<JobInfo> {
        self.0.lock().running.values().map(|(info, _)| info.clone()).collect()
    }

    /// Lists the process ids by which the running jobs are known.
    pub fn pids(&self) -> Vec<i32> {
        self.0.lock().running.values().map(|(info, _)| info.pid).collect()
    }

    /// Ends the job with this process id, if it still runs, and waits until it is gone.
    pub async fn stop(&self, pid: i32) {
        let ended = {
            let state = self.0.lock();
            let Some((_, tree)) = state.running.values().find(|(info, _)| info.pid == pid) else {
                return;
            };
            tree.stop();
            tree.ended()
        };
        ended.await;
    }

    /// Gives sentences for the model about the jobs that ended since the last call.
    pub fn take_ended(&self) -> Vec<String> {
        let ended = std::mem::take(&mut self.0.lock().ended);
        let describe = |(job, outcome): (JobInfo, String)| {
            format!("{} ended: {outcome}. Output: {}", job.label(), job.output.display())
        };
        ended.into_iter().map(describe).collect()
    }

    /// Lists the jobs that run, and those that [`Self::take_ended`] has yet to report.
    pub fn unreported(&self) -> Vec<JobInfo> {
        let state = self.0.lock();
        let running = state.running.values().map(|(info, _)| info);
        running.chain(state.ended.iter().map(|(info, _)| info)).cloned().collect()
    }

    /// Signals all jobs at once. The future waits until they are gone.
    pub fn end_all(&self) -> impl Future<Output = ()> + Send + use<> {
        let running = std::mem::take(&mut self.0.lock().running);
        let all_ended = join_all(running.into_values().map(|(_, tree)| tree.ended()));
        async move {
            all_ended.await;
        }
    }
}
