//! Jobs outlast `cxagent daemon restart`.

use super::*;

fn in_background(session: &Session, command: &str) -> String {
    output(session, "run_shell", json!({"command": command, "background": true}))
}

#[test]
fn a_job_runs_on_and_its_wait_output_and_changes_are_whole() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("a", "old\n");
    let command = format!("echo before; {UNTIL_GO}; echo new > a; echo after; exit 3");
    let file = after(&in_background(&session, &command), "goes to ").to_owned();
    daemon.model.script([call("job", json!({"action": "wait"})), say("Done.")]);
    let turn = session.prompt("Wait.");
    session.watch().until_match(|event| event["name"] == "job");

    daemon.upgrade(&[]);
    daemon.upgrade(&[]);
    daemon.write("go", "");

    assert_eq!(session.wait(&turn)["outcome"], "completed");
    assert_eq!(daemon.model.last_request().last_text(), "after\n[Job 1 ended: exit code 3.]");
    assert_eq!(daemon.read(file), "before\nafter\n");
    assert_contains(session.call("session/changes", json!({})).to_string(), "-old");
    assert_contains(in_background(&session, "true"), "job 2");
}

#[test]
fn the_end_of_a_job_is_told_by_the_next_daemon() {
    let daemon = Daemon::start();
    let session = daemon.session();
    in_background(&session, &format!("echo started; {UNTIL_GO}; echo last; exit 4"));
    daemon.write("go", "");
    eventually("it has ended", || session.command("/jobs")["data"]["jobs"] == json!([]));

    daemon.upgrade(&[]);

    assert_contains(job(&session, "list", json!({})), "ended: exit code 4");
    assert_contains(daemon.model.last_request().all_text(), "\nlast");
    assert_lacks(daemon.model.last_request().all_text(), "not running any more");
}

#[test]
fn jobs_still_take_input_and_a_terminal_keeps_its_screen() {
    let daemon = Daemon::start();
    let session = daemon.session();
    output(&session, "run_shell", json!({"command": "echo ready; wc -w", "stdin": true}));
    job(&session, "write", json!({"input": "one two ", "seconds": 0}));
    let asking = "printf 'Name? '; read name; echo Hello $name";
    output(&session, "run_shell", json!({"command": asking, "tty": true}));

    daemon.upgrade(&[]);

    let counted = job(&session, "write", json!({"id": 1, "input": "three\n\x04", "seconds": 20}));
    assert_contains(counted, "3\n[Job 1 ended");
    let greeted = job(&session, "write", json!({"id": 2, "input": "Ann\n", "seconds": 20}));
    assert_contains(greeted, "Name? Ann\nHello Ann");
}

#[test]
fn a_command_that_outlasts_the_grace_becomes_a_job() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let command = format!("echo once >> ran; echo $$ > pid; {UNTIL_GO}; echo out");
    daemon.model.script([shell(&command), call("job", json!({"action": "wait"})), say("Done.")]);
    let turn = session.prompt("Go.");
    daemon.pid_in("pid");

    daemon.upgrade(&["--grace", "0"]);
    assert_contains(daemon.model.request(1).last_text(), "It is now job 1");
    daemon.write("go", "");

    assert_eq!(session.wait(&turn)["outcome"], "completed");
    assert_contains(daemon.model.last_request().all_text(), "out\n[Job 1 ended: exit code 0.]");
    assert_eq!(daemon.read("ran"), "once\n");
}

#[test]
fn a_job_is_still_an_agents_command_and_ends_with_the_next_daemon() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let client = env!("CARGO_BIN_EXE_cxagent");
    in_background(&session, &format!("{STUBBORN}{UNTIL_GO}; {client} sessions 2> said; : > done"));
    let pids = stubborn_pids(&daemon);

    daemon.upgrade(&[]);
    daemon.write("go", "");

    eventually("it has tried", || daemon.exists("done"));
    assert_contains(daemon.read("said"), "may not call");
    assert!(pids.iter().all(|pid| is_running(*pid)));
    daemon.kill();
    until_gone(&pids);
}

#[test]
fn a_job_does_not_go_on_with_other_rights() {
    let daemon = Daemon::start();
    let session = daemon.session();
    in_background(&session, "echo $$ > pid; echo started; sleep 600");
    let pid = daemon.pid_in("pid");
    daemon.configure(json!({"sandbox": {"domains": ["a.test"]}}));

    daemon.upgrade(&[]);

    assert!(!is_running(pid));
    bash(&session, "true");
    assert_contains(daemon.model.last_request().all_text(), "is not running any more");
}

#[test]
fn a_job_that_cannot_be_passed_on_ends_alone() {
    const JOBS: usize = 12;
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"onAsk": "allow", "sandbox": {"mode": "off"}}));
    let mut calls = Reply::chat();
    for number in 0..JOBS {
        let command = format!("echo $$ >> pids; echo job {number}; exec cat");
        calls = calls.call("run_shell", json!({"command": command, "stdin": true}));
    }
    daemon.model.script([calls, say("Started.")]);
    session.run("Go.");
    eventually("every job has started", || {
        daemon.exists("pids") && daemon.read("pids").lines().count() == JOBS
    });
    let pids: Vec<u32> = daemon.read("pids").lines().map(|pid| pid.parse().unwrap()).collect();
    // Passing a job on takes two more descriptors, so these are too few for all of them.
    let pid = daemon.pid().unwrap();
    let is_free = |number: &u32| !daemon.exists(format!("/proc/{pid}/fd/{number}"));
    let limit = (0..).filter(is_free).nth(JOBS).unwrap();
    daemon.set_limit(&format!("--nofile={limit}:"));

    daemon.upgrade(&[]);

    let listed = session.command("/jobs")["data"]["jobs"].list().len();
    assert!(0 < listed && listed < JOBS, "{listed} jobs run on");
    assert_eq!(pids.iter().filter(|pid| is_running(**pid)).count(), listed);
}
