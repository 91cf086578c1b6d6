//! What this kernel enforces.

use std::sync::LazyLock;
use std::thread;

use landlock::{ABI, RestrictSelf};

use super::sockets;

/// The kernel's part in the sandbox.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Support {
    /// The version of Landlock that is used, or 0 without it.
    pub landlock: u8,
    pub seccomp: bool,
}

/// Finds out what the kernel supports by trying it, once.
pub fn support() -> Support {
    static SUPPORT: LazyLock<Support> = LazyLock::new(|| {
        let abi = landlock_abi();
        // A filter can't be taken off again, so it is tried on a thread that then ends.
        let trial = thread::spawn(move || sockets::restrict(false, abi).is_ok());
        Support { landlock: abi as u8, seccomp: trial.join().unwrap_or(false) }
    });
    *SUPPORT
}

impl Support {
    /// Whether commands can be sandboxed at all, which takes both Landlock and seccomp.
    pub fn is_enforced(self) -> bool {
        self.landlock > 0 && self.seccomp
    }

    /// Gives sentences on what this kernel does less well than the newest.
    pub fn gaps(self) -> Vec<&'static str> {
        if self.landlock == 0 {
            return vec![
                "There is no sandbox: it needs Linux 5.13 or later with Landlock enabled.",
            ];
        }
        if !self.seccomp {
            return vec!["There is no sandbox: seccomp filters can't be installed here."];
        }
        // Each gap comes with the version of Landlock that closes it.
        let closed_in = [
            (2, "Sandboxed commands can't move files between folders (needs Linux 5.19)."),
            (3, "Sandboxed commands can truncate files anywhere (needs Linux 6.2)."),
            (6, "Sandboxed commands can signal your other processes (needs Linux 6.12)."),
            (9, "Sandboxed commands can't use Unix sockets of their own (needs Linux 7.1)."),
        ];
        closed_in.into_iter().filter(|(abi, _)| self.landlock < *abi).map(|(_, gap)| gap).collect()
    }
}

pub(super) fn landlock_abi() -> ABI {
    // With no flag set, this only asks for the version.
    let status = RestrictSelf::default().no_new_privs(false).apply();
    status.map_or(ABI::Unsupported, |status| status.landlock.into())
}
