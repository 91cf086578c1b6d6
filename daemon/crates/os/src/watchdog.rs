//! Holds a sandboxed command to its limits on processes and memory.
//!
//! The kernel's own limits don't do that. Root ignores the one on processes. Those on memory count
//! what one process reserves, of which Node.js, the JVM and sanitizers take far more than they use.
//! And few users may make a cgroup. So the supervisor counts.

use std::time::{Duration, Instant};
use std::{fmt, fs, io};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, geteuid, getpid};
use rustix::process::setpriority_process;

use crate::process_tree;
use crate::sandbox::{Limits, Namespaces, Sandbox};

/// How often the machine's totals are read, which is cheap.
pub const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// Counting the tree is not cheap. It is done when the totals have grown enough, and this often in
/// case other programs have shrunk meanwhile.
const COUNT_INTERVAL: Duration = Duration::from_secs(5);

pub struct Watchdog {
    limits: Limits,
    /// The command's process group, until that is empty and its id may be used again.
    group: Option<Pid>,
    counted_at: Instant,
    /// The tree may be over a limit once the machine's totals are over these.
    alarm: Usage,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    processes: u64,
    memory_kib: u64,
}

/// The limit that a command has passed. It is shown as a note for the model.
pub enum Excess {
    Processes(u64),
    Memory { mib: u64 },
}

impl Watchdog {
    /// Takes the machine's totals, so it must be made before the command starts.
    pub fn new(limits: Limits) -> Self {
        let alarm = machine_usage().with_room(limits, Usage::default());
        Self { limits, group: None, counted_at: Instant::now(), alarm }
    }

    pub fn watching(self, group: i32) -> Self {
        // Only root may do this, and only root's commands can make processes without end.
        _ = setpriority_process(None, -20);
        Self { group: Some(Pid::from_raw(group)), ..self }
    }

    /// Looks at the tree below this process. With an excess, the tree may be left stopped.
    pub fn check(&mut self) -> io::Result<Option<Excess>> {
        self.group = self.group.filter(|group| killpg(*group, None).is_ok());
        let machine = machine_usage();
        let may_be_bomb = machine.processes > self.alarm.processes;
        let is_due = self.counted_at.elapsed() >= COUNT_INTERVAL;
        if !may_be_bomb && !is_due && machine.memory_kib <= self.alarm.memory_kib {
            return Ok(None);
        }
        // A fork bomb would leave no time for the count.
        if may_be_bomb {
            self.signal_group(Signal::SIGSTOP);
        }
        let Limits { processes, memory_mib } = self.limits;
        let tree = tree_usage(memory_mib << 10)?;
        if tree.processes > processes {
            return Ok(Some(Excess::Processes(processes)));
        }
        if tree.memory_kib > memory_mib << 10 {
            return Ok(Some(Excess::Memory { mib: memory_mib }));
        }
        if may_be_bomb {
            self.signal_group(Signal::SIGCONT);
        }
        self.alarm = machine.with_room(self.limits, tree);
        self.counted_at = Instant::now();
        Ok(None)
    }

    /// One signal to a group reaches even the processes that are just being made.
    pub fn signal_group(&self, signal: Signal) {
        if let Some(group) = self.group {
            // The group may have ended just now.
            _ = killpg(group, signal);
        }
    }
}

impl Usage {
    /// Adds what a tree of this size may still take.
    fn with_room(self, limits: Limits, tree: Self) -> Self {
        Self {
            processes: self.processes + limits.processes - tree.processes,
            memory_kib: self.memory_kib + (limits.memory_mib << 10) - tree.memory_kib,
        }
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, key) = match self {
            Self::Processes(most) => (format!("{most} processes and threads"), "maxProcesses"),
            Self::Memory { mib } => (format!("{mib} MiB of memory"), "maxMemoryMiB"),
        };
        write!(
            f,
            "[The sandbox ended this command, because it had more than {what}. Look for an endless \
             loop, or do less at once. Only the user can raise the limit, which is sandbox.{key}.]"
        )
    }
}

/// Makes the calling process, which is about to be the command, the first that the kernel ends when
/// the machine's memory runs out.
pub fn offer_to_oom_killer() {
    // Some containers have a read-only `/proc`, and the command can do without this.
    _ = fs::write("/proc/self/oom_score_adj", "1000");
}

/// Has the kernel bound what an ordinary user's command can start between two checks. The kernel
/// counts by user namespace, so the user's other programs don't matter.
pub fn cap_processes(sandbox: &Sandbox) -> nix::Result<()> {
    if sandbox.namespaces == Namespaces::Daemons || geteuid().is_root() {
        return Ok(());
    }
    let cap = 2 * sandbox.limits.processes;
    let (soft, hard) = getrlimit(Resource::RLIMIT_NPROC)?;
    setrlimit(Resource::RLIMIT_NPROC, soft.min(cap), hard.min(cap))
}

/// A total that can't be read counts as 0, which leaves the regular counts.
fn machine_usage() -> Usage {
    // The line is like `0.20 0.18 0.12 1/80 11206`, where 80 is the number of threads.
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let threads = load.split(['/', ' ']).nth(4).and_then(|number| number.parse().ok());
    let memory = read_table("/proc/meminfo").unwrap_or_default();
    Usage { processes: threads.unwrap_or(0), memory_kib: sum(&memory, &["AnonPages:", "Shmem:"]) }
}

fn tree_usage(memory_limit_kib: u64) -> io::Result<Usage> {
    let mut usage = Usage::default();
    let mut sizes = Vec::new();
    for pid in process_tree::descendants(getpid().as_raw())? {
        let Some(status) = read_table(&format!("/proc/{pid}/status")) else { continue };
        let size = sum(&status, &["RssAnon:", "RssShmem:", "VmSwap:"]);
        usage.processes += sum(&status, &["Threads:"]);
        usage.memory_kib += size;
        sizes.push((pid, size));
    }
    // Forks share their pages, which the sum above counts for each. The true shares are slow to get.
    if usage.memory_kib > memory_limit_kib {
        usage.memory_kib =
            sizes.into_iter().map(|(pid, size)| share_kib(pid).unwrap_or(size)).sum();
    }
    Ok(usage)
}

/// Gives nothing for a process that hides its memory.
fn share_kib(pid: i32) -> Option<u64> {
    match fs::read_to_string(format!("/proc/{pid}/smaps_rollup")) {
        Ok(shares) => Some(sum(&shares, &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"])),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
        // It has ended.
        Err(_) => Some(0),
    }
}

/// A table can hold a program's name, which may be any bytes.
fn read_table(path: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}

/// Adds up the numbers in the rows of these names.
fn sum(table: &str, names: &[&str]) -> u64 {
    let number = |row: &str| {
        let mut cells = row.split_whitespace();
        if names.contains(&cells.next()?) { cells.next()?.parse::<u64>().ok() } else { None }
    };
    table.lines().filter_map(number).sum()
}
