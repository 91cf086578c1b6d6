//! The helper process that forks the supervisors.
//!
//! Starting the daemon's binary again costs several times as much as starting a shell, and the
//! daemon itself has threads, so it can't fork. This process is small and has one thread.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{ExitCode, Stdio};

use anyhow::Result;
use nix::poll::PollTimeout;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{ForkResult, dup2_stdin, fork, setsid};
use rustix::process::{WaitOptions, wait};

use crate::control::{Report, report};
use crate::descriptor;
use crate::helper::helper;
use crate::supervisor::{self, readable, sleep_on};

/// The first argument that makes this binary the fork server.
pub const FORK_SUPERVISORS: &str = "--fork-supervisors";

/// The daemon's side. The process starts with the first program, and ends with the daemon.
pub struct ForkServer(Option<UnixStream>);

impl ForkServer {
    pub const fn new() -> Self {
        Self(None)
    }

    /// Asks for a supervisor that talks over this socket.
    pub fn request(&mut self, supervisors_socket: BorrowedFd<'_>) -> io::Result<()> {
        let descriptors = [supervisors_socket];
        if let Some(socket) = &self.0 {
            match descriptor::send(socket, &descriptors) {
                // Somebody has killed the process, so another takes its place.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
                sent => return sent,
            }
        }
        let (ours, theirs) = UnixStream::pair()?;
        helper(FORK_SUPERVISORS)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        descriptor::send(self.0.insert(ours), &descriptors)
    }
}

/// The main function of the fork server, and so of each supervisor.
pub fn fork_supervisors() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn serve() -> Result<()> {
    // The signals of the daemon's terminal are not meant for this process.
    setsid()?;
    prctl::set_name(c"cxagent-helper")?;
    let child_ended = SigSet::from(Signal::SIGCHLD);
    child_ended.thread_block()?;
    let signals =
        SignalFd::with_flags(&child_ended, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    let daemon = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    loop {
        let mut sources = [daemon.as_fd(), signals.as_fd()].map(readable);
        sleep_on(&mut sources, PollTimeout::NONE)?;
        // Waiting for the supervisors keeps their CPU time in the daemon's account.
        if signals.read_signal()?.is_some() {
            while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        }
        if sources[0].any() == Some(false) {
            continue;
        }
        let [socket] = descriptor::receive(&daemon)?;
        let socket = UnixStream::from(socket);
        // SAFETY: this process has one thread, so its fork holds no lock and may do anything.
        #[allow(unsafe_code)]
        match unsafe { fork() } {
            Ok(ForkResult::Parent { .. }) => {}
            Ok(ForkResult::Child) => {
                drop((daemon, signals));
                dup2_stdin(&socket)?;
                return supervisor::supervise(&socket);
            }
            Err(error) => report(&socket, &[Report::Failed { reason: error.desc().into() }]),
        }
    }
}
