//! `cxagent backup`, `restore` and `doctor --repair`. They must work when no daemon can start, so
//! the daemon's program does the work in a process of its own.

use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use anyhow::{Context, Result, ensure};
use cxagent_protocol::client::Error;
use cxagent_protocol::{GetStatus, Shutdown};
use tokio::process::Command;

use crate::daemon::{self, Daemon};
use crate::exit::Exit;
use crate::output;

/// The status with which the daemon's program exits when a daemon is in its way.
const LOCK_IS_TAKEN: i32 = 3;
/// Another client may start the daemon again before the work has begun.
const ATTEMPTS: u32 = 5;

/// Copy all sessions into a new file, also while the daemon runs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent backup ~/sessions.db")]
pub struct Backup {
    /// The file to write
    file: PathBuf,
}

impl Backup {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        if let Some(host) = &daemon.host {
            return host.hand_over().await;
        }
        show(maintain(daemon, "backup", Some(&self.file)).await?)?;
        Ok(Exit::Success)
    }
}

/// Replace all sessions with those of a backup. The database that it replaces is kept
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cxagent restore ~/sessions.db")]
pub struct Restore {
    /// A file that `cxagent backup` wrote
    file: PathBuf,
}

impl Restore {
    pub async fn execute(self, daemon: &Daemon) -> Result<Exit> {
        if let Some(host) = &daemon.host {
            return host.hand_over().await;
        }
        // A file that is of no use must not cost a restart.
        report(maintain(daemon, "check", Some(&self.file)).await?)?;
        while_stopped(daemon, "restore", Some(&self.file)).await
    }
}

pub(super) async fn repair(daemon: &Daemon) -> Result<Exit> {
    match &daemon.host {
        Some(host) => host.hand_over().await,
        None => while_stopped(daemon, "repair", None).await,
    }
}

/// Stops the daemon for a task, and starts it again if it ran.
async fn while_stopped(daemon: &Daemon, task: &str, file: Option<&Path>) -> Result<Exit> {
    let mut was_running = false;
    let mut attempts = 0;
    let finished = loop {
        was_running |= stop(daemon).await?;
        let finished = maintain(daemon, task, file).await?;
        attempts += 1;
        if finished.status.code() != Some(LOCK_IS_TAKEN) || attempts == ATTEMPTS {
            break finished;
        }
    };
    let outcome = show(finished);
    let restarted = if was_running { daemon.connect().await.map(drop) } else { Ok(()) };
    outcome.and(restarted).map(|()| Exit::Success)
}

/// Gives whether the daemon ran. It interrupts no turn.
async fn stop(daemon: &Daemon) -> Result<bool> {
    let Some(client) = daemon.connect_if_running().await? else { return Ok(false) };
    ensure!(
        client.call(GetStatus::default()).await?.running_turns == 0,
        "the daemon has to stop for this, and a turn is running; \
         run `cxagent daemon stop --when-idle` first"
    );
    match client.call(Shutdown { when_idle: Some(false), while_connected: None }).await {
        // It may exit before its reply is read.
        Ok(_) | Err(Error::Disconnected) => {}
        Err(error) => return Err(error.into()),
    }
    daemon.wait_for_exit(client.info.pid).await?;
    Ok(true)
}

async fn maintain(daemon: &Daemon, task: &str, file: Option<&Path>) -> Result<Output> {
    let program = daemon::program()?;
    let mut command = Command::new(&program);
    command.arg("--maintain").args(daemon.flags()).arg(task).stdin(Stdio::null());
    if let Some(file) = file {
        command.arg(std::path::absolute(file).context("can't use that file name")?);
    }
    command.output().await.with_context(|| format!("can't run {}", program.display()))
}

fn show(finished: Output) -> Result<()> {
    for line in report(finished)?.lines() {
        output::note(line.to_owned());
    }
    Ok(())
}

fn report(finished: Output) -> Result<String> {
    let cause = String::from_utf8_lossy(&finished.stderr);
    ensure!(cause.is_empty() || finished.status.success(), "{}", cause.trim_end());
    ensure!(finished.status.success(), "cxagentd failed ({})", finished.status);
    Ok(String::from_utf8_lossy(&finished.stdout).trim_end().into())
}
