//! Starts a command's shell, and hands it to the session if it is to run on as a job.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cxagent_core::tool::{CallContext, Spool, Workspace};
use cxagent_os::{Confinement, Console, Env, Input, Job, Launch, NewJob, Supervised};
use tokio::task::JoinHandle;

use super::confinement::{add_proxy, confine, equip};
use super::follower::{Course, Follower};
use super::git_hooks;
use super::transcript::Transcript;
use crate::features::files::Target;
use crate::features::network::Proxy;

/// The command is not among the shell's arguments, where its own `pgrep -f` or `pkill -f` would
/// find it. The space keeps `eval` from reading a leading `-` as an option.
const BOOTSTRAP: &str = r#"_p=$_CX_P _c=$_CX_C; unset _CX_P _CX_C; eval "$_p"; eval " $_c""#;

/// This variable tells a script, such as a git hook, that it runs under an agent.
pub const UNDER_AGENT: &str = "CXAGENT";

/// These variables tell programs that nobody is there to page, edit or type a password.
pub const NON_INTERACTIVE_ENV: [(&str, &str); 13] = [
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

pub struct ShellCommand {
    pub line: String,
    pub folder: Target,
    pub input: Input,
    pub outside_sandbox: bool,
    /// Whether it is the user's check of an answer.
    pub is_check: bool,
}

pub struct Running {
    pub tree: Supervised,
    pub transcript: Transcript,
    pub proxy: Option<Proxy>,
    hooks_ended: Option<JoinHandle<()>>,
    started: Instant,
}

impl ShellCommand {
    pub async fn start(&self, workspace: &Workspace, call: &CallContext) -> Result<Running> {
        self.folder.verify()?;
        let mut env = self.environment(workspace);
        let mut sandbox = call.grant.sandbox.clone();
        if let Some(sandbox) = &mut sandbox {
            if call.grant.is_contained {
                env = equip(sandbox, env, &self.line, &self.folder.real, workspace)?;
            }
            env = confine(sandbox, env, workspace).await?;
        }
        let (env, proxy) = add_proxy(sandbox.as_ref(), env, workspace, call).await?;
        let (console, pipe, ends) =
            Console::open(self.input).context("cannot open the command's input and output")?;
        let mut launch = Launch {
            cwd: Some(self.folder.real.clone()),
            sandbox,
            acts_for_agent: true,
            stdout: Some(ends.output.try_clone()?),
            stderr: Some(ends.output.try_clone()?),
            ..Launch::new(Vec::new(), env)
        };
        let hooks = git_hooks::guard(&mut launch, &call.grant, ends.output, workspace).await?;
        if let Some(input) = ends.input {
            ensure!(launch.stdin.is_none(), "git's hooks need its input. Leave out tty and stdin");
            launch.stdin = Some(input);
        }
        launch.argv = shell(&launch.env);
        launch.argv.extend(["-c".into(), BOOTSTRAP.into()]);
        let prelude = format!("{}{}", hooks.prelude(), call.grant.prelude);
        launch.env = launch.env.with("_CX_P", &prelude).with("_CX_C", &self.line);
        let tree = Supervised::spawn(launch).await?;

        let mut spool = Spool::new(workspace, &call.id);
        spool.shows_only_end = self.is_check;
        let mut transcript = Transcript::new(pipe, console, spool, workspace.keys.clone());
        // A plugin may parse the output, so it gets every character.
        transcript.is_raw = !call.is_from_model && !self.is_check;
        let hooks_ended = hooks.end_after(&tree);
        Ok(Running { tree, transcript, proxy, hooks_ended, started: Instant::now() })
    }

    fn environment(&self, workspace: &Workspace) -> Env {
        // The gate takes `cd sub` to mean `./sub`.
        let mut env = workspace.env.clone().with("CDPATH", "").with(UNDER_AGENT, "1");
        for (name, value) in NON_INTERACTIVE_ENV {
            env = env.with(name, value);
        }
        if self.input == Input::Terminal {
            // The size of the user's terminal would outrank that of the command's own.
            env = env.without(&["LINES", "COLUMNS"].map(String::from)).with("TERM", "xterm");
        }
        env
    }

    fn confinement(&self, call: &CallContext) -> Confinement {
        match &call.grant.sandbox {
            _ if call.grant.is_contained => Confinement::Contained,
            Some(_) => Confinement::Sandboxed,
            None if self.outside_sandbox => Confinement::OutsideSandbox,
            None => Confinement::None,
        }
    }
}

impl Running {
    /// Tidies up after a command that is over, and gives sentences about its refused connections.
    pub async fn finish(self) -> Result<Vec<String>> {
        if let Some(hooks_ended) = self.hooks_ended {
            hooks_ended.await?;
        }
        Ok(match self.proxy {
            Some(proxy) => proxy.finish().await,
            None => Vec::new(),
        })
    }

    /// Hands the process tree to the session. It also gives a sentence on where the output goes.
    pub async fn into_job(
        self,
        command: &ShellCommand,
        course: Course,
        workspace: &Workspace,
        call: &CallContext,
    ) -> (Arc<Job>, String) {
        let Self { tree, transcript, proxy, started, .. } = self;
        let output = transcript.spool().lock().path().to_owned();
        let place = match transcript.save().await {
            Ok(()) => format!("Its output goes to {}", output.display()),
            Err(error) => format!("Its output cannot be saved: {error}"),
        };
        let new = NewJob {
            command: command.line.clone(),
            folder: command.folder.real.clone(),
            confinement: command.confinement(call),
            output,
            console: transcript.console.clone(),
            tree,
            started,
        };
        let job = workspace.jobs.adopt(&workspace.agent, new);
        call.host.leave_running(job.clone());
        let grant = Some(call.grant.clone());
        Follower { job: job.clone(), transcript, course, grant }.spawn(proxy, &workspace.jobs);
        (job, place)
    }
}

/// Gives the shell's program and first arguments. Relative entries of `PATH` are skipped, since
/// they could name the project's own `bash`.
pub fn shell(env: &Env) -> Vec<String> {
    let folders = env.get("PATH").unwrap_or_default().split(':').chain(["/bin"]);
    let mut candidates = folders.map(|folder| Path::new(folder).join("bash"));
    match candidates.find(|bash| bash.is_absolute() && bash.is_file()) {
        // Under ssh, bash would otherwise read `.bashrc` even for `-c`.
        Some(bash) => vec![bash.display().to_string(), "--norc".into()],
        None => vec!["/bin/sh".into()],
    }
}
