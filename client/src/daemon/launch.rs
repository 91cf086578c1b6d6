//! Starts `cxagentd`, detached from whatever started this client.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result};
use cxagent_protocol::is_account_variable;
use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, umask};
use tokio::process::{Child, Command};

use super::location::Daemon;

const PROGRAM: &str = "cxagentd";

/// The limits that a job sets on itself, and that would end a daemon or fail its writes.
const JOB_LIMITS: [Resource; 5] = [
    Resource::RLIMIT_AS,
    Resource::RLIMIT_CPU,
    Resource::RLIMIT_DATA,
    Resource::RLIMIT_FSIZE,
    Resource::RLIMIT_NPROC,
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum StartReason {
    /// The user asked for a daemon, so it gets this environment.
    Explicit,
    /// A command needs one. It will serve other clients, so it gets nothing that is this job's.
    Implicit,
}

/// The daemon's program: the one beside this program, else the first on `PATH`.
pub fn program() -> Result<PathBuf> {
    let beside = std::env::current_exe().ok().map(|client| client.with_file_name(PROGRAM));
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    // A relative entry would let the project in the current folder supply the daemon.
    let folders = std::env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    let mut candidates = beside.into_iter().chain(folders.map(|folder| folder.join(PROGRAM)));
    candidates.find(|candidate| candidate.is_file()).with_context(|| {
        format!("{PROGRAM} is neither beside this program nor on PATH; install both together")
    })
}

/// A daemon process that was just spawned.
pub(super) struct Launch {
    pub(super) child: Child,
    /// This is a nameless file, because a pipe would break under the daemon when this client exits.
    stderr: File,
}

impl Launch {
    pub(super) fn new(daemon: &Daemon, reason: StartReason) -> Result<Self> {
        let program = program()?;
        let stderr = tempfile::tempfile().context("can't make a temporary file; check TMPDIR")?;
        let mut command = Command::new(&program);
        command.args(daemon.flags()).current_dir("/");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr.try_clone()?);
        if let Some(ephemeral) = &daemon.ephemeral {
            command.stdin(ephemeral.stdin.try_clone()?);
        }
        if reason == StartReason::Implicit {
            reset_inherited_state(&mut command);
        }
        // The flags replace the first three, and the rest is what systemd said to some other service.
        for variable in [
            "CXAGENT_CONFIG_DIR",
            "CXAGENT_STATE_DIR",
            "CXAGENT_SOCKET",
            "NOTIFY_SOCKET",
            "LISTEN_FDS",
        ] {
            command.env_remove(variable);
        }
        detach(&mut command).context("can't list this program's open files")?;
        let child = command.spawn().with_context(|| format!("can't run {}", program.display()))?;
        Ok(Self { child, stderr })
    }

    pub(super) fn explain(&mut self, status: ExitStatus) -> io::Result<String> {
        let mut cause = Vec::new();
        self.stderr.rewind()?;
        self.stderr.read_to_end(&mut cause)?;
        let cause = String::from_utf8_lossy(&cause);
        Ok(format!("the daemon did not start ({status})\n{}", cause.trim_end()))
    }
}

/// Stops the child from inheriting this client's variables, umask and soft limits.
#[allow(unsafe_code)]
fn reset_inherited_state(command: &mut Command) {
    let is_kept = |name: &str| is_account_variable(name) || name == "CXAGENT_LOG";
    let kept = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_kept));
    command.env_clear().envs(kept);
    // SAFETY: between fork and exec this allocates nothing and makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(|| {
            umask(Mode::S_IWGRP | Mode::S_IWOTH);
            for resource in JOB_LIMITS {
                let (_, hard) = getrlimit(resource)?;
                setrlimit(resource, hard, hard)?;
            }
            Ok(())
        });
    }
}

/// Gives the child its own session, and none of the descriptors that this client inherited.
///
/// A shell's `$(…)` or `flock` waits for every holder of its descriptor, whatever the number.
#[allow(unsafe_code)]
fn detach(command: &mut Command) -> io::Result<()> {
    let descriptors: Vec<RawFd> = fs::read_dir("/dev/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(|descriptor| *descriptor > libc::STDERR_FILENO)
        .collect();
    // SAFETY: between fork and exec this allocates nothing and makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            for &descriptor in &descriptors {
                // It fails only for one that is closed already, such as the listing's own.
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            nix::unistd::setsid()?;
            Ok(())
        });
    }
    Ok(())
}
