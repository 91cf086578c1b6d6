//! Decides where a connection may go, and makes it.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use cxagent_core::tool::{ConnectionGate, ToolError};
use cxagent_os::Env;
use cxagent_os::sandbox::PrivateNetwork;
use cxagent_permission::{Endpoint, Host, Reach};
use cxagent_provider::Network;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::loopback;
use super::upstream::Upstream;

/// A wait for a person doesn't count toward this.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The next address of a name is tried after this long, since a broken IPv6 route often just hangs.
const NEXT_ADDRESS_DELAY: Duration = Duration::from_millis(250);

/// Why there is no connection.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("The sandbox refused a connection to {0}. {1}")]
    Refused(Endpoint, ToolError),
    #[error("The connection to {0} failed: {1:#}.")]
    Failed(Endpoint, anyhow::Error),
}

/// A connection to a server, or to the session's own proxy.
pub struct Route {
    pub stream: TcpStream,
    pub upstream: Option<Upstream>,
}

/// Makes the connections of one command or web call.
pub struct Dialer {
    pub gate: Arc<dyn ConnectionGate>,
    inside: Arc<PrivateNetwork>,
    outside: Network,
    /// This ends every wait. It also has the gate withdraw an open ask.
    ended: CancellationToken,
}

impl Dialer {
    /// `env` is the session's, with its own proxy variables.
    pub fn new(
        inside: Arc<PrivateNetwork>,
        gate: Arc<dyn ConnectionGate>,
        env: &Env,
        ended: CancellationToken,
    ) -> Self {
        Self { gate, inside, outside: Network::of(env), ended }
    }

    pub async fn dial(&self, endpoint: &Endpoint, is_tunnel: bool) -> Result<Route, DialError> {
        if let Some(addresses) = endpoint.host.loopback() {
            let stream = self.dial_loopback(endpoint, &addresses).await?;
            return Ok(Route { stream, upstream: None });
        }
        let refused = |reason| DialError::Refused(endpoint.clone(), reason);
        let failed = |error| DialError::Failed(endpoint.clone(), error);
        // The gate comes before the lookup, since a name can carry data to its name server.
        self.gate.admit(endpoint, &format!("Connect to {endpoint}")).await.map_err(refused)?;
        let upstream = Upstream::towards(endpoint, is_tunnel, &self.outside).map_err(failed)?;
        let addresses = match &endpoint.host {
            Host::Address(address) => vec![*address],
            Host::Name(name) => {
                let addresses = match self.in_time(resolve(name)).await {
                    Ok(addresses) => addresses,
                    // A proxy may know a name that this machine doesn't.
                    Err(_) if upstream.is_some() => Vec::new(),
                    Err(error) => return Err(failed(error)),
                };
                self.check_resolved(endpoint, &addresses).await.map_err(refused)?;
                addresses
            }
        };
        let stream = match &upstream {
            Some(upstream) => self.in_time(upstream.connect()).await,
            None => self.in_time(connect_to_any(&addresses, endpoint.port)).await,
        };
        Ok(Route { stream: stream.map_err(failed)?, upstream })
    }

    /// The session's own server comes first. The machine's is reached only if the user has listed it.
    pub async fn dial_loopback(
        &self,
        endpoint: &Endpoint,
        addresses: &[IpAddr],
    ) -> Result<TcpStream, DialError> {
        let refused = |reason| DialError::Refused(endpoint.clone(), reason);
        let failed = |error| DialError::Failed(endpoint.clone(), error);
        let port = endpoint.port;
        let error = match self.in_time(loopback::connect(&self.inside, addresses, port)).await {
            Ok(stream) => return Ok(stream),
            Err(error) => error,
        };
        if !self.gate.domains().map_err(refused)?.iter().any(|domain| domain.matches(endpoint)) {
            return Err(failed(anyhow!(
                "{error:#}. This session has a loopback of its own. For a server on the user's \
                 machine, they must pass --domain localhost:{port}"
            )));
        }
        self.gate.admit(endpoint, &format!("Connect to {endpoint}")).await.map_err(refused)?;
        self.in_time(connect_to_any(addresses, port)).await.map_err(failed)
    }

    /// An address off the public internet needs an approval of its own.
    async fn check_resolved(&self, name: &Endpoint, addresses: &[IpAddr]) -> Result<(), ToolError> {
        let domains = self.gate.domains()?;
        for address in addresses {
            let is_meant = domains.iter().any(|domain| domain.vouches_for(name, *address));
            if is_meant || Reach::of(*address) == Reach::Public {
                continue;
            }
            let resolved = Endpoint { host: (*address).into(), port: name.port };
            let summary = format!("Connect to {name} at {address}");
            let admitted = self.gate.admit(&resolved, &summary).await;
            admitted.map_err(|reason| format!("It resolves to {address}. {reason}"))?;
        }
        Ok(())
    }

    async fn in_time<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        match self.ended.run_until_cancelled(timeout(CONNECT_TIMEOUT, work)).await {
            Some(Ok(result)) => result,
            Some(Err(_)) => Err(anyhow!("there was no answer within {CONNECT_TIMEOUT:?}")),
            None => Err(anyhow!("there was no answer before the command ended")),
        }
    }
}

async fn resolve(name: &str) -> anyhow::Result<Vec<IpAddr>> {
    let found = lookup_host((name, 0)).await.context("the host can't be found")?;
    Ok(found.map(|address| address.ip()).collect())
}

/// Connects to the very addresses that were judged. The name is not looked up again.
async fn connect_to_any(addresses: &[IpAddr], port: u16) -> anyhow::Result<TcpStream> {
    let mut attempts = FuturesUnordered::new();
    let mut untried = addresses.iter();
    let mut last_error = anyhow!("the host has no address");
    loop {
        if let Some(address) = untried.next() {
            attempts.push(TcpStream::connect(SocketAddr::new(*address, port)));
        }
        tokio::select! {
            attempt = attempts.next() => match attempt {
                Some(Ok(stream)) => {
                    stream.set_nodelay(true)?;
                    return Ok(stream);
                }
                Some(Err(error)) => last_error = error.into(),
                None => return Err(last_error),
            },
            () = sleep(NEXT_ADDRESS_DELAY), if untried.len() > 0 => {}
        }
    }
}
