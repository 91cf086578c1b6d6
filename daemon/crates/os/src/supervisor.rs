//! The helper process that stands between the daemon and one program at a time.
//!
//! It is a subreaper, so whatever the program starts stays below it, `setsid` or not. It has one
//! thread, sleeps in `poll`, and exits when the daemon has no more use for it.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpid, setsid};
use rustix::process::{WaitOptions, getpriority_process, setpriority_process, wait};

use crate::control::{Report, StartRequest, report};
use crate::spawn::spawn;
use crate::watchdog::{CHECK_INTERVAL, Excess, Watchdog};
use crate::{descriptor, process_tree};

/// How long a tree has to end after TERM.
const GRACE: Duration = Duration::from_secs(2);
/// KILL is repeated, since a process may fork meanwhile. What outlasts it belongs to another user
/// or is stuck in the kernel.
const KILL_ROUNDS: usize = 20;
const KILL_WAIT: Duration = Duration::from_millis(100);

/// Runs the programs that the daemon asks for, each when the tree of the last one is gone.
pub fn supervise(daemon: &UnixStream) -> Result<()> {
    // A session of its own takes the tree away from the daemon's terminal and its signals.
    setsid()?;
    prctl::set_child_subreaper(true)?;
    let mut watched = SigSet::empty();
    for signal in [Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP] {
        watched.add(signal);
    }
    watched.thread_block()?;
    let signals = SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    let niceness = getpriority_process(None)?;

    report(daemon, &[Report::Forked { supervisor_pid: getpid().as_raw() }]);
    let supervisor = Supervisor { daemon, signals };
    loop {
        match supervisor.sleep(PollTimeout::NONE)? {
            Wake::Daemon => supervisor.run_request()?,
            Wake::Signal => return Ok(()),
            Wake::Other => {}
        }
        // A watchdog raises the priority, which the next program must not inherit.
        _ = setpriority_process(None, niceness);
    }
}

struct Supervisor<'a> {
    daemon: &'a UnixStream,
    signals: SignalFd,
}

/// What has ended a sleep.
#[derive(PartialEq)]
enum Wake {
    /// The daemon has sent a request, or has closed its socket.
    Daemon,
    /// Somebody has told this process to end.
    Signal,
    Other,
}

impl Supervisor<'_> {
    fn sleep(&self, timeout: PollTimeout) -> Result<Wake> {
        let mut sources = [self.daemon.as_fd(), self.signals.as_fd()].map(readable);
        sleep_on(&mut sources, timeout)?;
        Ok(match self.signals.read_signal()? {
            Some(signal) if signal.ssi_signo != Signal::SIGCHLD as u32 => Wake::Signal,
            _ if sources[0].any() != Some(false) => Wake::Daemon,
            _ => Wake::Other,
        })
    }

    /// Returns when the program's whole tree is gone. It fails if the daemon has closed its socket.
    fn run_request(&self) -> Result<()> {
        let streams = descriptor::receive(self.daemon)?;
        let mut request = String::new();
        BufReader::new(self.daemon).read_line(&mut request)?;
        let request: StartRequest = serde_json::from_str(&request)?;
        let watchdog = request.sandbox.as_ref().map(|sandbox| Watchdog::new(sandbox.limits));
        let pid = spawn(&request, &streams, self.daemon).inspect_err(|error| {
            report(self.daemon, &[Report::Failed { reason: format!("{error:#}") }]);
        })?;
        let [stdin, _stdout, stderr] = streams;
        drop(stdin);
        report(self.daemon, &[Report::Started { pid }]);

        let mut tree = Tree { supervisor: self, pid, _stdout, stderr: stderr.into(), exit: None };
        // The tree is ended even if watching it has failed.
        let watched = tree.watch(watchdog.map(|watchdog| watchdog.watching(pid)));
        let outcome = tree.end().and(watched);
        if let Err(error) = &outcome {
            // Nobody may be left to read this.
            _ = writeln!(tree.stderr, "cxagent: supervising a command failed: {error:#}");
        }
        let mut reports = Vec::from_iter(tree.exit.take());
        drop(tree);
        // A signal that was meant for this tree must not end the next.
        while self.signals.read_signal()?.is_some() {}
        if outcome.is_ok() {
            reports.push(Report::Done);
        }
        report(self.daemon, &reports);
        outcome
    }
}

struct Tree<'a> {
    supervisor: &'a Supervisor<'a>,
    /// The program itself.
    pid: i32,
    _stdout: OwnedFd,
    stderr: File,
    /// If the program leaves nothing running, its end is reported along with that of the tree.
    exit: Option<Report>,
}

impl Tree<'_> {
    /// Returns when the tree is gone or has to go.
    fn watch(&mut self, mut watchdog: Option<Watchdog>) -> Result<()> {
        let timeout =
            if watchdog.is_some() { CHECK_INTERVAL.try_into()? } else { PollTimeout::NONE };
        while self.reap()? {
            // The daemon sends nothing now, so its socket is readable only once it is closed.
            if self.supervisor.sleep(timeout)? != Wake::Other {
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
    fn kill_for(&mut self, excess: &Excess, watchdog: &Watchdog) -> Result<()> {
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
        _ = writeln!(self.stderr, "\n{excess}");
        watchdog.signal_group(Signal::SIGKILL);
        self.signal_and_wait(&[Signal::SIGKILL], KILL_WAIT)
    }

    fn end(&mut self) -> Result<()> {
        // A stopped process sees TERM only after CONT.
        self.signal_and_wait(&[Signal::SIGTERM, Signal::SIGCONT], GRACE)?;
        for _ in 0..KILL_ROUNDS {
            if !self.reap()? {
                break;
            }
            self.signal_and_wait(&[Signal::SIGKILL], KILL_WAIT)?;
        }
        Ok(())
    }

    fn signal_and_wait(&mut self, signals: &[Signal], timeout: Duration) -> Result<()> {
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
            let signals = &self.supervisor.signals;
            sleep_on(&mut [readable(signals.as_fd())], left.try_into()?)?;
            signals.read_signal()?;
        }
        Ok(())
    }

    /// Collects the children that have ended, and says whether any is left.
    fn reap(&mut self) -> Result<bool> {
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
            let exited = Report::Exited { wait_status: status.as_raw(), left_running };
            if left_running {
                report(self.supervisor.daemon, &[exited]);
            } else {
                self.exit = Some(exited);
            }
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
