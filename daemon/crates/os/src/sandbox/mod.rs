//! The kernel sandbox: Landlock for files, seccomp for sockets, and namespaces for the mounts and
//! the network.

mod credentials;
mod enclosure;
mod enforce;
mod files;
mod mounts;
mod namespaces;
mod rules;
mod sockets;
mod support;
mod syscalls;
#[cfg(test)]
mod tests;
mod trial;

use std::path::Path;

pub use self::credentials::stores as credential_stores;
pub use self::enclosure::{Enclosure, KEEP_NETWORK, PrivateNetwork, keep_network};
pub use self::rules::{Limits, Namespaces, Sandbox};
pub use self::support::{Support, support};
pub use self::trial::{Obstacle, TRY_CONTAINMENT, containment, try_containment};
use crate::env::Env;

impl Sandbox {
    /// Hides the user's credential stores, except one in which the user has put the command to
    /// work.
    pub fn hide_credentials(&mut self, env: &Env, working_directory: &Path) {
        for store in credentials::stores(env) {
            let is_opened = working_directory.starts_with(&store)
                || self.writable.iter().any(|folder| folder.starts_with(&store));
            if !is_opened {
                self.hidden.push(store);
            }
        }
    }
}
