//! The jobs of one session, and which agent is to be told of each one's end.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::job::{Job, JobInfo, NewJob};
use crate::parcel::Parcel;

/// An agent can still ask for the outcome of this many jobs whose end was told.
const REMEMBERED_JOBS: usize = 20;

/// A session's background jobs. Dropping this ends them.
#[derive(Default)]
pub struct Jobs(Mutex<State>);

#[derive(Default)]
struct State {
    last_id: u32,
    /// The oldest comes first.
    entries: Vec<Entry>,
    /// What else the model has yet to be told about jobs.
    notes: Vec<String>,
}

struct Entry {
    job: Arc<Job>,
    /// The session of the agent that is told of the job's end. There is none once it has been told.
    owner: Option<String>,
}

impl Entry {
    fn belongs_to(&self, agent: &str) -> bool {
        self.owner.as_deref() == Some(agent)
    }
}

impl Jobs {
    /// Adds a job. It counts as running until the caller sets its outcome.
    pub fn adopt(&self, owner: &str, new: NewJob) -> Arc<Job> {
        let mut state = self.0.lock();
        let told = state.entries.iter().filter(|entry| entry.owner.is_none()).count();
        if told >= REMEMBERED_JOBS
            && let Some(oldest) = state.entries.iter().position(|entry| entry.owner.is_none())
        {
            state.entries.remove(oldest);
        }
        state.last_id += 1;
        let job = Arc::new(Job::new(state.last_id, new));
        state.entries.push(Entry { job: job.clone(), owner: Some(owner.into()) });
        job
    }

    /// Packs a job that has ended here, for the next daemon.
    pub fn pack(&self, job: &Arc<Job>) -> Result<Parcel> {
        let mut parcel = job.pack()?;
        let state = self.0.lock();
        let entry = state.entries.iter().find(|entry| Arc::ptr_eq(&entry.job, job));
        parcel.put("owner", entry.and_then(|entry| entry.owner.as_deref()))?;
        parcel.put("lastId", state.last_id)?;
        Ok(parcel)
    }

    /// Adds a job of the last daemon. If it runs, the caller must set its outcome in time.
    pub fn unpack(&self, parcel: &mut Parcel) -> Result<Arc<Job>> {
        let job = Arc::new(Job::unpack(parcel)?);
        let mut state = self.0.lock();
        state.last_id = parcel.take("lastId")?;
        state.entries.push(Entry { job: job.clone(), owner: parcel.take("owner")? });
        Ok(job)
    }

    /// Keeps a sentence about a job for the model's next step.
    pub fn add_note(&self, note: String) {
        self.0.lock().notes.push(note);
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().notes)
    }

    /// Gives the jobs that run and those that are remembered, oldest first.
    pub fn all(&self) -> Vec<Arc<Job>> {
        self.0.lock().entries.iter().map(|entry| entry.job.clone()).collect()
    }

    /// Lists the running jobs, oldest first.
    pub fn list(&self) -> Vec<JobInfo> {
        self.infos(|entry| entry.job.is_running())
    }

    /// Lists the process ids by which the running jobs are known.
    pub fn pids(&self) -> Vec<i32> {
        self.list().iter().map(|info| info.pid).collect()
    }

    /// Lists the jobs that run, and those whose end has yet to be told.
    pub fn unreported(&self) -> Vec<JobInfo> {
        self.infos(|entry| entry.owner.is_some())
    }

    /// Lists the jobs whose end was told.
    pub fn reported(&self) -> Vec<JobInfo> {
        self.infos(|entry| entry.owner.is_none())
    }

    fn infos(&self, is_wanted: impl Fn(&Entry) -> bool) -> Vec<JobInfo> {
        let state = self.0.lock();
        let wanted = state.entries.iter().filter(|entry| is_wanted(entry));
        wanted.map(|entry| entry.job.info.clone()).collect()
    }

    pub fn is_owner(&self, agent: &str, id: u32) -> bool {
        self.0.lock().entries.iter().any(|entry| entry.job.info.id == id && entry.belongs_to(agent))
    }

    /// Ends the job with this process id, if it still runs, and waits until it is gone.
    pub async fn stop(&self, pid: i32) {
        for job in self.all() {
            if job.info.pid == pid {
                job.stop();
                job.ended().await;
            }
        }
    }

    /// Gives the ended jobs of an agent that are wanted. The caller must tell the agent of them.
    pub fn take_ended(&self, agent: &str, is_wanted: impl Fn(&Job) -> bool) -> Vec<Arc<Job>> {
        let mut ended = Vec::new();
        for entry in &mut self.0.lock().entries {
            if entry.belongs_to(agent) && !entry.job.is_running() && is_wanted(&entry.job) {
                entry.owner = None;
                ended.push(entry.job.clone());
            }
        }
        ended
    }

    /// Gives the jobs of an agent that has finished to another.
    pub fn hand_over(&self, from: &str, to: &str) {
        for entry in &mut self.0.lock().entries {
            if entry.belongs_to(from) {
                entry.owner = Some(to.into());
            }
        }
    }

    /// Signals all jobs at once, and forgets them. The future waits until they are gone.
    pub fn end_all(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut state = self.0.lock();
        let mut ends = Vec::new();
        for Entry { job, .. } in state.entries.extract_if(.., |entry| entry.job.is_running()) {
            job.stop();
            ends.push(async move { job.ended().await });
        }
        async move {
            join_all(ends).await;
        }
    }
}

impl Drop for Jobs {
    fn drop(&mut self) {
        for entry in &self.0.get_mut().entries {
            entry.job.stop();
        }
    }
}
