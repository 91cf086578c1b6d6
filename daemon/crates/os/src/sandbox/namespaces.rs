//! Makes and joins namespaces. The calling process must have only one thread.

use std::{fs, io};

use anyhow::{Context, Result};
use nix::libc::{CLONE_NEWIPC, CLONE_NEWNET, CLONE_NEWUSER};
use rustix::process::{Pid, PidfdFlags, getegid, geteuid, pidfd_open};
use rustix::thread::CapabilitySet;

use super::syscalls;

/// What the commands of a session share. System V's shared memory would otherwise lead to the
/// user's other programs.
const SHARED: i32 = CLONE_NEWNET | CLONE_NEWIPC;

/// Makes the namespaces of a session, and moves into them.
pub fn make_shared() -> Result<()> {
    gain_privileges()?;
    syscalls::unshare(SHARED).context("can't make a network namespace")?;
    syscalls::bring_up_loopback().context("can't bring up the loopback interface")
}

pub fn join_shared(keeper: i32) -> Result<()> {
    let keeper = Pid::from_raw(keeper).context("the session's network has no process")?;
    let user = if is_privileged()? { 0 } else { CLONE_NEWUSER };
    let keeper = pidfd_open(keeper, PidfdFlags::empty())?;
    syscalls::join(&keeper, SHARED | user).context("can't join the session's network")
}

/// Moves into a new user namespace, where an ordinary user may mount. Root stays out of one, since
/// it could not write in another user's folder from there.
pub fn gain_privileges() -> Result<()> {
    if is_privileged()? {
        return Ok(());
    }
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    syscalls::unshare(CLONE_NEWUSER).context("can't make a user namespace")?;
    let map_ids = || {
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
    };
    map_ids().context("can't set up a user namespace")
}

fn is_privileged() -> io::Result<bool> {
    let needed = CapabilitySet::SYS_ADMIN | CapabilitySet::NET_ADMIN;
    Ok(rustix::thread::capabilities(None)?.effective.contains(needed))
}
