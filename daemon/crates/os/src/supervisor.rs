//! The helper process that stands between the daemon and one program.
//!
//! It is a subreaper, so whatever the program starts stays below it, `setsid` or not. It has one
//! thread, sleeps in `poll`, and exits when nothing is left below it.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpid, setsid};
use rustix::process::{WaitOptions, ioctl_tiocsctty, wait};

use crate::control::{self, Report, StartRequest};
use crate::process_tree;
use crate::watchdog::{self, CHECK_INTERVAL, Excess, Watchdog};

/// How long a tree has to end after TERM.
const GRACE: Duration = Duration::from_secs(2);
/// KILL is repeated, since a process may fork meanwhile. What outlasts it belongs to another user
/// or is stuck in the kernel.
const KILL_ROUNDS: usize = 20;
const KILL_WAIT: Duration = Duration::from_millis(100);

/// Starts the program that the daemon asks for, and returns when its whole tree is gone.
pub fn supervise(daemon: UnixStream, stdin: OwnedFd) -> Result<()> {
    // A session of its own takes the tree away from the daemon's terminal and its signals.
    setsid()?;
    prctl::set_child_subreaper(true)?;
    let mut watched = SigSet::empty();
    for signal in [Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP] {
        watched.add(signal);
    }
    watched.thread_block()?;
    let signals = SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;

    report(&daemon, &Report::Forked { supervisor_pid: getpid().as_raw() });
    let mut request = String::new();
    BufReader::new(&daemon).read_line(&mut request)?;
    let request: StartRequest = serde_json::from_str(&request)?;
    let watchdog = request.sandbox.as_ref().map(|sandbox| Watchdog::new(sandbox.limits));
    let pid = match start(request, stdin, &daemon) {
        Ok(pid) => pid,
        Err(error) => {
            report(&daemon, &Report::Failed { reason: format!("{error:#}") });
            return Ok(());
        }
    };
    report(&daemon, &Report::Started { pid });

    let tree = Tree { pid, daemon, signals };
    // The tree is ended even if watching it has failed.
    let watched = tree.watch(watchdog.map(|watchdog| watchdog.watching(pid)));
    tree.end()?;
    report(&tree.daemon, &Report::Done);
    watched
}

