//! Where a daemon's files are, and what they say about its process.

use std::fs::{File, TryLockError};
use std::io::{self, PipeReader, PipeWriter};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use cxagent_protocol::paths::Paths;
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use super::remote::Host;
use crate::exit::Exit;

/// How long a daemon may take to start, to answer, or to exit.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);

/// Nothing announces that a lock was released or a socket bound, so those are polled.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The daemon that a command is for, whether it runs or not.
#[derive(Clone)]
pub struct Daemon {
    /// The paths on this machine, even when there is a `host`.
    pub paths: Paths,
    pub host: Option<Host>,
    flags: Vec<PathBuf>,
    pub(super) ephemeral: Option<Arc<Ephemeral>>,
}

/// What ties a private daemon to this process.
pub(super) struct Ephemeral {
    /// The daemon stops when this pipe ends, which it does even if this process is killed.
    pub stdin: PipeReader,
    _writer: PipeWriter,
    _state: TempDir,
}

impl Daemon {
    pub fn locate(
        config_dir: Option<PathBuf>,
        state_dir: Option<PathBuf>,
        socket: Option<PathBuf>,
    ) -> Result<Self> {
        let paths = Paths::resolve_with_state(
            config_dir.as_deref(),
            state_dir.as_deref(),
            socket.as_deref(),
        )
        .map_err(|error| Exit::Usage.because(error))?;
        let mut flags = Vec::new();
        for (flag, given, path) in [
            ("--config-dir", config_dir, &paths.config_dir),
            ("--state-dir", state_dir, &paths.state_dir),
            ("--socket", socket, &paths.socket),
        ] {
            if given.is_some() {
                flags.extend([flag.into(), path.clone()]);
            }
        }
        Ok(Self { paths, host: None, flags, ephemeral: None })
    }

    /// A private daemon with this one's config and decisions, whose state ends with this process.
    pub fn ephemeral(&self) -> Result<Self> {
        if self.is_remote() {
            return Err(Exit::Usage.because("--ephemeral runs on this machine; leave --host out"));
        }
        let state = TempDir::with_prefix("cxagent-run-")
            .context("can't make a temporary folder; check TMPDIR")?;
        let paths =
            Paths::resolve_with_state(Some(&self.paths.config_dir), Some(state.path()), None)?;
        let mut flags = self.flags();
        flags.extend(["--ephemeral".into(), paths.state_dir.clone()]);
        let (stdin, writer) = io::pipe()?;
        let ephemeral = Ephemeral { stdin, _writer: writer, _state: state };
        Ok(Self { paths, host: None, flags, ephemeral: Some(Arc::new(ephemeral)) })
    }

    pub fn on(host: Host) -> Result<Self> {
        Ok(Self { host: Some(host), ..Self::locate(None, None, None)? })
    }

    /// Whether the daemon's paths and files are those of another machine.
    pub fn is_remote(&self) -> bool {
        self.host.is_some()
    }

    /// Whether a daemon that has hung up was stopped on purpose, rather than by a crash.
    pub async fn was_stopped(&self, pid: u32) -> Result<bool> {
        self.wait_for_exit(pid).await?;
        // Another client may be restarting it, in which case the record is gone but the lock held.
        Ok(self.paths.instance().is_none() && !self.is_locked())
    }

    /// Waits until this process has let go of the lock, after which another daemon can start.
    pub async fn wait_for_exit(&self, pid: u32) -> Result<()> {
        let is_replaced = || self.paths.instance().is_some_and(|instance| instance.pid != pid);
        self.with_timeout(async {
            while self.is_locked() && !is_replaced() {
                sleep(POLL_INTERVAL).await;
            }
            Ok(())
        })
        .await
    }

    /// The flags that give a daemon the same paths as this client has.
    pub fn flags(&self) -> Vec<PathBuf> {
        self.flags.clone()
    }

    /// The process of a daemon that runs, although its socket file is gone.
    pub(super) fn pid_without_socket(&self) -> Option<Pid> {
        let instance = self.paths.instance()?;
        let pid = i32::try_from(instance.pid).ok()?;
        if pid == 0 || instance.socket.exists() || !self.is_locked() {
            return None;
        }
        Some(Pid::from_raw(pid))
    }

    pub(super) fn is_locked(&self) -> bool {
        File::open(self.paths.lock_file())
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub(super) async fn with_timeout<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        if let Ok(result) = timeout(RESPONSE_TIMEOUT, work).await {
            return result;
        }
        let process = match self.paths.instance() {
            Some(instance) => format!(" (pid {})", instance.pid),
            None => String::new(),
        };
        Err(Exit::NoDaemon.because(format!(
            "the daemon{process} has not responded for {} s; see {}",
            RESPONSE_TIMEOUT.as_secs(),
            self.paths.log_file().display()
        )))
    }
}
