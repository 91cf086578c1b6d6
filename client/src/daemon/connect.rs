//! Connects to a daemon, and starts one when none runs.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use cxagent_protocol::client::Error;
use nix::sys::signal::{Signal, kill};
use tokio::time::{Instant, sleep};

use super::client::DaemonClient;
use super::launch::{Launch, StartReason};
use super::location::{Daemon, POLL_INTERVAL};
use crate::exit::Exit;

/// The status with which a daemon exits when another holds the lock.
const LOCK_IS_TAKEN: i32 = 3;

/// The holder of the lock may be stopping rather than starting, so a loser tries again.
const RELAUNCH_DELAY: Duration = Duration::from_millis(250);

impl Daemon {
    /// Connects to the daemon, starting it if need be.
    pub async fn connect(&self) -> Result<DaemonClient> {
        self.connect_or_start(StartReason::Implicit).await
    }

    /// Like [`Daemon::connect`], but a daemon that it starts gets this client's whole environment.
    pub async fn start(&self) -> Result<DaemonClient> {
        self.connect_or_start(StartReason::Explicit).await
    }

    /// Connects to the daemon if it runs.
    pub async fn connect_if_running(&self) -> Result<Option<DaemonClient>> {
        match &self.host {
            Some(host) => DaemonClient::open_remote(self, host, false).await,
            None => self.with_timeout(self.find()).await,
        }
    }

    /// Where the daemon listens, or will once it is started.
    pub async fn socket(&self) -> Result<PathBuf> {
        if self.pid_without_socket().is_some() {
            // Connecting makes the daemon listen again, which may be in another place.
            self.connect_if_running().await?;
        }
        Ok(if self.is_locked() { self.paths.live_socket() } else { self.paths.socket.clone() })
    }

    async fn connect_or_start(&self, reason: StartReason) -> Result<DaemonClient> {
        let client = match &self.host {
            Some(host) => {
                DaemonClient::open_remote(self, host, true).await?.context("no daemon answered")?
            }
            None => self.with_timeout(self.find_or_launch(reason)).await?,
        };
        client.warn_once_of_other_build();
        Ok(client)
    }

    /// Any number of clients may do this at once: the daemons that they start settle it by the lock.
    async fn find_or_launch(&self, reason: StartReason) -> Result<DaemonClient> {
        let mut launch: Option<Launch> = None;
        let mut next_launch = Instant::now();
        loop {
            if let Some(client) = self.find().await? {
                return Ok(client);
            }
            if launch.is_none() && Instant::now() >= next_launch {
                let launched = Launch::new(self, reason);
                launch = Some(launched.map_err(|error| Exit::NoDaemon.because(error))?);
            }
            if let Some(running) = &mut launch
                && let Some(status) = running.child.try_wait()?
            {
                if status.code() != Some(LOCK_IS_TAKEN) {
                    return Err(Exit::NoDaemon.because(running.explain(status)?));
                }
                launch = None;
                next_launch = Instant::now() + RELAUNCH_DELAY;
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn find(&self) -> Result<Option<DaemonClient>> {
        let mut has_signalled = false;
        loop {
            if let Some(client) = self.try_sockets().await? {
                return Ok(Some(client));
            }
            let Some(pid) = self.pid_without_socket() else { return Ok(None) };
            // A new daemon holds the lock for an instant before it clears a crashed one's record,
            // whose pid may be a stranger's by now. So the record has to last.
            sleep(POLL_INTERVAL * 10).await;
            if !has_signalled && self.pid_without_socket() == Some(pid) {
                kill(pid, Signal::SIGHUP)
                    .with_context(|| format!("can't ask process {pid} to listen again"))?;
                has_signalled = true;
            }
        }
    }

    /// Tries this client's socket, and that of a daemon which was started with other settings.
    async fn try_sockets(&self) -> Result<Option<DaemonClient>> {
        let mut sockets = vec![self.paths.socket.clone(), self.paths.live_socket()];
        sockets.dedup();
        for socket in sockets {
            match DaemonClient::open(self, socket).await {
                Ok(client) => return Ok(Some(client)),
                Err(error) if is_unanswered(&error) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(None)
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
