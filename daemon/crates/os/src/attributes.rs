//! What a program inherits beside its variables: the umask, the priority and the resource limits.

use std::fs;

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, umask};
use rustix::process::{Pid, getpriority_process, setpriority_process};
use serde::{Deserialize, Serialize};

/// Each resource, with the name that `/proc/PID/limits` has for it.
const RESOURCES: [(Resource, &str); 16] = [
    (Resource::RLIMIT_CPU, "Max cpu time"),
    (Resource::RLIMIT_FSIZE, "Max file size"),
    (Resource::RLIMIT_DATA, "Max data size"),
    (Resource::RLIMIT_STACK, "Max stack size"),
    (Resource::RLIMIT_CORE, "Max core file size"),
    (Resource::RLIMIT_RSS, "Max resident set"),
    (Resource::RLIMIT_NPROC, "Max processes"),
    (Resource::RLIMIT_NOFILE, "Max open files"),
    (Resource::RLIMIT_MEMLOCK, "Max locked memory"),
    (Resource::RLIMIT_AS, "Max address space"),
    (Resource::RLIMIT_LOCKS, "Max file locks"),
    (Resource::RLIMIT_SIGPENDING, "Max pending signals"),
    (Resource::RLIMIT_MSGQUEUE, "Max msgqueue size"),
    (Resource::RLIMIT_NICE, "Max nice priority"),
    (Resource::RLIMIT_RTPRIO, "Max realtime priority"),
    (Resource::RLIMIT_RTTIME, "Max realtime timeout"),
];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Attributes {
    pub umask: u32,
    niceness: i32,
    /// The limits are in the order of [`RESOURCES`].
    limits: Vec<Limit>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Limit {
    soft: u64,
    hard: u64,
}

impl Attributes {
    /// Gives nothing for a process that has ended, or that the kernel hides.
    pub fn of_process(pid: i32) -> Option<Self> {
        let status = fs::read(format!("/proc/{pid}/status")).ok()?;
        // The program's name is in there, and may be any bytes.
        let status = String::from_utf8_lossy(&status);
        let umask = u32::from_str_radix(row(&status, "Umask:")?.next()?, 8).ok()?;
        let niceness = getpriority_process(Some(Pid::from_raw(pid)?)).ok()?;
        let table = fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
        let mut limits = Vec::with_capacity(RESOURCES.len());
        for (_, name) in RESOURCES {
            let mut cells = row(&table, name)?;
            let soft = amount(cells.next()?)?;
            let hard = amount(cells.next()?)?;
            limits.push(Limit { soft, hard });
        }
        Some(Self { umask, niceness, limits })
    }

    /// Applies the attributes to this process, as far as it may take them. Only a privileged
    /// process can raise its priority or a hard limit.
    pub fn apply(&self) -> nix::Result<()> {
        umask(Mode::from_bits_truncate(self.umask));
        for ((resource, _), limit) in RESOURCES.into_iter().zip(&self.limits) {
            if setrlimit(resource, limit.soft, limit.hard).is_err() {
                let (_, ceiling) = getrlimit(resource)?;
                setrlimit(resource, limit.soft.min(ceiling), limit.hard.min(ceiling))?;
            }
        }
        _ = setpriority_process(None, self.niceness);
        Ok(())
    }
}

/// Gives the words after `name`, in the line that starts with it.
fn row<'a>(table: &'a str, name: &str) -> Option<impl Iterator<Item = &'a str>> {
    table.lines().find_map(|line| line.strip_prefix(name)).map(str::split_whitespace)
}

fn amount(cell: &str) -> Option<u64> {
    if cell == "unlimited" { Some(RLIM_INFINITY) } else { cell.parse().ok() }
}
