//! The harder cases of taking back: crashes, other sessions, closed folders and `git init`.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use nix::sys::signal::kill;
use nix::unistd::Pid;

use super::contained::{contained, in_repository, notices, unasked};
use super::*;

/// Starts a command that plants `sub/.claude` and then waits.
fn plant_and_wait(daemon: &Daemon, session: &Session) {
    let command = "mkdir -p sub/.claude && touch sub/.claude/a && sleep 600";
    daemon.model.script([call("run_shell", json!({"command": command}))]);
    session.prompt("Go.");
    eventually("it is planted", || daemon.exists("sub/.claude/a"));
}

fn backdate_watches(daemon: &Daemon, age: Duration) {
    for watch in daemon.paths.state_dir.join("watches").read_dir().unwrap() {
        File::open(watch.unwrap().path()).unwrap().set_modified(SystemTime::now() - age).unwrap();
    }
}

#[test]
fn the_start_after_a_crash_takes_back_what_was_planted() {
    in_repository("mkdir .vscode; touch .vscode/a", |daemon, session| {
        plant_and_wait(daemon, session);
        daemon.crash_and_restart();

        assert!(!daemon.exists("sub/.claude") && daemon.exists(".vscode/a"));
        assert!(notices(session).iter().any(|text| text.starts_with("sub/.claude appeared")));
        session.call("session/rewind", json!({}));
        assert!(!daemon.exists("sub"));
    });
}

#[test]
fn what_was_made_long_after_the_crash_stays() {
    in_repository("", |daemon, session| {
        plant_and_wait(daemon, session);
        daemon.kill();
        backdate_watches(daemon, Duration::from_secs(3600));
        daemon.launch();
        assert!(daemon.exists("sub/.claude/a"));
    });
}

#[test]
fn what_a_job_plants_as_the_daemon_stops_is_taken_back() {
    in_repository("", |daemon, session| {
        let job = "trap 'mkdir .claude; touch done' TERM; sleep 600 & wait";
        attempt(session, "run_shell", json!({"command": job, "background": true}), "deny")
            .succeeds();
        daemon.stop();
        assert!(daemon.exists("done") && !daemon.exists(".claude"));
    });
}

#[test]
fn what_only_another_sessions_rule_protects_is_not_blamed_on_a_job() {
    in_repository("mkdir docs; touch docs/a", |daemon, session| {
        let job = json!({"command": "touch started; sleep 600", "background": true});
        attempt(session, "run_shell", job, "deny").succeeds();
        let strict = contained(daemon, json!({"deny": ["write_file(docs/**)"]}));
        unasked(&strict, "touch b").succeeds();
        assert!(daemon.exists("docs/a"));
    });
}

#[test]
fn a_closed_folder_hides_nothing_and_stops_no_later_command() {
    in_repository("git init -q lib/own; echo lib/own/ > .gitignore", |daemon, session| {
        unasked(session, "git init -q a/b; chmod 000 a");
        unasked(session, "chmod 755 a").succeeds();
        assert!(!daemon.exists("a/b/.git"));

        unasked(session, "chmod 000 lib").succeeds();
        unasked(session, "chmod 755 lib").succeeds();
        assert!(daemon.exists("lib/own/.git"));
    });
}

#[test]
fn git_init_works_at_the_top_if_it_leaves_nothing_to_obey() {
    if !can_contain() {
        return;
    }
    let daemon = Daemon::start();
    let session = contained(&daemon, json!({}));
    for addition in [
        "git config core.fsmonitor x",
        "touch .git/hooks/pre-commit",
        "touch a; git add a",
        "cp .git/config b; ln -sf ../b .git/config",
        "ln .git/config c",
    ] {
        let output = unasked(&session, &format!("git init -q; {addition}")).output;
        assert_contains(&output, "`git init` on its own works");
        assert!(!daemon.exists(".git"), "{addition}");
    }
    assert_lacks(unasked(&session, "git init -q").succeeds(), "taken back");
    let commit = "git add a && git -c user.name=A -c user.email=a@example.com commit -m First";
    unasked(&session, commit).succeeds();
    unasked(&session, "touch .git/commondir").fails();
}

#[test]
fn what_a_job_plants_after_a_restart_is_taken_back() {
    in_repository("mkdir .vscode; touch .vscode/a", |daemon, session| {
        let job = "echo started; until [ -e go ]; do sleep 0.02; done; mkdir .claude; sleep 600";
        attempt(session, "run_shell", json!({"command": job, "background": true}), "deny")
            .succeeds();

        daemon.upgrade(&[]);
        daemon.write("go", "");

        let is_reported =
            || notices(session).iter().any(|text| text.starts_with(".claude appeared"));
        eventually("it is taken back", is_reported);
        assert!(!daemon.exists(".claude") && daemon.exists(".vscode/a"));
        assert_eq!(daemon.paths.state_dir.join("watches").read_dir().unwrap().count(), 1);
    });
}

#[test]
fn what_a_job_plants_during_a_handover_that_dies_is_taken_back() {
    in_repository("", |daemon, session| {
        let job = "echo started; until [ -e go ]; do sleep 0.02; done; mkdir .claude; sleep 600";
        attempt(session, "run_shell", json!({"command": job, "background": true}), "deny")
            .succeeds();
        let root = daemon.root.display();
        let script =
            format!("#!/bin/sh\ncd {root}; echo $PPID > parent; echo $$ > pid; exec sleep 600\n");
        let stuck = daemon.write("../cxagentd", script);
        fs::set_permissions(&stuck, fs::Permissions::from_mode(0o755)).unwrap();
        daemon.call("daemon/restart", json!({"program": stuck}));
        let successor = daemon.pid_in("../pid");
        daemon.write("go", "");
        eventually("it is planted", || daemon.exists(".claude"));

        for pid in [daemon.pid_in("../parent"), successor] {
            kill(Pid::from_raw(pid as i32), Signal::SIGKILL).unwrap();
            eventually("it is gone", || !is_running(pid));
        }
        // A new program can take this long to start.
        backdate_watches(daemon, Duration::from_secs(100));
        daemon.launch();

        assert!(!daemon.exists(".claude"));
        assert!(notices(session).iter().any(|text| text.starts_with(".claude appeared")));
    });
}
