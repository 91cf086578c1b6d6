//! Short runs whose output the daemon itself wants.

use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;

use crate::env::Env;
use crate::pipe::OutputPipe;
use crate::supervised::{Launch, Supervised};

/// Runs a program to its exit. A status other than success is no error, but a timeout is.
///
/// A process that the program leaves behind, such as a password manager's agent, may live as long
/// as the daemon does.
pub async fn capture(argv: &[String], options: Capture) -> Result<Captured> {
    let (mut input, stdin) = pipe::pipe()?;
    let (stdout, stdout_end) = OutputPipe::new()?;
    let (stderr, stderr_end) = OutputPipe::new()?;
    let tree = Supervised::spawn(Launch {
        cwd: options.cwd,
        stdin: Some(stdin.into_blocking_fd()?),
        stdout: stdout_end.into(),
        stderr: stderr_end.into(),
        ..Launch::new(argv.to_vec(), options.env)
    })
    .await?;
    // A program is free not to read its input.
    tokio::spawn(async move { input.write_all(&options.stdin).await });

    let stdout = keep(stdout, &tree, options.limit);
    let stderr = keep(stderr, &tree, options.limit);
    let outputs = tokio::time::timeout(options.timeout, async { tokio::join!(stdout, stderr) });
    let Ok(((stdout, dropped_out), (stderr, dropped_err))) = outputs.await else {
        bail!("{} did not finish within {:?}", argv[0], options.timeout);
    };
    let status = tree.exited().await.status;
    // Dropping `tree` here would end what the program left behind.
    tokio::spawn(async move { tree.ended().await });
    Ok(Captured { status, stdout, stderr, dropped: dropped_out + dropped_err })
}

pub struct Capture {
    pub cwd: Option<PathBuf>,
    pub env: Env,
    pub stdin: Vec<u8>,
    pub timeout: Duration,
    /// The most bytes kept of stdout, and of stderr.
    pub limit: usize,
}

impl Capture {
    pub fn new(env: Env) -> Self {
        let timeout = Duration::from_secs(30);
        Self { cwd: None, env, stdin: Vec::new(), timeout, limit: 64 * 1024 }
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
