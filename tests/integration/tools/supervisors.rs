//! A supervisor runs one command after another, and none of them notices the one before.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;

fn supervisor_of(session: &Session, command: &str) -> u32 {
    bash(session, &format!("echo $PPID; {command}")).lines().next().unwrap().parse().unwrap()
}

#[test]
fn a_supervisor_is_used_again_until_it_or_the_daemon_is_killed() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"onAsk": "allow"}));
    let mut supervisor = supervisor_of(&session, "true");
    assert_eq!(supervisor_of(&session, "kill $PPID"), supervisor);

    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        assert_eq!(supervisor_of(&session, "true"), supervisor);
        kill(Pid::from_raw(supervisor.cast_signed()), signal).unwrap();
        until_gone(&[supervisor]);
        supervisor = supervisor_of(&session, "true");
    }

    daemon.kill();
    until_gone(&[supervisor]);
}

#[test]
fn the_pid_of_a_job_ends_with_it() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"onAsk": "allow"}));
    let command = format!("echo $PPID > pid; echo started; {UNTIL_GO}");
    output(&session, "run_shell", json!({"command": command, "background": true}));
    daemon.write("go", "");
    until_gone(&[daemon.pid_in("pid")]);
}

#[test]
fn a_command_inherits_nothing_from_a_sandboxed_one() {
    let daemon = Daemon::start();
    let [plain, sandboxed] = ["off", "always"]
        .map(|mode| daemon.session_with(json!({"onAsk": "allow", "sandbox": {"mode": mode}})));
    let look = "cut -d' ' -f19 /proc/$PPID/stat; ls /proc/self/fd; \
        grep -E 'Sig(Blk|Ign)|NoNewPrivs|Seccomp' /proc/self/status; echo $PPID";
    let before = bash(&plain, look);
    bash(&sandboxed, "true");
    assert_eq!(bash(&plain, look), before);
}
