//! The tool `run_shell`.

use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use cxagent_core::tool::{
    Arguments, BuiltIn, CallContext, Gist, Kind, Prepared, PreparedCall, ToolError, ToolFlags,
    ToolResult, Workspace, optional, required,
};
use cxagent_os::{Exit, Input, Supervised};
use cxagent_permission::{Access, stopped_jobs};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::advice;
use super::follower::{Course, describe};
use super::job_report::{Look, glance_at, introduce, look_at, next_output, stay_with};
use super::launch::ShellCommand;
use super::stop::StopJobs;
use crate::features::files::Target;
use crate::features::network::Proxy;

pub const TOOL: BuiltIn = BuiltIn {
    name: "run_shell",
    description: include_str!("prompts/run_shell.md"),
    parameters: &[
        required("command"),
        optional("working_dir", Kind::Text),
        optional("timeout_seconds", Kind::Count),
        optional("background", Kind::Flag),
        optional("tty", Kind::Flag),
        optional("stdin", Kind::Flag),
        optional("outside_sandbox", Kind::Flag),
    ],
    flags: ToolFlags::NONE,
    prepare,
};

/// Runs the user's check as it would run the model's command. No model is offered this.
pub const CHECK: BuiltIn = BuiltIn { prepare: prepare_check, ..TOOL };

/// A check is often a whole test suite, so it gets this many times the time of a command.
const CHECK_TIMEOUT_FACTOR: u32 = 5;
/// The shell gets the command in a variable, and Linux limits one to 128 KiB with its name.
const MAX_COMMAND_BYTES: usize = 127 * 1024;
/// A process that ends this soon after the shell, as a process substitution does, becomes no job.
const EXIT_GRACE: Duration = Duration::from_millis(100);
/// A command in the background is watched this long for its first output.
const FIRST_OUTPUT: Duration = Duration::from_secs(1);
/// A program on a terminal nearly always shows something, but it may take a while to start.
const FIRST_SCREEN: Duration = Duration::from_secs(10);

fn prepare(arguments: &Arguments, workspace: &Workspace) -> Prepared {
    let run = Box::new(parse(arguments, workspace)?);
    match stopped_jobs(&run.command.line, &workspace.jobs.pids()) {
        Some(pids) => Ok(Box::new(StopJobs { pids, command: run })),
        None => Ok(run),
    }
}

fn prepare_check(arguments: &Arguments, workspace: &Workspace) -> Prepared {
    let mut check = parse(arguments, workspace)?;
    check.time_limit = Some(workspace.shell_timeout.saturating_mul(CHECK_TIMEOUT_FACTOR));
    check.command.is_check = true;
    Ok(Box::new(check))
}

fn parse(arguments: &Arguments, workspace: &Workspace) -> Result<RunShell, ToolError> {
    let command = arguments.text("command");
    if command.trim().is_empty() {
        return Err("`command` is empty. Give a command line, such as `ls -l`.".into());
    }
    if command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
        return Err("A command must be at most 127 KiB, with no NUL. Put it in a script.".into());
    }
    let input = match (arguments.flag("tty"), arguments.flag("stdin")) {
        (true, _) => Input::Terminal,
        (false, true) => Input::Pipe,
        (false, false) => Input::None,
    };
    let command = ShellCommand {
        line: command.into(),
        folder: Target::new(arguments.text("working_dir"), workspace)?,
        input,
        outside_sandbox: arguments.flag("outside_sandbox"),
        is_check: false,
    };
    let seconds = arguments.count("timeout_seconds");
    let time_limit = seconds.map(|seconds| Duration::from_secs(seconds as u64));
    Ok(RunShell { command, time_limit, background: arguments.flag("background") })
}

struct RunShell {
    command: ShellCommand,
    /// A limit that came with the call. It always ends the command.
    time_limit: Option<Duration>,
    background: bool,
}

/// How the wait for a command in the foreground ended.
enum Outcome {
    Exited(Exit),
    Cancelled,
    TimedOut(Duration),
    StillRunning(Duration),
}

#[async_trait]
impl PreparedCall for RunShell {
    fn summary(&self) -> String {
        let ShellCommand { line, folder, input, outside_sandbox, .. } = &self.command;
        let line = line.trim().replace('\n', " ⏎ ");
        let folder = folder.to_string();
        let place = if folder == "." { String::new() } else { format!(" in {folder}") };
        let terminal = if *input == Input::Terminal { " on a terminal" } else { "" };
        let background = if self.background { " in the background" } else { "" };
        let outside = if *outside_sandbox { " outside the sandbox" } else { "" };
        format!("Run {line}{place}{terminal}{background}{outside}")
    }

    fn access(&self) -> Access {
        Access::Command {
            line: self.command.line.clone(),
            dir: self.command.folder.real.clone(),
            outside_sandbox: self.command.outside_sandbox,
        }
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        let result = if self.background || self.command.input != Input::None {
            self.run_as_job(workspace, &call).await
        } else {
            self.run_in_foreground(workspace, &call).await
        };
        result.unwrap_or_else(|error| ToolResult::error(format!("{error:#}")))
    }
}

