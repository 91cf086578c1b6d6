//! A typed connection to the daemon. It needs a Tokio runtime.
//!
//! ```no_run
//! use cxagent_protocol::client::Connection;
//! use cxagent_protocol::{GetStatus, paths::Paths};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let daemon = Connection::connect(Paths::from_env()?.live_socket()).await?;
//! println!("{} turns are running", daemon.call(GetStatus::default()).await?.running_turns);
//! # Ok(())
//! # }
//! ```

mod error;
mod subscription;
#[cfg(test)]
mod tests;
mod transport;

use std::path::Path;

use jsonrpsee::core::client::ClientT;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;

use crate::{GetSession, Request, Subscribe};
pub use error::{Error, RpcError};
pub use subscription::{Events, Subscription};
use transport::{Params, Transport};

/// A connection to the daemon. Calls run side by side, and clones share the connection.
///
/// It closes when its last clone and subscription are dropped, which cancels no turn.
#[derive(Clone, Debug)]
pub struct Connection {
    transport: Transport,
}

impl Connection {
    /// Connects to a running daemon. It does not start one.
    pub async fn connect(socket: impl AsRef<Path>) -> Result<Self, Error> {
        let (reader, writer) = open_socket(socket).await?.into_split();
        Ok(Self::over(reader, writer))
    }

    /// Speaks the protocol over other streams, such as the stdout and stdin of `cxagent proxy`.
    pub fn over(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        Self { transport: Transport::new(reader, writer) }
    }

    /// Calls a method, and waits for its reply without a time limit.
    pub async fn call<R: Request>(&self, request: R) -> Result<R::Reply, Error> {
        let params = Params::new(R::METHOD, &request)?;
        self.transport.client.request(R::METHOD, params).await.map_err(Error::from_transport)
    }

    /// Calls a method by name, for one that these types don't describe.
    pub async fn call_json(&self, method: &str, params: &Value) -> Result<Value, Error> {
        let params = Params::new(method, params)?;
        self.transport.client.request(method, params).await.map_err(Error::from_transport)
    }

    /// Starts a subscription. For a session's log, [`Connection::events`] is the better choice.
    pub async fn subscribe<S: Subscribe>(
        &self,
        request: S,
    ) -> Result<Subscription<S::Item>, Error> {
        Subscription::start(&self.transport, request).await
    }

    /// Follows a session's log from the event after `after`, with no gap and no repeat.
    pub async fn events(&self, session_id: &str, after: u64) -> Result<Events, Error> {
        // A name may pass to another session, so the reader holds on to the id.
        let session = self.call(GetSession { session_id: session_id.into() }).await?;
        Events::start(&self.transport, session.id, after).await
    }

    /// Whether a restart has ended the connection. A call that failed with
    /// [`Error::Disconnected`] has then had no effect, and can be made on a new connection.
    pub fn has_handed_over(&self) -> bool {
        self.transport.has_handed_over()
    }

    /// Waits until the connection is lost.
    pub async fn closed(&self) {
        self.transport.client.on_disconnect().await;
    }
}

/// Opens the daemon's socket, and checks that the listener runs as this user.
///
/// Requests carry the environment, API keys included, so nobody else's listener may get them.
pub async fn open_socket(socket: impl AsRef<Path>) -> Result<UnixStream, Error> {
    let socket = socket.as_ref();
    let failed = |source| Error::Connect { socket: socket.into(), source };
    let stream = UnixStream::connect(socket).await.map_err(failed)?;
    let uid = stream.peer_cred().map_err(failed)?.uid();
    if uid != nix::unistd::geteuid().as_raw() {
        return Err(Error::ForeignListener { socket: socket.into(), uid });
    }
    Ok(stream)
}
