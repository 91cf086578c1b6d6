//! What a client does when the daemon goes away under it.

use super::*;

#[test]
fn run_restarts_a_crashed_daemon_and_continues() {
    let daemon = Daemon::start();
    daemon.model.script([say("Hel").hang(), write("a.txt"), say("Done.")]);
    let mut run = daemon.spawn_cxagent(&["run", "--json", "--trust", "go"]);
    run.until_stdout("assistant.delta");

    daemon.kill();

    let events = run.finish().exits(0).json_lines();
    let endings: Vec<_> = events.iter().filter(|event| event["type"] == "turn.ended").collect();
    assert_has(&json!(endings), json!([{"outcome": "completed", "text": "Done."}]));
    assert!(daemon.exists("a.txt"));
}

#[test]
fn run_continues_three_times_at_most() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| Reply::chat().hang());
    daemon.model.expect_rebuilds(3);
    let mut run = daemon.spawn_cxagent(&["run", "go"]);

    for attempt in 0..4 {
        daemon.model.request(attempt);
        daemon.kill();
    }

    assert_contains(run.finish().exits(1).stderr, "cxagent continue");
    assert_eq!(daemon.model.requests().len(), 4);
}

#[test]
fn a_stopped_daemon_stays_stopped_until_continue() {
    let daemon = Daemon::start();
    daemon.model.script([say("Hel").hang(), say("Done.")]);
    let mut run = daemon.spawn_cxagent(&["run", "--json", "--session", "s", "go"]);
    run.until_stdout("assistant.delta");

    daemon.cxagent(&["daemon", "stop"]).exits(0);

    assert_contains(run.finish().exits(1).stderr, "stopped");
    assert_eq!(daemon.pid(), None);
    daemon.cxagent(&["wait", "s"]).exits(1);
    for _ in 0..2 {
        assert_eq!(daemon.cxagent(&["continue", "s"]).exits(0).stdout, "Done.\n");
    }
}

#[test]
fn the_advice_for_a_queued_turn_takes_up_that_turn() {
    let daemon = Daemon::start();
    daemon.model.script([Reply::chat().hang(), say("Done.")]);
    let session = detach(&daemon, &["first"]);
    daemon.model.request(0);
    let mut queued =
        daemon.spawn_cxagent(&["run", "--no-stdin", "--resume", &session.id, "second"]);
    queued.until_stderr("Queued");
    daemon.cxagent(&["daemon", "stop"]).exits(0);

    let said = queued.finish().exits(1).stderr;
    shell(&daemon, said.rsplit('`').nth(1).unwrap()).exits(0);

    assert_contains(daemon.model.last_request().last_text(), "second");
}

#[test]
fn a_followed_log_has_no_gap_across_a_crash_and_ends_with_its_session() {
    let daemon = Daemon::start();
    // The second reply is for the turn that goes on by itself, if it gets that far.
    daemon.model.script([say("Hel").hang(), say("lo").hang()]);
    let session = detach(&daemon, &["go"]);
    let mut log = daemon.spawn_cxagent(&["log", &session.id, "--follow", "--json"]);
    log.until_stdout("assistant.delta");

    daemon.kill();
    log.until_stdout("turn.ended");
    daemon.cxagent(&["rm", &session.id]).exits(0);

    let events = log.finish().exits(2).json_lines();
    assert!(!events.is_empty());
    for (seq, event) in (1..).zip(events) {
        assert_eq!(event["seq"], seq);
    }
}
