//! The tool `run_shell`.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use cxagent_core::tool::{
    Arguments, BuiltIn, CallContext, Kind, Prepared, PreparedCall, Spool, ToolError, ToolFlags,
    ToolResult, Workspace, optional, required,
};
use cxagent_os::{Env, Exit, Launch, OutputPipe, Supervised};
use cxagent_permission::{Access, stopped_jobs};
use futures_util::FutureExt;
use nix::sys::signal::Signal;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::advice;
use super::confinement::{add_proxy, confine, equip};
use super::git_hooks::{self, Hooks};
use super::stop::StopJobs;
use super::transcript::Transcript;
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
/// The command is not among the shell's arguments, where its own `pgrep -f` or `pkill -f` would
/// find it. The space keeps `eval` from reading a leading `-` as an option.
const BOOTSTRAP: &str = r#"_p=$_CX_P _c=$_CX_C; unset _CX_P _CX_C; eval "$_p"; eval " $_c""#;
/// A process that ends this soon after the shell, as a process substitution does, becomes no job.
const EXIT_GRACE: Duration = Duration::from_millis(100);

/// These variables tell programs that nobody is there to page, edit or type a password.
const NON_INTERACTIVE_ENV: [(&str, &str); 13] = [
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    // Git then takes the message that it proposed, as `rebase --continue` needs.
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
];

fn prepare(arguments: &Arguments, workspace: &Workspace) -> Prepared {
    let run = Box::new(parse(arguments, workspace)?);
    match stopped_jobs(&run.command, &workspace.jobs.pids()) {
        Some(pids) => Ok(Box::new(StopJobs { pids, command: run })),
        None => Ok(run),
    }
}

fn prepare_check(arguments: &Arguments, workspace: &Workspace) -> Prepared {
    let timeout = workspace.shell_timeout.saturating_mul(CHECK_TIMEOUT_FACTOR);
    Ok(Box::new(RunShell { timeout, is_check: true, ..parse(arguments, workspace)? }))
}

fn parse(arguments: &Arguments, workspace: &Workspace) -> Result<RunShell, ToolError> {
    let command = arguments.text("command");
    if command.trim().is_empty() {
        return Err("`command` is empty. Give a command line, such as `ls -l`.".into());
    }
    if command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
        return Err("A command must be at most 127 KiB, with no NUL. Put it in a script.".into());
    }
    let timeout = match arguments.count("timeout_seconds") {
        Some(seconds) => Duration::from_secs(seconds as u64),
        None => workspace.shell_timeout,
    };
    Ok(RunShell {
        command: command.into(),
        folder: Target::new(arguments.text("working_dir"), workspace)?,
        timeout,
        background: arguments.flag("background"),
        outside_sandbox: arguments.flag("outside_sandbox"),
        is_check: false,
    })
}

struct RunShell {
    command: String,
    folder: Target,
    timeout: Duration,
    background: bool,
    outside_sandbox: bool,
    is_check: bool,
}

/// How the wait for a command in the foreground ended.
enum Outcome {
    Exited(Exit),
    Cancelled,
    TimedOut,
}

#[async_trait]
impl PreparedCall for RunShell {
    fn summary(&self) -> String {
        let folder = self.folder.to_string();
        let place = if folder == "." { String::new() } else { format!(" in {folder}") };
        let background = if self.background { " in the background" } else { "" };
        let outside = if self.outside_sandbox { " outside the sandbox" } else { "" };
        format!("Run {}{place}{background}{outside}", self.command.trim().replace('\n', " ⏎ "))
    }

    fn access(&self) -> Access {
        Access::Command {
            line: self.command.clone(),
            dir: self.folder.real.clone(),
            outside_sandbox: self.outside_sandbox,
        }
    }

    async fn run(self: Box<Self>, workspace: &Workspace, call: CallContext) -> ToolResult {
        match self.execute(workspace, &call).await {
            Ok(result) => result,
            Err(error) => ToolResult::error(format!("{error:#}")),
        }
    }
}

impl RunShell {
    async fn execute(&self, workspace: &Workspace, call: &CallContext) -> Result<ToolResult> {
        let (tree, pipe, proxy, hooks) = self.start(workspace, call).await?;
        let hooks_ended = hooks.end_after(&tree);
        let mut spool = Spool::new(workspace, &call.id);
        spool.shows_only_end = self.is_check;
        let mut transcript = Transcript::new(pipe, spool, workspace.keys.clone());
        if self.background {
            let job = self.make_job(tree, transcript, proxy, workspace, call).await;
            return Ok(ToolResult::text(format!("Started {job}")));
        }

        let outcome =
            transcript.stream_until(self.wait(&tree, proxy.as_ref(), call), &*call.host).await;
        let (is_error, left_running) = match &outcome {
            Outcome::Exited(exit) => (!exit.status.success(), exit.left_running),
            Outcome::Cancelled | Outcome::TimedOut => (true, false),
        };
        let exit_code = match &outcome {
            Outcome::Exited(exit) => exit.status.code(),
            Outcome::Cancelled | Outcome::TimedOut => None,
        };
        if !left_running && let Some(hooks_ended) = hooks_ended {
            hooks_ended.await?;
        }
        let mut footer = match outcome {
            // A check's exit code has a field of its own.
            Outcome::Exited(_) if self.is_check && exit_code.is_some() => String::new(),
            Outcome::TimedOut if self.is_check => format!(
                "[Timed out after {} s and was ended. A check gets five times shell.timeoutSeconds.]",
                self.timeout.as_secs()
            ),
            Outcome::Cancelled => "[Cancelled.]".into(),
            Outcome::TimedOut => format!(
                "[Timed out after {} s and was ended. If it needs longer, raise timeout_seconds \
                 or set background to true.]",
                self.timeout.as_secs()
            ),
            Outcome::Exited(exit) if is_error => format!("[{}]", describe(exit.status)),
            Outcome::Exited(_) if transcript.is_empty() => "[exit code 0, no output]".into(),
            Outcome::Exited(_) => String::new(),
        };
        let spool = transcript.spool();
        if !call.cancel.is_cancelled() {
            let explain = |part: &str| advice::sandbox_note(part, is_error, &call.grant);
            let note = spool.lock().parts().iter().find_map(|part| explain(part));
            if let Some(note) = note {
                footer = format!("{footer}\n{note}");
            }
        }
        if left_running {
            let job = self.make_job(tree, transcript, proxy, workspace, call).await;
            footer = format!("{footer}\n[What it left running is now {job}]");
        } else if let Some(proxy) = proxy {
            for note in proxy.finish().await {
                footer = format!("{footer}\n[{note}]");
            }
        }
        let text = spawn_blocking(move || spool.lock().excerpt(footer.trim_start())).await?;
        Ok(ToolResult { is_error, exit_code, ..ToolResult::text(text) })
    }

