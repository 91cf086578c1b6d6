//! The methods `session/forward` and `session/unforward`.

use std::sync::Arc;
use std::time::Duration;

use cxagent_core::agent::AgentContext;
use cxagent_core::session::{Error, Result, SessionHandle};
use cxagent_os::sandbox::PrivateNetwork;
use cxagent_protocol::{Done, Forward, Forwarded, Unforward};
use tokio::time::timeout;

use super::forwards;
use crate::daemon::Daemon;

/// A connection to the loopback takes longer only if the server's queue is full.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn forward(daemon: Arc<Daemon>, request: Forward) -> Result<Forwarded> {
    let Forward { session_id, port, local_port } = request;
    if port == 0 || local_port == Some(0) {
        return Err(Error::invalid("a port is a number from 1 to 65535"));
    }
    let session = daemon.open_top_level(&session_id)?;
    let network = network_of(&daemon, &session, port).await?;
    let opened = daemon.forwards.open(session, network.clone(), port, local_port).await;
    let local_port = opened.map_err(|error| {
        Error::invalid(format!("can't open the local port: {error}; choose another, or none"))
    })?;
    let probe = timeout(PROBE_TIMEOUT, forwards::connect(&network, port)).await;
    let listening = !matches!(probe, Ok(Err(_)));
    Ok(Forwarded { local_port, url: format!("http://127.0.0.1:{local_port}"), listening })
}

pub async fn unforward(daemon: Arc<Daemon>, request: Unforward) -> Result<Done> {
    let Unforward { session_id, port } = request;
    let session = daemon.open_top_level(&session_id)?;
    if !daemon.forwards.close(session.id.clone(), port).await.map_err(Error::internal)? {
        return Err(Error::not_found(format!("the session's port {port} is not forwarded")));
    }
    Ok(Done::default())
}

/// A session may have a network because of one turn's settings, or of a mode that it has left.
async fn network_of(
    daemon: &Daemon,
    session: &Arc<SessionHandle>,
    port: u16,
) -> Result<Arc<PrivateNetwork>> {
    if session.state().is_closed {
        return Err(Error::invalid(
            "the session is closed, so it has no server; a prompt opens it again",
        ));
    }
    if let Some(network) = session.enclosure().current() {
        return Ok(network);
    }
    let policy = AgentContext::outside_turn(daemon.core.clone(), session.clone()).policy()?;
    if !policy.has_own_loopback() {
        return Err(Error::invalid(format!(
            "the session has no loopback of its own, so there is nothing to forward; its server \
             is at http://localhost:{port}"
        )));
    }
    session.enclosure().network().await.map_err(|error| Error::internal(format!("{error:#}")))
}
