//! Follows a job until it ends or passes to the next daemon.

use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cxagent_os::{Job, Jobs, Parcel};
use cxagent_permission::Grant;
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::advice;
use super::transcript::Transcript;
use crate::features::network::Proxy;

pub struct Follower {
    pub job: Arc<Job>,
    pub transcript: Transcript,
    pub course: Course,
    /// This is for advice on a failure, which a job of the last daemon does without.
    pub grant: Option<Grant>,
}

/// How a job comes to its end.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Course {
    /// Whether the shell has exited and its status was told, so that only what it started is left.
    pub is_leftover: bool,
    /// The job is stopped at this age.
    pub time_limit: Option<Duration>,
}

impl Follower {
    /// Takes up a running job of the last daemon.
    pub fn unpack(job: Arc<Job>, parcel: &mut Parcel) -> Result<Self> {
        let transcript = Transcript::unpack(parcel, job.console.clone())?;
        Ok(Self { job, transcript, course: parcel.take("course")?, grant: None })
    }

    /// Reads the job's output and serves its proxy, each in a task of its own.
    pub fn spawn(self, proxy: Option<Proxy>, jobs: &Arc<Jobs>) {
        let listener = proxy.as_ref().map(Proxy::listener);
        if let Some(proxy) = proxy {
            proxy.serve_job(self.job.info.label(), jobs.clone(), self.job.tree.ended());
        }
        tokio::spawn(self.follow(listener));
    }

    async fn follow(mut self, listener: Option<Arc<dyn AsFd + Send + Sync>>) {
        let job = self.job.clone();
        let Course { is_leftover, time_limit } = self.course;
        let ended = async {
            if let Some(limit) = time_limit
                && timeout(limit.saturating_sub(job.age()), job.tree.ended()).await.is_err()
            {
                job.stop();
            }
            job.tree.ended().await
        };
        let exit = self.transcript.record_until(ended).await;
        if job.tree.is_released() {
            // The next daemon saves the file only when more output comes.
            _ = self.transcript.save().await;
            return match self.pack(listener) {
                Ok(parcel) => job.leave(parcel),
                Err(error) => {
                    job.tree.end_released().await;
                    job.set_outcome(format!("a restart has ended it ({error:#})"));
                }
            };
        }
        self.transcript.finish().await;
        job.console.close(|last_output| {
            // A key that colour codes had split is whole again here.
            self.transcript.keys().hide(last_output);
            let has_failed = !is_leftover && exit.status.code().is_some_and(|code| code != 0);
            if let Some(grant) = &self.grant
                && let Some(note) = advice::sandbox_note(last_output, has_failed, grant)
            {
                *last_output = format!("{}\n{note}", last_output.trim_end());
            }
        });
        let outcome =
            if is_leftover { "nothing of it is left".into() } else { describe(exit.status) };
        job.set_outcome(outcome);
    }

    fn pack(&self, listener: Option<Arc<dyn AsFd + Send + Sync>>) -> Result<Parcel> {
        let mut parcel = Parcel::default();
        self.transcript.pack(&mut parcel)?;
        parcel.put("course", self.course)?;
        if let Some(listener) = listener {
            parcel.put_descriptor("proxy", listener.as_fd())?;
        }
        Ok(parcel)
    }
}

pub fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal().map(Signal::try_from)) {
        (Some(code), _) => format!("exit code {code}"),
        (_, Some(Ok(signal))) => format!("killed by {signal}"),
        _ => status.to_string(),
    }
}