    async fn start(
        &self,
        workspace: &Workspace,
        call: &CallContext,
    ) -> Result<(Supervised, OutputPipe, Option<Proxy>, Hooks)> {
        self.folder.verify()?;
        // The gate takes `cd sub` to mean `./sub`.
        let mut env = workspace.env.clone().with("CDPATH", "");
        for (name, value) in NON_INTERACTIVE_ENV {
            env = env.with(name, value);
        }
        let mut sandbox = call.grant.sandbox.clone();
        if let Some(sandbox) = &mut sandbox {
            if call.grant.is_contained {
                env = equip(sandbox, env, &self.command, &self.folder.real, workspace)?;
            }
            env = confine(sandbox, env, workspace).await?;
        }
        let (env, proxy) = add_proxy(sandbox.as_ref(), env, workspace, call).await?;
        // One pipe for both streams keeps their order.
        let (pipe, child_end) = OutputPipe::new()?;
        let mut launch = Launch {
            cwd: Some(self.folder.real.clone()),
            sandbox,
            acts_for_agent: true,
            stdout: child_end.try_clone()?.into(),
            stderr: child_end.try_clone()?.into(),
            ..Launch::new(Vec::new(), env)
        };
        let hooks = git_hooks::guard(&mut launch, &call.grant, child_end, workspace).await?;
        launch.argv = shell(&launch.env);
        launch.argv.extend(["-c".into(), BOOTSTRAP.into()]);
        let prelude = format!("{}{}", hooks.prelude(), call.grant.prelude);
        launch.env = launch.env.with("_CX_P", &prelude).with("_CX_C", &self.command);
        Ok((Supervised::spawn(launch).await?, pipe, proxy, hooks))
    }

    /// Waits for the shell. A cancel or the timeout ends its whole process tree.
    async fn wait(&self, tree: &Supervised, proxy: Option<&Proxy>, call: &CallContext) -> Outcome {
        let time_is_up = async {
            match proxy {
                Some(proxy) => proxy.sleep(self.timeout).await,
                None => sleep(self.timeout).await,
            }
        };
        let outcome = tokio::select! {
            exit = tree.exited() => {
                let lingers = timeout(EXIT_GRACE, tree.ended()).await.is_err();
                return Outcome::Exited(Exit { left_running: exit.left_running && lingers, ..exit });
            }
            () = call.cancel.cancelled() => Outcome::Cancelled,
            () = time_is_up => Outcome::TimedOut,
        };
        tree.stop();
        tree.ended().await;
        outcome
    }

    /// Hands the process tree to the session, and describes the job to the model.
    async fn make_job(
        &self,
        tree: Supervised,
        mut transcript: Transcript,
        proxy: Option<Proxy>,
        workspace: &Workspace,
        call: &CallContext,
    ) -> String {
        call.host.leave_running(tree.ended().map(drop).boxed());
        let file = transcript.spool().lock().path().to_owned();
        let place = match transcript.save().await {
            Ok(()) => format!("Its output goes to {}", file.display()),
            Err(error) => format!("Its output cannot be saved: {error}"),
        };
        let ended = tree.ended();
        let proxy_needed_until = tree.ended();
        let is_leftover = !self.background;
        let description_of_end = async move {
            let exit = transcript.record_until(ended).await;
            if is_leftover { "nothing of it is left".into() } else { describe(exit.status) }
        };
        let job = workspace.jobs.adopt(tree, self.command.clone(), file, description_of_end);
        if let Some(proxy) = proxy {
            proxy.serve_job(job.label(), workspace.jobs.clone(), proxy_needed_until);
        }
        format!("job {}, which `kill {}` stops. {place}", job.id, job.pid)
    }
}

/// Gives the shell's program and first arguments. Relative entries of `PATH` are skipped, since
/// they could name the project's own `bash`.
fn shell(env: &Env) -> Vec<String> {
    let folders = env.get("PATH").unwrap_or_default().split(':').chain(["/bin"]);
    let mut candidates = folders.map(|folder| Path::new(folder).join("bash"));
    match candidates.find(|bash| bash.is_absolute() && bash.is_file()) {
        // Under ssh, bash would otherwise read `.bashrc` even for `-c`.
        Some(bash) => vec![bash.display().to_string(), "--norc".into()],
        None => vec!["/bin/sh".into()],
    }
}

fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal().map(Signal::try_from)) {
        (Some(code), _) => format!("exit code {code}"),
        (_, Some(Ok(signal))) => format!("killed by {signal}"),
        _ => status.to_string(),
    }
}
