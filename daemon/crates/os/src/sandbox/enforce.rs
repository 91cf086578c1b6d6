//! Puts the calling process into a sandbox.

use anyhow::{Context, Result};
use landlock::ABI;
use rustix::thread::CapabilitySet;

use super::rules::{Namespaces, Sandbox};
use super::{files, mounts, namespaces, sockets, support};

impl Sandbox {
    /// Restricts the calling thread, and all that it then spawns, for good. To enter namespaces, it
    /// must be the only thread of its process.
    pub fn enforce(&self) -> Result<()> {
        self.enforce_with(support::landlock_abi())
    }

    /// Uses only what that version of Landlock has, so that tests can stand in for older kernels.
    pub(super) fn enforce_with(&self, abi: ABI) -> Result<()> {
        match self.namespaces {
            Namespaces::Daemons => {}
            Namespaces::Own => namespaces::gain_privileges()?,
            Namespaces::Sessions { keeper } => namespaces::join_shared(keeper)?,
        }
        if self.namespaces != Namespaces::Daemons {
            mounts::arrange(self)?;
        }
        files::restrict(self, abi).context("can't set up Landlock")?;
        let has_network = self.network || matches!(self.namespaces, Namespaces::Sessions { .. });
        sockets::restrict(has_network, abi).context("can't set up seccomp")?;
        drop_capabilities().context("can't drop capabilities")
    }
}

/// A command could otherwise make its mounts writable again, and root could read the daemon's
/// environment or load a kernel module. Root keeps what it needs to work in a folder of another
/// user, as is usual in containers.
fn drop_capabilities() -> rustix::io::Result<()> {
    let mut sets = rustix::thread::capabilities(None)?;
    let kept = CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable &= kept;
    rustix::thread::set_capabilities(None, sets)
}
