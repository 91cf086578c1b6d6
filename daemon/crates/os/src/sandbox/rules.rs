//! The description of a sandbox, which the daemon sends to a command's supervisor.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What one command may reach. Paths are real ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    /// The only folders in which the command can write.
    pub writable: Vec<PathBuf>,
    /// What the command can neither read nor connect to, such as the state directory and the
    /// socket.
    pub hidden: Vec<PathBuf>,
    /// Folders that the command can read although they lie in a hidden one.
    pub readable: Vec<PathBuf>,
    pub network: bool,
}
