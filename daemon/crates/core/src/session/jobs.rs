//! Records background jobs in the log, so that the model learns of those that ended with the daemon.

use cxagent_protocol::Level;

use super::error::Result;
use super::private::{OpenJob, PrivateEntry};
use super::transaction::Transaction;

impl Transaction<'_> {
    /// Stores the jobs that have started since the last call.
    pub fn record_jobs(&mut self) -> Result<()> {
        let mut jobs = self.jobs.clone();
        for job in self.jobs_in_memory() {
            if !jobs.contains(&job) {
                jobs.push(job);
            }
        }
        self.set_jobs(jobs)
    }

    /// Tells the model of the jobs that have ended. The user hears of those that were cut off.
    pub fn report_ended_jobs(&mut self) -> Result<()> {
        let in_memory = self.jobs_in_memory();
        for job in self.jobs.clone() {
            if !in_memory.contains(&job) {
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
        let jobs = self.session.jobs();
        for text in [jobs.take_notes(), jobs.take_ended()].concat() {
            self.append_private(PrivateEntry::note(&text))?;
        }
        self.set_jobs(self.jobs_in_memory())
    }

    fn jobs_in_memory(&self) -> Vec<OpenJob> {
        let jobs = self.session.jobs().unreported().into_iter();
        jobs.map(|job| OpenJob { label: job.label(), output: job.output }).collect()
    }

    fn set_jobs(&mut self, jobs: Vec<OpenJob>) -> Result<()> {
        if jobs == self.jobs { Ok(()) } else { self.append_private(PrivateEntry::Jobs(jobs)) }
    }
}
