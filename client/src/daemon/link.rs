//! A connection to the daemon that can outlive the daemon's crash.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use cxagent_protocol::client::{Connection, Error, Events};
use cxagent_protocol::{
    ClientInfo, DaemonInfo, Event, GetSession, Initialize, Request, Session, VERSION, Variables,
};
use serde_json::value::RawValue;

use super::Daemon;
use super::remote::{Host, Tunnel, TunnelError};
use crate::exit::Exit;
use crate::{output, render};

const OUR_VERSION: &str = env!("CARGO_PKG_VERSION");

/// Keeps a daemon that crashes on every connection from being restarted for ever.
const MAX_RESTARTS: u32 = 10;

/// A connection that lasted this long was no part of a series of crashes.
const STABLE: Duration = Duration::from_secs(60);

/// The seconds between the attempts to reach a host again.
const REDIAL_AFTER: [u64; 5] = [1, 2, 4, 8, 15];

pub struct DaemonClient {
    pub connection: Connection,
    pub info: DaemonInfo,
    /// The daemon's socket, or the name of its host.
    pub socket: PathBuf,
    daemon: Daemon,
    tunnel: Option<Tunnel>,
    opened: Instant,
    restarts: u32,
}

impl DaemonClient {
    pub(super) async fn open(daemon: &Daemon, socket: PathBuf) -> Result<Self, Error> {
        let connection = Connection::connect(&socket).await?;
        Self::greet(daemon, connection, socket).await
    }

    pub(super) async fn dial(
        daemon: &Daemon,
        host: &Host,
        may_start: bool,
    ) -> Result<Option<Self>> {
        let (connection, tunnel) = host.dial(may_start)?;
        match Self::greet(daemon, connection, host.name.clone().into()).await {
            Ok(link) => Ok(Some(Self { tunnel: Some(tunnel), ..link })),
            Err(Error::Disconnected) => match tunnel.collapse(host).await {
                TunnelError::NoDaemon(_) if !may_start => Ok(None),
                TunnelError::NoDaemon(error) | TunnelError::Other(error) => Err(error),
            },
            Err(Error::Malformed(cause)) => Err(Exit::NoDaemon.because(format!(
                "{} answered with something else than the protocol ({cause}); \
                 the start-up files of its shell must print nothing when ssh runs a command",
                host.name
            ))),
            Err(error) => Err(error.into()),
        }
    }

    async fn greet(
        daemon: &Daemon,
        connection: Connection,
        socket: PathBuf,
    ) -> Result<Self, Error> {
        let client = ClientInfo { name: "cxagent".into(), version: Some(OUR_VERSION.into()) };
        let hello = Initialize { protocol_version: VERSION, client: Some(client) };
        let info = connection.call(hello).await?.daemon;
        let daemon = daemon.clone();
        let opened = Instant::now();
        Ok(Self { connection, info, socket, daemon, tunnel: None, opened, restarts: 0 })
    }

    /// This client's environment, for the shell commands and `${VAR}`s of a turn. It stays on this machine.
    pub fn environment(&self) -> Option<Variables> {
        // JSON can't carry what isn't UTF-8, and a mangled value would be worse than none.
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        (!self.daemon.is_remote()).then(|| variables.collect())
    }

    pub async fn call<R: Request>(&self, request: R) -> Result<R::Reply, Error> {
        self.connection.call(request).await
    }

    pub async fn session(&self, name_or_id: &str) -> Result<Session, Error> {
        self.call(GetSession { session_id: name_or_id.into() }).await
    }

    /// Makes a call that is safe to repeat, and repeats it if the daemon crashes meanwhile.
    pub async fn call_with_retry<R: Request + Clone>(&mut self, request: R) -> Result<R::Reply> {
        loop {
            match self.call(request.clone()).await {
                Err(Error::Disconnected) => self.recover().await?,
                reply => return Ok(reply?),
            }
        }
    }

    /// Follows a session's log, restarting the daemon first if it has crashed.
    pub async fn events(&mut self, session_id: &str, after: u64) -> Result<Events> {
        loop {
            match self.connection.events(session_id, after).await {
                Err(Error::Disconnected) => self.recover().await?,
                events => return Ok(events?),
            }
        }
    }

    /// Visits the events after `after` and up to `last`, waiting for those that are yet to come.
    pub async fn replay(
        &mut self,
        session_id: &str,
        after: u64,
        last: u64,
        mut visit: impl AsyncFnMut(&Self, Event, &RawValue) -> Result<()>,
    ) -> Result<()> {
        let mut events = self.events(session_id, after).await?;
        while events.position() < last {
            match events.next_with_json().await {
                Ok((event, json)) => visit(self, event, &json).await?,
                Err(Error::Disconnected) => {
                    events = self.events(session_id, events.position()).await?
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Says how to restart a daemon that is of another build than this client.
    pub fn other_build(&self) -> Option<String> {
        let difference = match &self.info {
            info if info.version != OUR_VERSION => {
                format!("the daemon is version {}, and this client {OUR_VERSION}", info.version)
            }
            info if info.outdated => "the daemon's program was replaced since it started".into(),
            _ => return None,
        };
        Some(format!("{difference}; run `cxagent daemon restart --when-idle`"))
    }

    pub(super) fn hint_once_at_other_build(&self) {
        let Some(hint) = self.other_build() else { return };
        let last_hint = self.daemon.paths.state_dir.join("daemon.hint");
        let record = format!("{} {hint}\n", self.info.pid);
        if fs::read_to_string(&last_hint).ok().as_ref() != Some(&record) {
            output::notes(render::warning(&hint));
            // The worst that a failure does is that the hint is given again.
            let _ = fs::write(last_hint, record);
        }
    }

    /// A daemon that was stopped on purpose stays stopped.
    pub(super) async fn recover(&mut self) -> Result<()> {
        let restarts = if self.opened.elapsed() > STABLE { 0 } else { self.restarts };
        ensure!(restarts < MAX_RESTARTS, "the daemon keeps crashing; see `cxagent daemon logs`");
        let link = match self.daemon.host.clone() {
            Some(host) => self.redial(&host).await?,
            None => {
                ensure!(!self.daemon.was_stopped(self.info.pid).await?, "the daemon was stopped");
                output::notes(render::warning("the daemon is gone; starting it again"));
                self.daemon.connect().await?
            }
        };
        *self = Self { restarts: restarts + 1, ..link };
        Ok(())
    }

    async fn redial(&mut self, host: &Host) -> Result<Self> {
        if let Some(tunnel) = self.tunnel.take()
            && let TunnelError::NoDaemon(_) = tunnel.collapse(host).await
        {
            bail!("the daemon was stopped");
        }
        output::notes(render::warning(&format!("lost {}; connecting again", host.name)));
        let mut link = self.daemon.connect().await;
        for seconds in REDIAL_AFTER {
            if link.is_err() {
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                link = self.daemon.connect().await;
            }
        }
        link
    }
}
