//! A server's process, and what it writes beside its messages.

use std::collections::VecDeque;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cxagent_os::{Exit, Launch, OutputPipe, Supervised};
use cxagent_protocol::Variables;
use parking_lot::Mutex;
use tokio::io::AsyncRead;
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::meter::Meter;
use super::unicode;

/// How long a server has to exit by itself once its stdin is closed.
const GRACE: Duration = Duration::from_millis(500);
const KEPT_BYTES: usize = 8192;

/// The command that starts a server.
#[derive(PartialEq)]
pub struct Program {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: Variables,
    /// If `cwd` stands in for the session's folder, this says why, for when the start fails.
    pub hint: Option<String>,
}

pub struct Process {
    pub pid: u32,
    /// Why the process ended, once it has.
    exit_reason: watch::Receiver<Option<String>>,
    outputs: Outputs,
    stdout: OwnedFd,
}

impl Process {
    /// Starts the process, and also gives its stdout and stdin. It runs until `closing` is
    /// cancelled.
    pub async fn start(
        program: &Program,
        stderr_tail: &StderrTail,
        meter: &Meter,
        closing: CancellationToken,
        tasks: &TaskTracker,
    ) -> Result<(Self, (impl AsyncRead + Send + Unpin + use<>, pipe::Sender))> {
        let (stdin, their_stdin) = pipe::pipe()?;
        let (their_stdout, stdout) = pipe::pipe()?;
        let (stderr, their_stderr) = OutputPipe::new()?;
        stderr_tail.0.lock().clear();
        let supervised = Supervised::spawn(Launch {
            cwd: Some(program.cwd.clone()),
            acts_for_agent: true,
            stdin: Some(their_stdin.into_blocking_fd()?),
            stdout: Some(their_stdout.into_blocking_fd()?),
            stderr: Some(their_stderr),
            ..Launch::new(program.argv.clone(), program.env.clone().into())
        })
        .await?;

        let pid = supervised.pid().cast_unsigned();
        let (report, exit_reason) = watch::channel(None);
        let mut outputs =
            Outputs { stderr_tail: stderr_tail.clone(), meter: meter.clone(), line_is_junk: None };
        tasks.spawn(outputs.clone().follow(supervised, stderr, closing, report));
        let process = Self {
            pid,
            exit_reason,
            outputs: outputs.clone(),
            stdout: stdout.as_fd().try_clone_to_owned()?,
        };
        let stdout = InspectReader::new(stdout, move |bytes| outputs.take_stdout(bytes));
        Ok((process, (unicode::repair_lines(stdout), stdin)))
    }

    /// Reads what a failed start left on stdout, which may be all that it had to say.
    pub fn read_remaining_stdout(mut self) {
        let mut rest = [0; KEPT_BYTES];
        if let Ok(length) = nix::unistd::read(&self.stdout, &mut rest) {
            self.outputs.take_stdout(&rest[..length]);
        }
    }

    /// Waits for the end of the process, and gives the reason.
    pub async fn ended(&self) -> String {
        let mut exit_reason = self.exit_reason.clone();
        if let Ok(reason) = exit_reason.wait_for(Option::is_some).await
            && let Some(reason) = &*reason
        {
            return reason.clone();
        }
        "it was stopped".into()
    }
}

/// The end of a server's stderr, along with any lines on stdout that were not messages.
#[derive(Clone, Default)]
pub struct StderrTail(Arc<Mutex<VecDeque<u8>>>);

impl StderrTail {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.0.lock().make_contiguous()).into_owned()
    }

    fn push(&self, bytes: &[u8]) {
        let mut kept = self.0.lock();
        kept.extend(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
    }
}

#[derive(Clone)]
struct Outputs {
    stderr_tail: StderrTail,
    meter: Meter,
    /// Whether the current line on stdout is no message. This is `None` between lines.
    line_is_junk: Option<bool>,
}

impl Outputs {
    fn take_stdout(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            if *self.line_is_junk.get_or_insert(!part.starts_with(b"{")) {
                self.stderr_tail.push(part);
            }
            let ends_line = part.ends_with(b"\n");
            if ends_line {
                self.line_is_junk = None;
            }
            self.meter.count(part.len(), ends_line.into());
        }
    }

    async fn follow(
        self,
        process: Supervised,
        mut stderr: OutputPipe,
        closing: CancellationToken,
        report: watch::Sender<Option<String>>,
    ) {
        let take_stderr = |bytes: &[u8]| {
            self.stderr_tail.push(bytes);
            self.meter.count(bytes.len(), 0);
        };
        let closed = async {
            closing.cancelled().await;
            _ = timeout(GRACE, process.exited()).await;
        };
        let exit_reason = async {
            tokio::select! {
                biased;
                () = closed => None,
                exit = process.exited() => Some(describe(exit)),
                reason = self.meter.flooded() => Some(reason),
            }
        };
        report.send_replace(stderr.read_until(exit_reason, take_stderr).await);
        drop(report);
        process.stop();
        // A process that is stuck on a full pipe could not end in good order.
        stderr.read_until(process.ended(), |_| {}).await;
    }
}

fn describe(Exit { status, .. }: Exit) -> String {
    match status.code() {
        Some(code) => format!("it exited with code {code}"),
        None => format!("it was killed by signal {}", status.signal().unwrap_or_default()),
    }
}
