//! The client at the other end of a connection.

use std::sync::Arc;

use cxagent_core::session::{Client, Result};
use cxagent_os::Env;
use tokio_util::sync::CancellationToken;

pub struct Peer {
    /// The client as sessions know it.
    pub client: Arc<Client>,
    /// Whether the client descends from a command or a server that acts for an agent.
    pub is_agent: bool,
    /// The environment is read as the client connects, since the process may not outlast its requests.
    pub env: Env,
    /// An error here is the answer to each of the client's requests.
    pub admission: Result<()>,
    /// Fires when the client can't get replies any more.
    pub gone: CancellationToken,
}
