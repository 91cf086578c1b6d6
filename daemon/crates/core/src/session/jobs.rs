//! Records background jobs in the log, so that the model learns of those that ended with the daemon.

use cxagent_os::{Job, JobInfo, Jobs};
use cxagent_protocol::Level;

use super::error::Result;
use super::private::{OpenJob, PrivateEntry};
use super::transaction::Transaction;

/// The note about a job's end has at most this much of its output.
const LAST_OUTPUT_BYTES: usize = 2000;

impl Transaction<'_> {
    /// Stores the jobs that have started since the last call, and drops those whose end was told.
    pub fn record_jobs(&mut self) -> Result<()> {
        let reported = open_jobs(self.session.jobs().reported());
        let mut jobs = self.jobs.clone();
        jobs.retain(|job| !reported.contains(job));
        for job in open_jobs(self.session.jobs().unreported()) {
            if !jobs.contains(&job) {
                jobs.push(job);
            }
        }
        self.set_jobs(jobs)
    }

    /// Tells the model of its own jobs that have ended. The user hears of those that were cut off.
    /// `shared` holds the jobs of the top-level session, which those of its sub-agents are among.
    pub fn report_ended_jobs(&mut self, shared: &Jobs) -> Result<()> {
        let in_memory = shared.all();
        for job in self.jobs.clone() {
            if in_memory.iter().all(|known| known.info.output != job.output) {
                let text = format!(
                    "{} is not running any more. Jobs end when the daemon stops or their session \
                     is closed. Output: {}",
                    job.label,
                    job.output.display()
                );
                self.append_private(PrivateEntry::note(&text))?;
                self.notice(Level::Warning, text)?;
            }
        }
        for text in self.session.jobs().take_notes() {
            self.append_private(PrivateEntry::note(&text))?;
        }
        for job in shared.take_ended(&self.session.id, |_| true) {
            self.append_private(PrivateEntry::note(&describe_end(&job)))?;
        }
        self.set_jobs(open_jobs(self.session.jobs().unreported()))
    }

    fn set_jobs(&mut self, jobs: Vec<OpenJob>) -> Result<()> {
        if jobs == self.jobs { Ok(()) } else { self.append_private(PrivateEntry::Jobs(jobs)) }
    }
}

fn open_jobs(jobs: Vec<JobInfo>) -> Vec<OpenJob> {
    jobs.into_iter().map(|job| OpenJob { label: job.label(), output: job.output }).collect()
}

fn describe_end(job: &Job) -> String {
    let outcome = job.outcome().unwrap_or_default();
    let text =
        format!("{} ended: {outcome}. Output: {}", job.info.label(), job.info.output.display());
    let last = job.take_news(LAST_OUTPUT_BYTES);
    if last.is_empty() { text } else { format!("{text}\n{}", PrivateEntry::untrusted(&last)) }
}
