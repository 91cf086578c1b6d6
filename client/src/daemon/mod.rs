//! Finds the daemon of a config directory, and starts it when there is none.

mod launch;
mod lifeline;
mod link;
mod remote;
mod sessions;

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use cxagent_protocol::client::Error;
use cxagent_protocol::paths::Paths;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::time::{sleep, timeout};

use crate::exit::Exit;
use launch::Start;
pub use launch::program;
pub use lifeline::ReconnectingClient;
pub use link::DaemonClient;
pub use remote::Host;

/// How long a daemon may take to start, to answer, or to exit.
const PATIENCE: Duration = Duration::from_secs(30);

/// Nothing announces that a lock was released or a socket bound, so those are polled.
const POLL: Duration = Duration::from_millis(5);

/// The daemon that a command is for, whether it runs or not.
#[derive(Clone)]
pub struct Daemon {
    /// This machine's, also when there is a `host`.
    pub paths: Paths,
    pub host: Option<Host>,
    has_own_config_dir: bool,
    has_own_socket: bool,
}

impl Daemon {
    pub fn locate(config_dir: Option<PathBuf>, socket: Option<PathBuf>) -> Result<Self> {
        let paths = Paths::resolve(config_dir.as_deref(), socket.as_deref())
            .map_err(|error| Exit::Usage.because(error))?;
        Ok(Self {
            paths,
            host: None,
            has_own_config_dir: config_dir.is_some(),
            has_own_socket: socket.is_some(),
        })
    }

    pub fn on(host: Host) -> Result<Self> {
        Ok(Self { host: Some(host), ..Self::locate(None, None)? })
    }

    /// Whether the daemon's paths and files are those of another machine.
    pub fn is_remote(&self) -> bool {
        self.host.is_some()
    }

    /// Connects to the daemon, starting it if need be.
    pub async fn connect(&self) -> Result<DaemonClient> {
        self.connect_or_start(Start::InPassing).await
    }

    /// The same, but a daemon that it starts gets this client's whole environment.
    pub async fn start(&self) -> Result<DaemonClient> {
        self.connect_or_start(Start::OnPurpose).await
    }

    async fn connect_or_start(&self, start: Start) -> Result<DaemonClient> {
        let link = match &self.host {
            Some(host) => {
                DaemonClient::dial(self, host, true).await?.context("no daemon answered")?
            }
            None => self.patiently(launch::connect_or_start(self, start)).await?,
        };
        link.hint_once_at_other_build();
        Ok(link)
    }

    /// Connects to the daemon if it runs.
    pub async fn connect_if_running(&self) -> Result<Option<DaemonClient>> {
        match &self.host {
            Some(host) => DaemonClient::dial(self, host, false).await,
            None => self.patiently(self.find()).await,
        }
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
        self.patiently(async {
            while self.is_locked() && !is_replaced() {
                sleep(POLL).await;
            }
            Ok(())
        })
        .await
    }

    /// Where the daemon listens, or will once it is started.
    pub async fn socket(&self) -> Result<PathBuf> {
        if self.pid_without_socket().is_some() {
            // This has it listen again, which may be in another place.
            self.connect_if_running().await?;
        }
        Ok(if self.is_locked() { self.paths.live_socket() } else { self.paths.socket.clone() })
    }

    /// The flags that give a daemon the same places as this client has.
    pub fn flags(&self) -> Vec<PathBuf> {
        let mut flags = Vec::new();
        if self.has_own_config_dir {
            flags.extend(["--config-dir".into(), self.paths.config_dir.clone()]);
        }
        if self.has_own_socket {
            flags.extend(["--socket".into(), self.paths.socket.clone()]);
        }
        flags
    }

    async fn find(&self) -> Result<Option<DaemonClient>> {
        let mut has_signalled = false;
        loop {
            if let Some(link) = self.knock().await? {
                return Ok(Some(link));
            }
            let Some(pid) = self.pid_without_socket() else { return Ok(None) };
            // A new daemon holds the lock for an instant before it clears a crashed one's record,
            // whose pid may be a stranger's by now. So the record has to last.
            sleep(POLL * 10).await;
            if !has_signalled && self.pid_without_socket() == Some(pid) {
                kill(pid, Signal::SIGHUP)
                    .with_context(|| format!("can't ask process {pid} to listen again"))?;
                has_signalled = true;
            }
        }
    }

    /// Tries this client's socket, and that of a daemon which was started with other settings.
    async fn knock(&self) -> Result<Option<DaemonClient>> {
        let recorded = Some(self.paths.live_socket()).filter(|live| *live != self.paths.socket);
        for socket in std::iter::once(self.paths.socket.clone()).chain(recorded) {
            match DaemonClient::open(self, socket).await {
                Ok(link) => return Ok(Some(link)),
                Err(error) if is_unanswered(&error) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(None)
    }

    /// A daemon that runs, although its socket file is gone.
    fn pid_without_socket(&self) -> Option<Pid> {
        let instance = self.paths.instance()?;
        let pid = i32::try_from(instance.pid).ok().filter(|pid| *pid > 0)?;
        (!instance.socket.exists() && self.is_locked()).then(|| Pid::from_raw(pid))
    }

    fn is_locked(&self) -> bool {
        File::open(self.paths.lock_file())
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    async fn patiently<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        timeout(PATIENCE, work).await.unwrap_or_else(|_| {
            let process = self.paths.instance().map(|record| format!(" (pid {})", record.pid));
            Err(Exit::NoDaemon.because(format!(
                "the daemon{} has not responded for {} s; see {}",
                process.unwrap_or_default(),
                PATIENCE.as_secs(),
                self.paths.log_file().display()
            )))
        })
    }
}

/// Whether nobody listens, or the listener is on its way out or has a full backlog.
fn is_unanswered(error: &Error) -> bool {
    use ErrorKind::{ConnectionRefused, ConnectionReset, NotFound, WouldBlock};
    match error {
        Error::Connect { source, .. } => {
            matches!(source.kind(), NotFound | ConnectionRefused | ConnectionReset | WouldBlock)
        }
        other => matches!(other, Error::Disconnected),
    }
}
