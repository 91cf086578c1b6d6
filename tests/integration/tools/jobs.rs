//! What runs on after its call.

use std::fs;

use super::*;

fn background(session: &Session, command: &str) -> String {
    output(session, "run_shell", json!({"command": command, "background": true}))
}

fn jobs(session: &Session) -> String {
    session.command("/jobs")["text"].text().into()
}

#[test]
fn a_job_is_listed_its_output_is_saved_and_its_end_is_told_once() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let started = background(&session, "echo ready; until [ -e go ]; do sleep 0.01; done; exit 4");
    let file = after(&started, "Its output goes to ");
    eventually("the file has the output", || daemon.read(file) == "ready\n");
    assert_contains(jobs(&session), "echo ready");

    daemon.write("go", "");
    eventually("the job is over", || !jobs(&session).contains("echo ready"));
    bash(&session, "true");
    bash(&session, "true");

    let told = daemon.model.last_request().all_text();
    assert_eq!(told.matches("ended: exit code 4").count(), 1, "{told}");
}

#[test]
fn what_a_command_leaves_running_is_a_job_that_one_kill_ends() {
    let daemon = Daemon::start();
    let session = daemon.session();

    let text = bash(&session, STUBBORN);

    assert!(text.starts_with("napping\n[What it left running is now job 1"), "{text}");
    let pids = stubborn_pids(&daemon);
    assert!(pids.iter().all(|pid| is_running(*pid)));
    bash(&session, text.split('`').nth(1).unwrap());
    until_gone(&pids);
}

#[test]
fn jobs_end_with_their_session_and_with_the_daemon() {
    let endings: [fn(&Session); 3] = [
        |session| _ = session.call("session/close", json!({})),
        |session| _ = session.call("session/delete", json!({})),
        |session| session.daemon.stop(),
    ];
    for end in endings {
        let daemon = Daemon::start();
        let session = daemon.session();
        background(&session, STUBBORN);
        let pids = stubborn_pids(&daemon);

        end(&session);

        until_gone(&pids);
    }
}

#[test]
fn a_flooding_job_is_bounded_on_disk_and_in_memory() {
    let daemon = Daemon::start();
    let session = daemon.session();
    bash(&session, "echo warm");
    let before = peak_memory(&daemon);

    let started = background(&session, "echo first; yes | head -c 100000000; echo last; sleep 600");

    let file = after(&started, "Its output goes to ");
    eventually("the flood is over", || {
        let saved = fs::read(file).unwrap();
        assert!(saved.len() < 4_200_000);
        saved.ends_with(b"y\nlast\n")
    });
    let saved = daemon.read(file);
    assert!(saved.starts_with("first\ny\n") && saved.contains("\n[95805707 bytes were dropped"));
    assert!(peak_memory(&daemon) < before + 50);
    assert_lacks(json!(session.log()).to_string(), "y\\ny");
}
