//! JSON-RPC on a Unix socket, one message a line.

mod batch_budget;
mod connection;
mod dispatch;
mod lanes;
mod method_groups;
mod routes;
mod table;

use std::sync::Arc;
use std::time::Duration;

use jsonrpsee::core::server::Methods;
use tokio::net::UnixListener;
use tokio_util::sync::CancellationToken;

use self::table::Table;
use crate::daemon::Daemon;

/// Clients have this long to read the last replies and events, and to hang up.
const FLUSH_TIME: Duration = Duration::from_secs(1);

pub struct Server {
    daemon: Arc<Daemon>,
    methods: Methods,
    /// Fires when nothing more will be committed.
    closing: CancellationToken,
}

impl Server {
    pub fn new(daemon: Arc<Daemon>) -> anyhow::Result<Self> {
        let closing = CancellationToken::new();
        let mut table = Table::new(daemon.clone(), closing.clone());
        routes::add_all(&mut table)?;
        let methods = table.into_methods();
        Ok(Self { daemon, methods, closing })
    }

    /// Serves connections for ever. They go on when this future is dropped.
    pub async fn accept(&self, listener: &UnixListener) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let serving = connection::serve(
                        self.daemon.clone(),
                        self.methods.clone(),
                        self.closing.clone(),
                        stream,
                    );
                    self.daemon.connections.spawn(serving);
                }
                Err(error) => {
                    // The usual cause is a lack of descriptors, which trying again at once won't cure.
                    tracing::warn!("can't accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    /// Lets each client have what is committed, and hangs up.
    pub async fn close(&self) {
        self.closing.cancel();
        self.daemon.connections.close();
        _ = tokio::time::timeout(FLUSH_TIME, self.daemon.connections.wait()).await;
    }
}