impl RunShell {
    async fn run_as_job(&self, workspace: &Workspace, call: &CallContext) -> Result<ToolResult> {
        let running = self.command.start(workspace, call).await?;
        let time_limit = if self.background { None } else { self.time_limit };
        let course = Course { time_limit, is_leftover: false };
        let (job, place) = running.into_job(&self.command, course, workspace, call).await;
        let started = format!("Started {}", introduce(&job, &place, workspace, call));
        let has_terminal = self.command.input == Input::Terminal;
        if !call.is_from_model && !has_terminal {
            return Ok(ToolResult::text(started));
        }
        let patience = if has_terminal { FIRST_SCREEN } else { FIRST_OUTPUT };
        stay_with(&job, call, next_output(&job, patience)).await;
        let is_error = !job.is_running() && job.has_failed();
        let look = if has_terminal { look_at } else { glance_at };
        let Look { text, gist, .. } = look(&job, workspace, call);
        Ok(ToolResult { is_error, gist, ..ToolResult::text(format!("{started}\n{text}")) })
    }

    async fn run_in_foreground(
        &self,
        workspace: &Workspace,
        call: &CallContext,
    ) -> Result<ToolResult> {
        let mut running = self.command.start(workspace, call).await?;
        let waiting = self.wait(&running.tree, running.proxy.as_ref(), workspace, call);
        let outcome = running.transcript.stream_until(waiting, &*call.host).await;
        let (is_error, exit_code) = match &outcome {
            Outcome::Exited(exit) => (!exit.status.success(), exit.status.code()),
            Outcome::Cancelled | Outcome::TimedOut(_) => (true, None),
            Outcome::StillRunning(_) => (false, None),
        };
        let mut notes = Vec::from_iter(self.describe_end(&outcome, running.transcript.is_empty()));
        let spool = running.transcript.spool();
        if !call.cancel.is_cancelled() {
            let explain = |part: &str| advice::sandbox_note(part, is_error, &call.grant);
            notes.extend(spool.lock().parts().iter().find_map(|part| explain(part)));
        }
        let what_goes_on = match outcome {
            Outcome::StillRunning(time) => {
                Some(format!("Still running after {} s. It is", time.as_secs()))
            }
            Outcome::Exited(exit) if exit.left_running => Some("What it left running is".into()),
            Outcome::Exited(_) | Outcome::Cancelled | Outcome::TimedOut(_) => None,
        };
        let mut gist = Gist::Text;
        if let Some(subject) = what_goes_on {
            // The note below names a new job each time.
            gist = Gist::Only([spool.lock().parts().concat(), notes.concat()].concat());
            let is_leftover = matches!(outcome, Outcome::Exited(_));
            let time_limit = if is_leftover { None } else { self.time_limit };
            let course = Course { time_limit, is_leftover };
            let (job, place) = running.into_job(&self.command, course, workspace, call).await;
            notes.push(format!("[{subject} now {}]", introduce(&job, &place, workspace, call)));
        } else {
            notes.extend(running.finish().await?.iter().map(|note| format!("[{note}]")));
        }
        let footer = notes.join("\n");
        let fits = spool.lock().fits(&footer);
        let excerpt = move || spool.lock().excerpt(&footer);
        let text = if fits { excerpt() } else { spawn_blocking(excerpt).await? };
        Ok(ToolResult { is_error, exit_code, gist, ..ToolResult::text(text) })
    }

    fn describe_end(&self, outcome: &Outcome, is_silent: bool) -> Option<String> {
        let is_check = self.command.is_check;
        match outcome {
            // A check's exit code has a field of its own.
            Outcome::Exited(exit) if is_check && exit.status.code().is_some() => None,
            Outcome::Exited(exit) if !exit.status.success() => {
                Some(format!("[{}]", describe(exit.status)))
            }
            Outcome::Exited(_) if is_silent => Some("[exit code 0, no output]".into()),
            Outcome::Exited(_) | Outcome::StillRunning(_) => None,
            Outcome::Cancelled => Some("[Cancelled.]".into()),
            Outcome::TimedOut(limit) => {
                let remedy = if is_check {
                    "A check gets five times shell.timeoutSeconds."
                } else {
                    "If it needs longer, raise timeout_seconds or set background to true."
                };
                Some(format!("[Timed out after {} s and was ended. {remedy}]", limit.as_secs()))
            }
        }
    }

    /// Waits for the shell. A cancel ends its whole process tree, and so do the timeout and a
    /// restart, unless the model can go on waiting for it as a job.
    async fn wait(
        &self,
        tree: &Supervised,
        proxy: Option<&Proxy>,
        workspace: &Workspace,
        call: &CallContext,
    ) -> Outcome {
        let started = Instant::now();
        let can_be_job = call.is_from_model && workspace.has_job_tool;
        let limit = self.time_limit.unwrap_or(workspace.shell_timeout);
        let time_is_up = async {
            match proxy {
                Some(proxy) => proxy.sleep(limit).await,
                None => sleep(limit).await,
            }
        };
        let outcome = tokio::select! {
            exit = tree.exited() => {
                let lingers = timeout(EXIT_GRACE, tree.ended()).await.is_err();
                return Outcome::Exited(Exit { left_running: exit.left_running && lingers, ..exit });
            }
            () = call.cancel.cancelled() => Outcome::Cancelled,
            () = call.host.overdue(), if can_be_job => return Outcome::StillRunning(started.elapsed()),
            () = time_is_up => {
                if can_be_job && self.time_limit.is_none() {
                    return Outcome::StillRunning(limit);
                }
                Outcome::TimedOut(limit)
            }
        };
        tree.stop();
        tree.ended().await;
        outcome
    }
}
