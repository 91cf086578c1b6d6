//! What the instances on one scheme, host and port share.

use std::path::Path;

use crate::local::LocalServer;
use crate::slots::Slots;

pub struct Server {
    pub slots: Slots,
    /// The process of the server, for when the daemon has to start it.
    pub process: LocalServer,
}

impl Server {
    pub fn new(state_dir: &Path) -> Self {
        Self { slots: Slots::default(), process: LocalServer::new(state_dir) }
    }
}
