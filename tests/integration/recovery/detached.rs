//! A detached turn goes on by itself after a crash.

use crate::support::*;

fn run_detached(daemon: &Daemon, variable: (&str, &str)) {
    let mut command = daemon.command(env!("CARGO_BIN_EXE_cxagent"));
    command.args(["run", "--detach", "--trust", "--yes", "--session", "s", "go"]);
    Program::spawn(command.env(variable.0, variable.1)).finish().exits(0);
}

fn until_listing_says(daemon: &Daemon, text: &str) {
    eventually("the listing says why", || daemon.cxagent(&["sessions"]).stderr.contains(text));
}

#[test]
fn it_goes_on_and_is_told_of_the_unfinished_call() {
    let daemon = Daemon::start();
    daemon.model.script([shell("echo once >> ran; echo $$ > pid; sleep 600"), say("Done.")]);
    run_detached(&daemon, ("WHO", "me"));
    daemon.pid_in("pid");

    daemon.crash_and_restart();

    assert_contains(&daemon.model.request(1).texts("tool")[0], "outcome unknown");
    assert_eq!(daemon.cxagent(&["wait", "s"]).exits(0).stdout, "Done.\n");
    assert_eq!(daemon.read("ran"), "once\n");
}

#[test]
fn it_goes_on_three_times_at_most() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| Reply::chat().hang());
    daemon.model.expect_rebuilds(3);
    run_detached(&daemon, ("WHO", "me"));

    for attempt in 0..4 {
        daemon.model.request(attempt);
        daemon.crash_and_restart();
    }

    until_listing_says(&daemon, "3 crashes");
    assert_eq!(daemon.model.requests().len(), 4);
}

#[test]
fn without_its_key_the_listing_names_that() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"apiKey": "${OWN_KEY}"}}}));
    daemon.model.script([Reply::chat().hang()]);
    run_detached(&daemon, ("OWN_KEY", "only-in-the-client"));
    daemon.model.request(0);

    daemon.crash_and_restart();

    until_listing_says(&daemon, "OWN_KEY");
    assert_eq!(daemon.model.requests().len(), 1);
}

#[test]
fn it_does_not_go_on_in_a_sandbox_that_hides_less() {
    let daemon = Daemon::start();
    daemon.model.script([Reply::chat().hang(), say("Done.")]);
    let credentials = daemon.write("../cluster.yaml", "token");
    run_detached(&daemon, ("KUBECONFIG", credentials.to_str().unwrap()));
    daemon.model.request(0);

    daemon.crash_and_restart();

    until_listing_says(&daemon, "another sandbox");
    assert_eq!(daemon.cxagent(&["continue", "s"]).exits(0).stdout, "Done.\n");
    assert_eq!(daemon.call("session/get", json!({"sessionId": "s"}))["needs"], Value::Null);
}
