//! The tool `job`, which lists jobs, waits for them, types into them and stops them.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cxagent_core::tool::{
    Arguments, BuiltIn, CallContext, Gist, Kind, Parameter, Prepared, PreparedCall, ToolError,
    ToolFlags, ToolResult, Workspace, cap, optional,
};
use cxagent_os::{CTRL_C, CTRL_D, Input, Job};
use cxagent_permission::Access;
use tokio::time::{sleep, timeout};

use super::job_report::{Look, look_at, next_output, stay_with};

pub const JOB: BuiltIn = BuiltIn {
    name: "job",
    description: include_str!("prompts/job.md"),
    parameters: &[
        Parameter {
            name: "action",
            kind: Kind::Choice(&["list", "wait", "write", "stop"]),
            is_required: true,
        },
        optional("id", Kind::Count),
        optional("input", Kind::Text),
        optional("seconds", Kind::Count),
    ],
    flags: ToolFlags { manages_jobs: true, ..ToolFlags::NONE },
    prepare,
};

const DEFAULT_WAIT: Duration = Duration::from_mins(10);
/// A program that takes input may never end by itself, so a wait for it is for its next output.
const DEFAULT_WAIT_FOR_OUTPUT: Duration = Duration::from_secs(30);
/// A program has this long to take input, and as long again to begin its reply.
const WRITE_PATIENCE: Duration = Duration::from_secs(3);
const MAX_INPUT_BYTES: usize = 64 * 1024;

fn prepare(arguments: &Arguments, workspace: &Workspace) -> Prepared {
    let action = arguments.text("action");
    if action == "list" {
        return Ok(Box::new(ListJobs));
    }
    let job = find(arguments.count("id"), workspace)?;
    let action = match action {
        "wait" => Action::Wait,
        "write" => Action::Write(keys(arguments.text("input"), &job)?),
        _ => Action::Stop,
    };
    let access = access(&action, &job, workspace);
    let limit = arguments.count("seconds").map(|seconds| Duration::from_secs(seconds as u64));
    Ok(Box::new(UseJob { job, action, access, limit }))
}

/// Without an id, this is the one job that runs, or else the newest.
fn find(id: Option<usize>, workspace: &Workspace) -> Result<Arc<Job>, ToolError> {
    let jobs = workspace.jobs.all();
    let running: Vec<_> = jobs.iter().filter(|job| job.is_running()).collect();
    let found = match (id, running.as_slice()) {
        (Some(id), _) => jobs.iter().find(|job| job.info.id as usize == id),
        (None, []) => jobs.last(),
        (None, [only]) => Some(*only),
        (None, _) => return Err(format!("Give the `id` of one job.\n{}", list(workspace)).into()),
    };
    found.cloned().ok_or_else(|| format!("There is no such job.\n{}", list(workspace)).into())
}

fn keys(input: &str, job: &Job) -> Result<String, ToolError> {
    // Models often spell a control key out.
    let keys = match input.trim_end() {
        "^C" | r"\x03" | r"\u0003" => CTRL_C.to_string(),
        "^D" | r"\x04" | r"\u0004" => CTRL_D.to_string(),
        _ => input.to_owned(),
    };
    if keys.is_empty() || job.console.lines_with(&keys).len() > MAX_INPUT_BYTES {
        return Err(r"Give `input`, of at most 64 KiB. End a line with \n.".into());
    }
    if job.console.input == Input::None && job.is_running() && !is_interrupt(&keys) {
        return Err("This job takes no input. Start it again with `tty` or `stdin`.".into());
    }
    Ok(keys)
}

fn is_interrupt(keys: &str) -> bool {
    keys.chars().all(|key| key == CTRL_C)
}

