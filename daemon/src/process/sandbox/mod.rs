//! The kernel sandbox: Landlock for files, seccomp for sockets.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What one command may reach.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    /// The only folders in which it can write.
    pub writable: Vec<PathBuf>,
    /// What it can neither read nor connect to: the config and state directories, and the socket.
    pub hidden: Vec<PathBuf>,
    pub network: bool,
}
