//! Finds out whether commands can be contained here, by trying it in a helper process.

use std::fs;
use std::process::{ExitCode, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};

use super::namespaces;
use super::rules::{Namespaces, Sandbox};
use super::support::support;
use crate::helper::helper;

/// The first argument that makes this binary try the set-up.
pub const TRY_CONTAINMENT: &str = "--try-containment";

/// Each setting of the kernel that forbids user namespaces, with the value that does so and the fix.
const SETTINGS: [(&str, &str, &str); 3] = [
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "Install cxagent's AppArmor profile, as the manual's page on the sandbox shows",
    ),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        "Set the sysctl kernel.unprivileged_userns_clone to 1",
    ),
    ("user/max_user_namespaces", "0", "Raise the sysctl user.max_user_namespaces"),
];

/// Why commands can't be contained, and what to do about it. Both are whole sentences.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub reason: String,
    pub fix: String,
}

/// Whether commands can have mounts and a network of their own. Ubuntu lets a program make a user
/// namespace and then withholds the rights in it, so the whole set-up is tried, once.
pub fn containment() -> Result<(), &'static Obstacle> {
    static OBSTACLE: LazyLock<Option<Obstacle>> = LazyLock::new(find_obstacle);
    OBSTACLE.as_ref().map_or(Ok(()), Err)
}

fn find_obstacle() -> Option<Obstacle> {
    if !support().is_enforced() {
        let fix = "Use a kernel or a container that allows Landlock and seccomp.".into();
        return Some(Obstacle { reason: support().gaps().join(" "), fix });
    }
    let error = run_trial().err()?;
    let reason = format!("Commands can't get namespaces of their own here: {error:#}.");
    for (name, forbidding, fix) in SETTINGS {
        let value = fs::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default();
        if value.trim() == forbidding {
            return Some(Obstacle { reason, fix: format!("{fix}, and restart the daemon.") });
        }
    }
    let fix = "Allow user namespaces and restart the daemon. In a container that may be the \
        boundary itself, set sandbox.boundary to \"container\".";
    Some(Obstacle { reason, fix: fix.into() })
}

fn run_trial() -> Result<()> {
    let mut command = helper(TRY_CONTAINMENT).into_std();
    let ran = command.stdin(Stdio::null()).output().context("can't start a helper process")?;
    let complaint = String::from_utf8_lossy(&ran.stderr);
    ensure!(complaint.is_empty() || ran.status.success(), "{}", complaint.trim());
    ensure!(ran.status.success(), "the trial ended with {}", ran.status);
    Ok(())
}

/// The main function of the trial. It makes each kind of mount, and writes nothing.
pub fn try_containment() -> ExitCode {
    let sandbox = Sandbox {
        writable: vec!["/etc".into()],
        read_only: vec!["/etc/group".into()],
        masked: vec!["/etc/passwd".into()],
        namespaces: Namespaces::Own,
        ..Sandbox::default()
    };
    match namespaces::make_shared().and_then(|()| sandbox.enforce()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
