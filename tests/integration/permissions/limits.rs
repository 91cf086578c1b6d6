//! The limits on processes and memory. Each program here stops growing by itself.

use super::sandbox::unattended;
use super::*;

/// Doubles itself seven times, and each process leaves the group.
const SMALL_BOMB: &str = "
import os, time
for _ in range(7):
    try:
        if os.fork() == 0:
            os.setsid()
            with open('pids', 'a') as pids: print(os.getpid(), file=pids)
    except OSError: pass
time.sleep(50)
";

fn limited(daemon: Daemon) -> Daemon {
    daemon.configure(json!({"sandbox": {"maxProcesses": 40, "maxMemoryMiB": 200}}));
    daemon.started()
}

#[test]
fn a_command_with_too_many_processes_is_ended_whole() {
    for_each_user(|daemon| {
        daemon.configure(json!({"sandbox": {"maxProcesses": 40}}));
        let daemon = daemon.started();
        daemon.write("a.py", SMALL_BOMB);
        let output = shell(&unattended(&daemon, json!({})), "python3 -S a.py").fails();
        assert_contains(&output, "more than 40 processes");
        assert_contains(&output, "sandbox.maxProcesses");
        for pid in daemon.read("pids").lines() {
            eventually("the process is gone", || !is_running(pid.parse().unwrap()));
        }
    });
}

#[test]
fn a_command_that_takes_too_much_memory_is_ended() {
    for_each_user(|daemon| {
        let daemon = limited(daemon);
        // Neither process is over the limit alone.
        daemon.write("a.py", "import os, time\nos.fork()\na = b'a' * (130 << 20)\ntime.sleep(50)");
        let output = shell(&unattended(&daemon, json!({})), "python3 a.py").fails();
        assert_contains(&output, "more than 200 MiB");
        assert_contains(&output, "sandbox.maxMemoryMiB");
    });
}

#[test]
#[ignore = "slow: it waits for 5 s"]
fn memory_that_is_only_reserved_or_is_shared_by_forks_does_not_count() {
    let daemon = limited(Daemon::prepare());
    // It lives long enough for one regular count.
    let script = "import mmap, os, time
reserved = mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE)
shared = b'a' * (90 << 20)
os.fork(); os.fork()
time.sleep(5.5)";
    daemon.write("a.py", script);
    shell(&unattended(&daemon, json!({})), "python3 a.py").succeeds();
}

#[test]
fn the_limits_hold_without_namespaces() {
    let daemon = Daemon::prepare();
    daemon.configure(json!({"sandbox": {"maxProcesses": 40}}));
    daemon.launch_without_namespaces();
    let many = shell(&unattended(&daemon, json!({})), "for _ in {1..60}; do sleep 50 & done; wait");
    assert_contains(many.fails(), "more than 40 processes");
}
