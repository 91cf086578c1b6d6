//! The seccomp half of the sandbox: which kinds of socket a command may make.

use std::collections::BTreeMap;

use landlock::ABI;
use nix::libc;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// On x86-64 each call has a second number, with this bit set.
const X32_BIT: i64 = 0x4000_0000;

pub fn restrict(network: bool, abi: ABI) -> anyhow::Result<()> {
    // Programs list the machine's interfaces through netlink, which reaches only the kernel.
    let mut families = vec![libc::AF_NETLINK];
    if network {
        families.extend([libc::AF_INET, libc::AF_INET6]);
    }
    // An older Landlock can't tell the daemon's socket from the command's own.
    if abi >= ABI::V9 {
        families.push(libc::AF_UNIX);
    }
    let is_not = |family: i32| {
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64)
    };
    let other_family =
        SeccompRule::new(families.into_iter().map(is_not).collect::<Result<_, _>>()?)?;

    let mut refused = BTreeMap::new();
    refused.insert(libc::SYS_socket, vec![other_family]);
    // An io_uring can make sockets without that call. A call with no rules is always refused.
    refused.insert(libc::SYS_io_uring_setup, Vec::new());
    refused.insert(libc::SYS_socket | X32_BIT, Vec::new());
    refused.insert(libc::SYS_io_uring_setup | X32_BIT, Vec::new());
    let filter = SeccompFilter::new(
        refused,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EACCES as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
