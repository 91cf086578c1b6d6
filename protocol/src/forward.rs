//! The methods that open a contained session's servers to the user.

use macro_rules_attribute::apply;

/// Makes a port of a session's private loopback reachable from the loopback of the daemon's machine,
/// until the session is closed. A second call gives the same address.
#[apply(params)]
pub struct Forward {
    pub session_id: String,
    /// The port on which the session's server listens, or will.
    pub port: u16,
    /// The port to open on the machine. By default a free one is chosen.
    pub local_port: Option<u16>,
}

#[apply(shape)]
pub struct Forwarded {
    /// The port that is open on `127.0.0.1`.
    pub local_port: u16,
    /// The same as a URL, such as `http://127.0.0.1:41873`.
    pub url: String,
    /// Whether the session's server takes connections already.
    pub listening: bool,
}

/// Ends a forward, and its connections.
#[apply(params)]
pub struct Unforward {
    pub session_id: String,
    /// The port inside the session.
    pub port: u16,
}
