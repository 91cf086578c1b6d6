//! The kernel sandbox: Landlock for files, seccomp for sockets.

mod credentials;
mod files;
mod rules;
mod sockets;
mod support;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::Context;
use landlock::ABI;
use rustix::thread::CapabilitySet;

pub use self::rules::Sandbox;
pub use self::support::{Support, support};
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

    /// Restricts the calling thread, and all that it then spawns, for good.
    pub fn enforce(&self) -> anyhow::Result<()> {
        self.enforce_with(support::landlock_abi())
    }

    /// Uses only what that version of Landlock has, so that tests can stand in for older kernels.
    fn enforce_with(&self, abi: ABI) -> anyhow::Result<()> {
        files::restrict(self, abi).context("can't set up Landlock")?;
        sockets::restrict(self.network, abi).context("can't set up seccomp")?;
        drop_capabilities().context("can't drop capabilities")
    }
}

/// Root could otherwise read the daemon's environment, or load a kernel module. It keeps what it
/// needs to work in a folder of another user, as is usual in containers.
fn drop_capabilities() -> rustix::io::Result<()> {
    let mut sets = rustix::thread::capabilities(None)?;
    let kept = CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable &= kept;
    rustix::thread::set_capabilities(None, sets)
}
