//! Connections into a session's private loopback, and the listeners that lead there.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use cxagent_core::session::new_short_id;
use cxagent_os::sandbox::PrivateNetwork;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

/// One listener serves no more connections at once. Further ones wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 256;
/// Accepting fails while the daemon is out of descriptors, which passes.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Connects to the first of these addresses of the private loopback at which something listens.
pub async fn connect(
    network: &PrivateNetwork,
    addresses: &[IpAddr],
    port: u16,
) -> Result<TcpStream> {
    let mut first_error = None;
    for address in addresses {
        let attempt = async {
            let socket = network.socket(*address).await?;
            anyhow::Ok(socket.connect(SocketAddr::new(*address, port)).await?)
        };
        match attempt.await {
            Ok(stream) => {
                stream.set_nodelay(true)?;
                return Ok(stream);
            }
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or_else(|| anyhow!("there is no address")))
}

/// Accepts a bounded number of connections.
pub struct Acceptor {
    listener: TcpListener,
    places: Arc<Semaphore>,
}

impl AsFd for Acceptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl Acceptor {
    pub fn new(listener: TcpListener) -> Self {
        Self { listener, places: Arc::new(Semaphore::new(MAX_CONNECTIONS)) }
    }

    /// Gives the next connection, which counts until its permit is dropped.
    pub async fn next(&self) -> (TcpStream, OwnedSemaphorePermit) {
        loop {
            match self.accept().await {
                Ok(accepted) => return accepted,
                Err(error) => {
                    tracing::debug!("can't accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            }
        }
    }

    async fn accept(&self) -> Result<(TcpStream, OwnedSemaphorePermit)> {
        let permit = self.places.clone().acquire_owned().await?;
        let (stream, _) = self.listener.accept().await?;
        stream.set_nodelay(true)?;
        Ok((stream, permit))
    }
}

/// Lets the daemon's HTTP client use a connection that is made already. That client takes no stream,
/// but it does take the name of a Unix socket.
pub struct Passage {
    pub socket: PathBuf,
    _relay: AbortOnDropHandle<io::Result<()>>,
}

impl Passage {
    pub fn to(mut server: TcpStream) -> io::Result<Self> {
        // An abstract name leaves no file behind. Anyone can connect to it, so the peer is checked.
        let socket = PathBuf::from(format!("\0cxagent-{}", new_short_id()));
        let listener = UnixListener::bind(&socket)?;
        let relay = tokio::spawn(async move {
            loop {
                let (mut client, _) = listener.accept().await?;
                if client.peer_cred()?.pid() == Some(nix::unistd::getpid().as_raw()) {
                    return copy_bidirectional(&mut client, &mut server).await.map(drop);
                }
            }
        });
        Ok(Self { socket, _relay: AbortOnDropHandle::new(relay) })
    }
}
