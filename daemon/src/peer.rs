//! The client at the other end of a connection.

use cxagent_core::session::Result;
use cxagent_os::Env;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub struct Peer {
    /// The name that the client gave in `initialize`.
    pub name: Mutex<Option<String>>,
    /// Whether the client descends from a command or a server that acts for an agent.
    pub is_agent: bool,
    /// The environment is read as the client connects, since the process may not outlast its requests.
    pub env: Env,
    /// An error here is the answer to each of the client's requests.
    pub admission: Result<()>,
    /// Fires when the client can't get replies any more.
    pub gone: CancellationToken,
}
