//! The daemon of another machine, reached through `ssh HOST cxagent proxy`.

use std::ffi::{OsStr, OsString};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Result, anyhow};
use cxagent_protocol::client::Connection;
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigHandler, Signal, signal};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::exit::Exit;
use crate::output::{self, DIM, Line};

/// A dead network is noticed, and what the user's config sets up for logins stays out of the way.
const OPTIONS: [&str; 4] = [
    "-oConnectTimeout=20",
    "-oServerAliveInterval=15",
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
];

/// The shell that sshd starts reads no profile, so it lacks the folders that installers add there.
const PROGRAM: &str = r#"env PATH="$PATH":"$HOME"/.cargo/bin:"$HOME"/.local/bin cxagent"#;

const SSH_FAILED: i32 = 255;
const NO_SUCH_PROGRAM: i32 = 127;

/// How long ssh may take to exit once its connection is lost.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Host {
    pub name: String,
    /// The flags that choose one of that machine's daemons.
    pub flags: Vec<OsString>,
}

/// A running `ssh`. It ends when the connection through it is dropped.
pub(super) struct Tunnel {
    ssh: Child,
    last_stderr_line: JoinHandle<String>,
}

/// Why a tunnel is gone.
pub(super) enum TunnelError {
    /// The proxy found no daemon, or saw it being stopped.
    NoDaemon(anyhow::Error),
    Other(anyhow::Error),
}

impl Host {
    /// Parses the value of `--host`.
    pub fn parse_name(text: &str) -> Result<String, &'static str> {
        let name = text.trim();
        let is_plain =
            !name.is_empty() && !name.starts_with('-') && !name.contains(char::is_whitespace);
        if !is_plain {
            return Err("give [USER@]HOST; options belong in ~/.ssh/config");
        }
        Ok(name.into())
    }

    /// Runs this program's own command line on the host, for commands that need that machine itself.
    pub async fn hand_over(&self) -> Result<Exit> {
        let mut arguments = std::env::args_os().skip(1);
        let mut kept = Vec::new();
        while let Some(argument) = arguments.next() {
            if argument == "--host" {
                arguments.next();
            } else if !argument.as_encoded_bytes().starts_with(b"--host=") {
                kept.push(argument);
            }
        }
        // With a terminal there, output is laid out for one and its control characters are spelt out.
        let terminal = if output::is_terminal() { "-tt" } else { "-T" };
        let status = self.ssh(terminal, &kept).status().await.map_err(cannot_run)?;
        match status.code() {
            Some(SSH_FAILED | NO_SUCH_PROGRAM) | None => Err(self.explain(status, "")),
            Some(code) => std::process::exit(code),
        }
    }

    pub(super) fn open_tunnel(&self, may_start: bool) -> Result<(Connection, Tunnel)> {
        let mut arguments = [&["proxy".into()], &self.flags[..]].concat();
        if !may_start {
            arguments.push("--no-start".into());
        }
        let mut command = self.ssh("-T", &arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        ignore_signals_and_exit_with_parent(&mut command);
        let mut ssh = command.spawn().map_err(cannot_run)?;
        let requests = ssh.stdin.take().expect("stdin is piped");
        let replies = ssh.stdout.take().expect("stdout is piped");
        let stderr = ssh.stderr.take().expect("stderr is piped");
        let last_stderr_line = tokio::spawn(forward_stderr(stderr));
        Ok((Connection::over(replies, requests), Tunnel { ssh, last_stderr_line }))
    }

    fn ssh(&self, terminal: &str, arguments: &[OsString]) -> Command {
        let mut line = PROGRAM.to_owned();
        for argument in arguments {
            line.push(' ');
            line.push_str(&quote(argument));
        }
        let mut command = Command::new("ssh");
        command.arg(terminal).args(OPTIONS).arg("--").arg(&self.name).arg(line);
        command
    }

    fn explain(&self, status: ExitStatus, stderr: &str) -> anyhow::Error {
        let Self { name, .. } = self;
        let cause = if stderr.is_empty() { status.to_string() } else { stderr.into() };
        Exit::NoDaemon.because(match status.code() {
            Some(NO_SUCH_PROGRAM) => format!("{name} has no cxagent on its PATH; install it there"),
            Some(SSH_FAILED) | None => {
                format!("can't reach {name} ({cause}); check that `ssh {name}` works")
            }
            Some(_) => format!("`cxagent proxy` ended on {name} ({cause})"),
        })
    }
}

impl Tunnel {
    /// Finds out why the connection was lost.
    pub(super) async fn into_error(mut self, host: &Host) -> TunnelError {
        let Ok(Ok(status)) = timeout(EXIT_TIMEOUT, self.ssh.wait()).await else {
            // It fails only if ssh has exited after all.
            let _ = self.ssh.kill().await;
            return TunnelError::Other(anyhow!("the connection to {} was lost", host.name));
        };
        let error = match timeout(EXIT_TIMEOUT, self.last_stderr_line).await {
            Ok(Ok(stderr)) => host.explain(status, &stderr),
            _ => host.explain(status, ""),
        };
        match status.code() {
            Some(code) if code == Exit::NoDaemon as i32 => TunnelError::NoDaemon(error),
            _ => TunnelError::Other(error),
        }
    }
}

/// Shows what ssh says as it comes, since that may be a request to log in, and gives the last line.
async fn forward_stderr(stderr: ChildStderr) -> String {
    let mut lines = BufReader::new(stderr).split(b'\n');
    let mut last = String::new();
    while let Ok(Some(line)) = lines.next_segment().await {
        last = String::from_utf8_lossy(&line).trim().into();
        output::note(Line::new(DIM, &last));
    }
    last
}

/// Ctrl+C goes to the whole process group, and this program needs the connection to cancel its turn.
#[allow(unsafe_code)]
fn ignore_signals_and_exit_with_parent(command: &mut Command) {
    // SAFETY: between fork and exec this makes only async-signal-safe calls, and sets no handler.
    unsafe {
        command.pre_exec(|| {
            signal(Signal::SIGINT, SigHandler::SigIgn)?;
            signal(Signal::SIGTERM, SigHandler::SigIgn)?;
            Ok(set_pdeathsig(Signal::SIGHUP)?)
        });
    }
}

/// ssh takes no list of arguments, only a line for the other machine's shell.
fn quote(argument: &OsStr) -> String {
    shlex::try_quote(&argument.to_string_lossy()).expect("an argument has no NUL").into()
}

fn cannot_run(error: std::io::Error) -> anyhow::Error {
    Exit::NoDaemon.because(format!("can't run ssh: {error}; --host needs OpenSSH's client"))
}