fn start(request: StartRequest, stdin: OwnedFd, daemon: &UnixStream) -> Result<i32> {
    let mut command = Command::new(&request.program);
    let has_terminal = stdin.is_terminal();
    command.args(request.arguments).env_clear().envs(&request.env).stdin(stdin);
    // In a group of its own, the program's `kill 0` spares the supervisor. `setsid` makes one too.
    if !has_terminal {
        command.process_group(0);
    }
    if let Some(cwd) = request.cwd {
        ensure!(cwd.is_dir(), "the folder {} does not exist", cwd.display());
        command.current_dir(cwd);
    }
    let daemon = daemon.try_clone()?;
    let prepare = move || {
        SigSet::empty().thread_set_mask()?;
        if has_terminal {
            setsid()?;
            ioctl_tiocsctty(io::stdin())?;
        }
        if request.sandbox.is_some() {
            watchdog::offer_to_oom_killer();
        }
        if let Some(sandbox) = &request.sandbox
            && let Err(error) = sandbox.enforce()
        {
            // Only an error number would get back through `spawn`.
            report(&daemon, &Report::Failed { reason: format!("the sandbox failed: {error:#}") });
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        // The limits come last, so that they don't hinder the steps above.
        if let Some(attributes) = &request.attributes {
            attributes.apply()?;
        }
        if let Some(sandbox) = &request.sandbox {
            watchdog::cap_processes(sandbox)?;
        }
        Ok(())
    };
    // SAFETY: this process has one thread, so its fork holds no lock and may allocate. Entering
    // the sandbox there means that the program never shares it with any part of the supervisor.
    #[allow(unsafe_code)]
    let child = unsafe { command.pre_exec(prepare) }.spawn()?;
    Ok(child.id().cast_signed())
}

/// A report that fails is no error: the daemon has gone, and `watch` is about to notice.
pub fn report(mut daemon: &UnixStream, report: &Report) {
    _ = control::line(report).and_then(|line| daemon.write_all(&line));
}

struct Tree {
    /// The program itself.
    pid: i32,
    daemon: UnixStream,
    signals: SignalFd,
}

impl Tree {
    /// Returns when the tree is gone or has to go.
    fn watch(&self, mut watchdog: Option<Watchdog>) -> Result<()> {
        let timeout =
            if watchdog.is_some() { CHECK_INTERVAL.try_into()? } else { PollTimeout::NONE };
        while self.reap()? {
            let mut sources = [self.daemon.as_fd(), self.signals.as_fd()].map(readable);
            sleep_on(&mut sources, timeout)?;
            let signal = self.signals.read_signal()?.map(|info| info.ssi_signo);
            let told_to_end = signal.is_some_and(|number| number != Signal::SIGCHLD as u32);
            // The daemon sends nothing more, so its socket is readable only once it is closed.
            let daemon_has_gone = sources[0].any() != Some(false);
            if told_to_end || daemon_has_gone {
                break;
            }
            if let Some(watchdog) = &mut watchdog
                && let Some(excess) = watchdog.check()?
            {
                return self.kill_for(&excess, watchdog);
            }
        }
        Ok(())
    }

    /// Kills the tree without grace, and says why in its output.
    fn kill_for(&self, excess: &Excess, watchdog: &Watchdog) -> Result<()> {
        // Each process that is killed makes room for another, so all are stopped first.
        watchdog.signal_group(Signal::SIGSTOP);
        let mut stopped = HashSet::new();
        for _ in 0..KILL_ROUNDS {
            let mut found = process_tree::descendants(getpid().as_raw())?;
            found.retain(|pid| stopped.insert(*pid));
            if found.is_empty() {
                break;
            }
            for pid in found {
                _ = kill(Pid::from_raw(pid), Signal::SIGSTOP);
            }
        }
        // The note comes before the end is reported, or the daemon might not read it.
        _ = writeln!(io::stderr(), "\n{excess}");
        watchdog.signal_group(Signal::SIGKILL);
        self.signal_and_wait(&[Signal::SIGKILL], KILL_WAIT)
    }

    fn end(&self) -> Result<()> {
        // A stopped process sees TERM only after CONT.
        self.signal_and_wait(&[Signal::SIGTERM, Signal::SIGCONT], GRACE)?;
        for _ in 0..KILL_ROUNDS {
            self.signal_and_wait(&[Signal::SIGKILL], KILL_WAIT)?;
        }
        Ok(())
    }

    fn signal_and_wait(&self, signals: &[Signal], timeout: Duration) -> Result<()> {
        if !self.reap()? {
            return Ok(());
        }
        for pid in process_tree::descendants(getpid().as_raw())? {
            for &signal in signals {
                // It may have ended since it was listed.
                _ = kill(Pid::from_raw(pid), signal);
            }
        }
        let deadline = Instant::now() + timeout;
        while self.reap()?
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            sleep_on(&mut [readable(self.signals.as_fd())], left.try_into()?)?;
            self.signals.read_signal()?;
        }
        Ok(())
    }

    /// Collects the children that have ended, and says whether any is left.
    fn reap(&self) -> Result<bool> {
        let mut exit = None;
        let left_running = loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid.as_raw_pid() == self.pid => exit = Some(status),
                Ok(Some(_)) => {}
                Ok(None) => break true,
                Err(rustix::io::Errno::CHILD) => break false,
                Err(error) => return Err(error.into()),
            }
        };
        if let Some(status) = exit {
            report(&self.daemon, &Report::Exited { wait_status: status.as_raw(), left_running });
        }
        Ok(left_running)
    }
}

pub fn readable(source: std::os::fd::BorrowedFd<'_>) -> PollFd<'_> {
    PollFd::new(source, PollFlags::POLLIN)
}

pub fn sleep_on(sources: &mut [PollFd<'_>], timeout: PollTimeout) -> Result<()> {
    match poll(sources, timeout) {
        Ok(_) | Err(Errno::EINTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
