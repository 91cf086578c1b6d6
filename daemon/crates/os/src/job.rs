//! One command that runs on after its call.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::console::{CTRL_C, CTRL_D, Console, Input};
use crate::parcel::Parcel;
use crate::supervised::Supervised;

pub struct Job {
    pub info: JobInfo,
    pub folder: PathBuf,
    pub confinement: Confinement,
    pub console: Arc<Console>,
    pub tree: Supervised,
    started: Instant,
    /// How the job ended, such as "exit code 0". It is set once all of the output has been read.
    outcome: watch::Sender<Option<String>>,
    /// What the next daemon needs to read on, once the tree is released.
    left: Mutex<Option<Parcel>>,
}

/// What a job is made of.
pub struct NewJob {
    pub command: String,
    pub folder: PathBuf,
    pub confinement: Confinement,
    pub output: PathBuf,
    pub console: Arc<Console>,
    pub tree: Supervised,
    pub started: Instant,
}

/// The terms on which a job was started. They also hold for whatever is typed into it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Confinement {
    /// It is in the sandbox of the edit mode `contained`.
    Contained,
    Sandboxed,
    /// It was approved, and so has no sandbox.
    None,
    /// A person let it leave the sandbox.
    OutsideSandbox,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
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

impl Job {
    pub(super) fn new(id: u32, new: NewJob) -> Self {
        let NewJob { command, folder, confinement, output, console, mut tree, started } = new;
        let info = JobInfo { id, pid: tree.reserve_supervisor(), command, output };
        let outcome = watch::Sender::new(None);
        Self { info, folder, confinement, console, tree, started, outcome, left: Mutex::default() }
    }

    /// The job must have ended here, by itself or through [`Self::leave`].
    pub(super) fn pack(&self) -> Result<Parcel> {
        let left = self.left.lock().take();
        let outcome = if left.is_some() { None } else { self.outcome() };
        let mut parcel = left.unwrap_or_default();
        parcel.put("job", (&self.info, &self.folder, self.confinement, self.age(), outcome))?;
        self.console.pack(&mut parcel)?;
        self.tree.pack(&mut parcel)?;
        Ok(parcel)
    }

    pub(super) fn unpack(parcel: &mut Parcel) -> Result<Self> {
        // The tree comes first, so that it is marked as an agent's even if the rest fails.
        let tree = Supervised::unpack(parcel)?;
        let (JobInfo { id, command, output, .. }, folder, confinement, age, outcome) =
            parcel.take("job")?;
        let console = Arc::new(Console::unpack(parcel)?);
        let started = Instant::now().checked_sub(age).unwrap_or_else(Instant::now);
        let job =
            Self::new(id, NewJob { command, folder, confinement, output, console, tree, started });
        job.outcome.send_replace(outcome);
        Ok(job)
    }

    /// Ends a job whose tree is released, as far as this daemon is concerned.
    pub fn leave(&self, parcel: Parcel) {
        *self.left.lock() = Some(parcel);
        self.set_outcome("it was handed over".into());
    }

    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn outcome(&self) -> Option<String> {
        self.outcome.borrow().clone()
    }

    pub fn is_running(&self) -> bool {
        self.outcome.borrow().is_none()
    }

    pub fn has_failed(&self) -> bool {
        self.tree.exit().is_some_and(|exit| !exit.status.success())
    }

    pub fn set_outcome(&self, outcome: String) {
        self.outcome.send_replace(Some(outcome));
    }

    /// Waits until the job has an outcome.
    pub async fn ended(&self) {
        // The job holds the sender, so the wait can't fail.
        _ = self.outcome.subscribe().wait_for(Option::is_some).await;
    }

    /// Begins to end all of the job's processes.
    pub fn stop(&self) {
        self.tree.stop();
    }

    /// Types into the job. Without a terminal, Ctrl-C and Ctrl-D do what they would do on one.
    pub async fn type_in(&self, text: &str) -> io::Result<()> {
        if self.console.input == Input::Terminal {
            return self.console.type_in(text).await;
        }
        for piece in text.split_inclusive([CTRL_C, CTRL_D]) {
            let letters = piece.trim_end_matches([CTRL_C, CTRL_D]);
            if !letters.is_empty() {
                self.console.type_in(letters).await?;
            }
            if piece.ends_with(CTRL_C) {
                killpg(Pid::from_raw(self.tree.pid()), Signal::SIGINT)?;
            } else if piece.ends_with(CTRL_D) {
                self.console.end_input();
            }
        }
        Ok(())
    }

    /// Gives at most `bytes` of what is new, after a line that says where any earlier output is.
    pub fn take_news(&self, bytes: usize) -> String {
        let mut news = self.console.take_news();
        news.keep_end(bytes);
        let text = news.text.trim_end();
        if news.is_cut {
            format!("[Earlier output is in {}]\n{text}", self.info.output.display())
        } else {
            text.to_owned()
        }
    }
}