fn access(action: &Action, job: &Job, workspace: &Workspace) -> Access {
    let dir = job.folder.clone();
    match action {
        Action::Wait => Access::Free,
        _ if !job.is_running() => Access::Free,
        Action::Write(keys) if !is_interrupt(keys) => {
            let lines = job.console.lines_with(keys);
            Access::Input { lines, dir, confinement: job.confinement }
        }
        _ if workspace.jobs.is_owner(&workspace.agent, job.info.id) => Access::Free,
        // Ending another agent's job is a change, which the gate knows in this form.
        _ => Access::Command {
            line: format!("kill {}", job.info.pid),
            dir: workspace.cwd.clone(),
            outside_sandbox: false,
        },
    }
}

fn list(workspace: &Workspace) -> String {
    let mut lines = Vec::new();
    for job in workspace.jobs.all() {
        let state = job.outcome().map_or("is running".into(), |how| format!("ended: {how}"));
        let (label, output) = (job.info.label(), job.info.output.display());
        lines.push(format!("{label} {state}. Output: {output}"));
    }
    if lines.is_empty() { "No job is running.".into() } else { lines.join("\n") }
}

struct ListJobs;

#[async_trait]
impl PreparedCall for ListJobs {
    fn summary(&self) -> String {
        "List the jobs".into()
    }

    fn access(&self) -> Access {
        Access::Free
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        ToolResult::text(cap(list(workspace), workspace, &call.id))
    }
}

struct UseJob {
    job: Arc<Job>,
    action: Action,
    access: Access,
    limit: Option<Duration>,
}

enum Action {
    Wait,
    Write(String),
    Stop,
}

#[async_trait]
impl PreparedCall for UseJob {
    fn summary(&self) -> String {
        let job = self.job.info.label().replacen('J', "j", 1);
        match &self.action {
            Action::Wait => format!("Wait for {job}"),
            Action::Write(keys) => format!("Type {keys:?} into {job}"),
            Action::Stop => format!("Stop {job}"),
        }
    }

    fn access(&self) -> Access {
        self.access.clone()
    }

    fn only_waits(&self) -> bool {
        matches!(self.action, Action::Wait)
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let job = &*self.job;
        match &self.action {
            Action::Wait if self.limit.is_none() && job.console.input != Input::None => {
                stay_with(job, &call, next_output(job, DEFAULT_WAIT_FOR_OUTPUT)).await;
            }
            Action::Wait => stay_with(job, &call, sleep(self.limit.unwrap_or(DEFAULT_WAIT))).await,
            Action::Write(keys) => {
                if let Err(problem) = self.write(keys, &call).await {
                    let Look { text, gist, .. } = look_at(job, workspace, &call);
                    return ToolResult::error(format!("{problem}\n{text}")).with_gist(gist);
                }
            }
            Action::Stop => {
                job.stop();
                job.ended().await;
            }
        }
        let Look { text, gist, has_ended } = look_at(job, workspace, &call);
        ToolResult::text(text).with_gist(if has_ended { gist } else { Gist::Progress })
    }
}

impl UseJob {
    /// Types, and waits for the reply.
    async fn write(&self, keys: &str, call: &CallContext) -> Result<(), ToolError> {
        let job = &*self.job;
        if !job.is_running() {
            return Err("Nothing was typed.".into());
        }
        let typing = timeout(WRITE_PATIENCE, job.type_in(keys));
        match call.cancel.run_until_cancelled(typing).await {
            Some(Ok(Ok(()))) => {}
            Some(Ok(Err(error))) if error.kind() == ErrorKind::BrokenPipe => {
                return Err("The job's input is closed.".into());
            }
            Some(Ok(Err(error))) => return Err(format!("Typing failed: {error}.").into()),
            Some(Err(_)) => return Err("The job isn't reading, and got only a part.".into()),
            None => return Err("Cancelled.".into()),
        }
        match self.limit {
            Some(limit) => stay_with(job, call, sleep(limit)).await,
            None => stay_with(job, call, next_output(job, WRITE_PATIENCE)).await,
        }
        Ok(())
    }
}
