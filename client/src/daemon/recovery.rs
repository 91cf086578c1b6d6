//! Replaces a connection that a crash of the daemon, or of the network, has ended.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use cxagent_protocol::client::{Error, Events};
use cxagent_protocol::{Event, Request};
use serde_json::value::RawValue;

use super::client::DaemonClient;
use super::remote::{Host, TunnelError};
use crate::{output, render};

/// Keeps a daemon that crashes on every connection from being restarted for ever.
const MAX_RESTARTS: u32 = 10;

/// A connection that lasted this long was no part of a series of crashes.
const STABLE_AFTER: Duration = Duration::from_secs(60);

/// The seconds between the attempts to reach a host again.
const RECONNECT_DELAYS_SECONDS: [u64; 5] = [1, 2, 4, 8, 15];

impl DaemonClient {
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

    /// Connects again, and restarts a crashed daemon. One that was stopped on purpose stays stopped.
    pub(super) async fn recover(&mut self) -> Result<()> {
        if self.connection.has_handed_over()
            && let Some(successor) = self.daemon.connect_if_running().await?
        {
            *self = successor;
            return Ok(());
        }
        let restarts = if self.opened.elapsed() > STABLE_AFTER { 0 } else { self.restarts };
        ensure!(restarts < MAX_RESTARTS, "the daemon keeps crashing; see `cxagent daemon logs`");
        let client = match self.daemon.host.clone() {
            Some(host) => self.reconnect_to_host(&host).await?,
            None => {
                ensure!(!self.daemon.was_stopped(self.info.pid).await?, "the daemon was stopped");
                if !self.daemon.is_locked() {
                    output::notes(render::warning("the daemon is gone; starting it again"));
                }
                self.daemon.connect().await?
            }
        };
        *self = Self { restarts: restarts + 1, ..client };
        Ok(())
    }

    async fn reconnect_to_host(&mut self, host: &Host) -> Result<Self> {
        if let Some(tunnel) = self.tunnel.take()
            && let TunnelError::NoDaemon(_) = tunnel.into_error(host).await
        {
            bail!("the daemon was stopped");
        }
        output::notes(render::warning(&format!("lost {}; connecting again", host.name)));
        let mut client = self.daemon.connect().await;
        for seconds in RECONNECT_DELAYS_SECONDS {
            if client.is_ok() {
                break;
            }
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            client = self.daemon.connect().await;
        }
        client
    }
}
