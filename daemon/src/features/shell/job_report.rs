//! How long a call stays with a job, and what it then tells the model.

use std::time::Duration;

use cxagent_core::tool::{CallContext, Gist, Workspace};
use cxagent_os::{Input, Job};
use tokio::time::timeout;

/// A program that has been silent for this long is taken to have said what it has to say.
const QUIET: Duration = Duration::from_millis(400);
/// A program that keeps printing is watched for this long.
const MAX_BURST: Duration = Duration::from_secs(3);
/// A result leaves this much room for the lines around a job's output, which name two files.
const FRAME_BYTES: usize = 600;
const GLANCE_BYTES: usize = 4000;

/// What a call has seen of a job.
pub struct Look {
    pub text: String,
    /// The new output and the outcome, without the job's id and age.
    pub gist: Gist,
    pub has_ended: bool,
}

/// Waits until `enough` is ready, the job ends, or the user cancels or steers the turn.
pub async fn stay_with(job: &Job, call: &CallContext, enough: impl Future<Output = ()>) {
    tokio::select! {
        () = enough => {}
        () = job.ended() => {}
        () = call.cancel.cancelled() => {}
        () = call.host.steered() => {}
    }
}

/// Waits up to `patience` for output, and then for a pause in it.
pub async fn next_output(job: &Job, patience: Duration) {
    let mut grown = job.console.watch();
    if timeout(patience, grown.changed()).await.is_ok() {
        let pause = async { while let Ok(Ok(())) = timeout(QUIET, grown.changed()).await {} };
        _ = timeout(MAX_BURST, pause).await;
    }
}

/// Gives what is new of a job, and then its state. An end that is told here is not told again.
pub fn look_at(job: &Job, workspace: &Workspace, call: &CallContext) -> Look {
    describe(job, workspace.output_cap, workspace, call)
}

/// Does the same with less of the output, as befits a command that was sent to the background.
pub fn glance_at(job: &Job, workspace: &Workspace, call: &CallContext) -> Look {
    describe(job, workspace.output_cap.min(GLANCE_BYTES), workspace, call)
}

fn describe(job: &Job, bytes: usize, workspace: &Workspace, call: &CallContext) -> Look {
    // The outcome comes first, so that an ended job has no output left.
    let outcome = job.outcome();
    let news = job.take_news(bytes.saturating_sub(FRAME_BYTES));
    let id = job.info.id;
    if outcome.is_some() && call.is_from_model {
        workspace.jobs.take_ended(&workspace.agent, |ended| ended.info.id == id);
    }
    let gist = Gist::Only(format!("{outcome:?} {news}"));
    let state = match &outcome {
        Some(outcome) => format!("Job {id} ended: {outcome}."),
        None => format!("Job {id} has run for {} s and goes on.", job.age().as_secs()),
    };
    let text = if news.is_empty() {
        format!("[{state} No new output.]")
    } else {
        format!("{news}\n[{state}]")
    };
    Look { text, gist, has_ended: outcome.is_some() }
}

/// Finishes a sentence that announces a new job. `place` says where its output goes.
pub fn introduce(job: &Job, place: &str, workspace: &Workspace, call: &CallContext) -> String {
    let (id, pid) = (job.info.id, job.info.pid);
    let mut text = if call.is_from_model && workspace.has_job_tool {
        let action = if job.console.input == Input::None { "wait for" } else { "write to" };
        format!("job {id}. Use the tool `job` to {action} it or stop it.")
    } else {
        format!("job {id}, which `kill {pid}` stops.")
    };
    if call.is_from_model && workspace.jobs_end_with_run {
        text += " It ends with this run, as soon as the user has the final answer.";
    }
    format!("{text} {place}")
}
