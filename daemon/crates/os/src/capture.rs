//! Short runs whose output the daemon itself wants.

use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

use crate::env::Env;
use crate::pipe::OutputPipe;
use crate::sandbox::Sandbox;
use crate::supervised::{Launch, Supervised};

/// Runs a program to its exit. A status other than success is no error, but a timeout is.
///
/// A process that the program leaves behind, such as a password manager's agent, may live as long
/// as the daemon does. In a sandbox it is ended, as nothing would watch it.
pub async fn capture(argv: &[String], options: Capture) -> Result<Captured> {
    let (mut input, stdin) = pipe::pipe()?;
    let (stdout, stdout_end) = OutputPipe::new()?;
    let (stderr, stderr_end) = OutputPipe::new()?;
    let is_sandboxed = options.sandbox.is_some();
    let tree = Supervised::spawn(Launch {
        sandbox: options.sandbox,
        acts_for_agent: options.acts_for_agent,
        cwd: options.cwd,
        stdin: Some(stdin.into_blocking_fd()?),
        stdout: Some(stdout_end),
        stderr: Some(stderr_end),
        ..Launch::new(argv.to_vec(), options.env)
    })
    .await?;
    // A program is free not to read its input.
    tokio::spawn(async move { input.write_all(&options.stdin).await });

    let stdout = keep(stdout, &tree, options.limit);
    let stderr = keep(stderr, &tree, options.limit);
    let outputs = tokio::time::timeout(options.timeout, async { tokio::join!(stdout, stderr) });
    let outputs = options.cancel.run_until_cancelled(outputs).await;
    if is_sandboxed {
        tree.stop();
        tree.ended().await;
    }
    let Some(outputs) = outputs else { bail!("{} was cancelled", argv[0]) };
    let Ok(((stdout, dropped_out), (stderr, dropped_err))) = outputs else {
        return Err(TimedOut { program: argv[0].clone(), limit: options.timeout }.into());
    };
    let status = tree.exited().await.status;
    // Dropping `tree` here would end what the program left behind.
    tokio::spawn(async move { tree.ended().await });
    Ok(Captured { status, stdout, stderr, dropped: dropped_out + dropped_err })
}

#[derive(Debug, thiserror::Error)]
#[error("{program} did not finish within {limit:?}")]
pub struct TimedOut {
    program: String,
    pub limit: Duration,
}

pub struct Capture {
    pub cwd: Option<PathBuf>,
    pub env: Env,
    pub stdin: Vec<u8>,
    pub timeout: Duration,
    /// The most bytes kept of stdout, and of stderr.
    pub limit: usize,
    pub sandbox: Option<Sandbox>,
    pub acts_for_agent: bool,
    pub cancel: CancellationToken,
}

impl Capture {
    pub fn new(env: Env) -> Self {
        let timeout = Duration::from_secs(30);
        Self {
            cwd: None,
            env,
            stdin: Vec::new(),
            timeout,
            limit: 64 * 1024,
            sandbox: None,
            acts_for_agent: false,
            cancel: CancellationToken::new(),
        }
    }
}

pub struct Captured {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// How many bytes were over the limit.
    pub dropped: u64,
}

/// Reads the program's output, and gives its first `limit` bytes and the count of the others.
async fn keep(mut pipe: OutputPipe, tree: &Supervised, limit: usize) -> (Vec<u8>, u64) {
    let mut kept = Vec::new();
    let mut dropped = 0;
    pipe.read_until(tree.exited(), |bytes| {
        let (fitting, over) = bytes.split_at(bytes.len().min(limit - kept.len()));
        kept.extend_from_slice(fitting);
        dropped += over.len() as u64;
    })
    .await;
    (kept, dropped)
}
