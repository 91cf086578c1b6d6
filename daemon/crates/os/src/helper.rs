//! Starts this binary again, for work that must not be able to crash or hang the daemon.

use std::time::Duration;

use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage, setrlimit};
use nix::sys::time::TimeValLike;
use tokio::process::Command;

/// The kernel's link leads to the running binary even after an upgrade has replaced it on disk.
pub const OWN_BINARY: &str = "/proc/self/exe";

/// This binary with `role` as its first argument.
pub fn helper(role: &str) -> Command {
    let mut command = Command::new(OWN_BINARY);
    command.arg0("cxagent-helper").arg(role);
    for name in SERVICE_VARIABLES {
        command.env_remove(name);
    }
    command
}

/// For a helper to limit itself. It sets the soft limit only, which can be raised again.
pub fn limit(resource: Resource, value: u64) -> nix::Result<()> {
    let (_, hard) = getrlimit(resource)?;
    setrlimit(resource, value.min(hard), hard)
}

/// How long this process has computed.
pub fn cpu_time() -> nix::Result<Duration> {
    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    let used = usage.user_time() + usage.system_time();
    Ok(Duration::from_micros(used.num_microseconds().unsigned_abs()))
}

/// What systemd tells the daemon alone. A child would take it for its own.
pub(super) const SERVICE_VARIABLES: [&str; 5] =
    ["LISTEN_PID", "LISTEN_PIDFDID", "LISTEN_FDS", "LISTEN_FDNAMES", "NOTIFY_SOCKET"];
