//! `run_shell`.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use cxagent_core::tool::{
    Arguments, BuiltIn, CallContext, Kind, Prepared, PreparedCall, Spool, ToolFlags, ToolResult,
    Workspace, optional, required,
};
use cxagent_os::{Env, Exit, Launch, OutputPipe, Supervised};
use cxagent_permission::Access;
use nix::sys::signal::Signal;
use tokio::time::{sleep, timeout};

use super::advice;
use super::transcript::Transcript;
use crate::features::files::Target;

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

/// The shell gets the command in a variable, and Linux limits one to 128 KiB with its name.
const MAX_COMMAND_BYTES: usize = 127 * 1024;
/// The command is not among the shell's arguments, where its own `pgrep -f` or `pkill -f` would
/// find it. The space keeps `eval` from reading a leading `-` as an option.
const BOOTSTRAP: &str = r#"_p=$_CX_P _c=$_CX_C; unset _CX_P _CX_C; eval "$_p"; eval " $_c""#;
/// What ends this soon after the shell, as a process substitution does, makes no job.
const STRAGGLERS: Duration = Duration::from_millis(100);

/// Nobody is there to page, edit or type a password.
const UNATTENDED: [(&str, &str); 13] = [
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
    let command = arguments.text("command");
    if command.trim().is_empty() {
        return Err("`command` is empty. Give a command line, such as `ls -l`.".into());
    }
    if command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
        return Err("A command must be at most 127 KiB, with no NUL. Put it in a script.".into());
    }
    let seconds = arguments.count("timeout_seconds");
    Ok(Box::new(RunShell {
        command: command.into(),
        folder: Target::new(arguments.text("working_dir"), workspace)?,
        timeout: seconds.map_or(workspace.shell_timeout, |count| Duration::from_secs(count as u64)),
        background: arguments.flag("background"),
        outside_sandbox: arguments.flag("outside_sandbox"),
    }))
}

struct RunShell {
    command: String,
    folder: Target,
    timeout: Duration,
    background: bool,
    outside_sandbox: bool,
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
        let output = self.execute(workspace, &call).await;
        output.unwrap_or_else(|error| ToolResult::error(format!("{error:#}")))
    }
}

impl RunShell {
    async fn execute(&self, workspace: &Workspace, call: &CallContext) -> Result<ToolResult> {
        let (tree, pipe) = self.start(workspace, call).await?;
        let mut transcript = Transcript::new(pipe, Spool::new(workspace, &call.id));
        if self.background {
            let job = self.make_job(tree, transcript, workspace).await;
            return Ok(ToolResult::text(format!("Started {job}")));
        }

        let ending =
            transcript.stream_until(self.wait(&tree, call), &|text| call.host.stream(text)).await;
        let is_error = !ending.as_ref().is_ok_and(|exit| exit.status.success());
        let left_running = ending.as_ref().is_ok_and(|exit| exit.left_running);
        let mut footer = match ending {
            Err(interruption) => interruption,
            Ok(exit) if is_error => format!("[{}]", describe(exit.status)),
            Ok(_) if transcript.is_empty() => "[exit code 0, no output]".into(),
            Ok(_) => String::new(),
        };
        let spool = transcript.spool();
        if is_error && call.grant.sandbox.is_some() && !call.cancel.is_cancelled() {
            let can_ask = call.grant.can_ask_to_leave;
            let note = spool.lock().parts().iter().find_map(|it| advice::sandbox_note(it, can_ask));
            if let Some(note) = note {
                footer = format!("{footer}\n{note}");
            }
        }
        if left_running {
            let job = self.make_job(tree, transcript, workspace).await;
            footer = format!("{footer}\n[What it left running is now {job}]");
        }
        let excerpt = move || spool.lock().excerpt(footer.trim_start());
        Ok(ToolResult { is_error, ..ToolResult::text(tokio::task::spawn_blocking(excerpt).await?) })
    }

    async fn start(
        &self,
        workspace: &Workspace,
        call: &CallContext,
    ) -> Result<(Supervised, OutputPipe)> {
        self.folder.verify().map_err(|fault| anyhow!(fault))?;
        let set = |env: Env, (name, value): &(&str, &str)| env.with(name, value);
        // The gate takes `cd sub` to mean `./sub`.
        let env = UNATTENDED.iter().fold(workspace.env.clone(), set).with("CDPATH", "");
        let mut argv = shell(&env);
        argv.extend(["-c".into(), BOOTSTRAP.into()]);
        let env = env.with("_CX_P", &call.grant.prelude).with("_CX_C", &self.command);
        let mut sandbox = call.grant.sandbox.clone();
        if let Some(sandbox) = &mut sandbox {
            sandbox.hide_credentials(&workspace.env, &workspace.cwd);
        }
        // One pipe for both streams keeps their order.
        let (pipe, child_end) = OutputPipe::new()?;
        let launch = Launch {
            cwd: Some(self.folder.real.clone()),
            sandbox,
            acts_for_agent: true,
            stdout: child_end.try_clone()?.into(),
            stderr: child_end.into(),
            ..Launch::new(argv, env)
        };
        Ok((Supervised::spawn(launch).await?, pipe))
    }

    /// Waits for the shell. If it has to be ended instead, the error says why.
    async fn wait(&self, tree: &Supervised, call: &CallContext) -> Result<Exit, String> {
        let interruption = tokio::select! {
            exit = tree.exited() => {
                let lingers = timeout(STRAGGLERS, tree.ended()).await.is_err();
                return Ok(Exit { left_running: exit.left_running && lingers, ..exit });
            }
            () = call.cancel.cancelled() => "[Cancelled.]".into(),
            () = sleep(self.timeout) => format!(
                "[Timed out after {} s and was ended. If it needs longer, raise timeout_seconds \
                 or set background to true.]",
                self.timeout.as_secs()
            ),
        };
        tree.stop();
        tree.ended().await;
        Err(interruption)
    }

    /// Hands the tree to the session, and describes the job to the model.
    async fn make_job(
        &self,
        tree: Supervised,
        mut transcript: Transcript,
        workspace: &Workspace,
    ) -> String {
        let file = transcript.spool().lock().path().to_owned();
        let place = match transcript.save().await {
            Ok(()) => format!("Its output goes to {}", file.display()),
            Err(error) => format!("Its output cannot be saved: {error}"),
        };
        let ended = tree.ended();
        let is_leftover = !self.background;
        let ending = async move {
            let exit = transcript.record_until(ended).await;
            if is_leftover { "nothing of it is left".into() } else { describe(exit.status) }
        };
        let job = workspace.jobs.adopt(tree, self.command.clone(), file, ending);
        format!("job {}, which `kill {}` stops. {place}", job.id, job.pid)
    }
}

/// The start of the command line. A relative entry of `PATH` could name the project's own `bash`.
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
