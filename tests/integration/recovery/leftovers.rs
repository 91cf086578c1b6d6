//! The queued prompts and the jobs that a stop of the daemon leaves behind.

use crate::support::*;

fn job(command: &str) -> Reply {
    call("run_shell", json!({"command": command, "background": true}))
}

#[test]
fn continue_runs_the_queued_prompts_and_tells_of_the_ended_jobs() {
    for restart in [Daemon::restart, Daemon::crash_and_restart] {
        let daemon = Daemon::start();
        let session = daemon.session_with(json!({"name": "s", "onAsk": "allow"}));
        daemon.model.script([job("sleep 601"), Reply::chat().hang()]);
        session.prompt("First.");
        daemon.model.request(1);
        session.prompt("Second.");
        session.prompt("Third.");
        restart(&daemon);
        daemon.model.script([say("One."), say("Two."), say("Three.")]);

        let continued = daemon.cxagent(&["continue", "s"]).exits(0);

        assert_eq!(continued.stdout, "One.\n");
        assert_contains(&continued.stderr, "2 queued prompts");
        assert_contains(&continued.stderr, "(`sleep 601`) is not running");
        assert_eq!(daemon.cxagent(&["wait", "s"]).exits(0).stdout, "Three.\n");
        assert_contains(daemon.model.request(3).last_text(), "Second.");
        let heard = daemon.model.request(4).all_text();
        assert_eq!(heard.matches("(`sleep 601`) is not running").count(), 1);
        daemon.cxagent(&["continue", "s"]).exits(0);
        assert_eq!(daemon.model.requests().len(), 5);
    }
}

#[test]
fn a_queued_prompt_outlasts_a_second_interruption() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let first = session.start_hanging("First.");
    session.prompt("Second.");
    daemon.crash_and_restart();
    daemon.model.script([Reply::chat().hang(), say("One."), say("Two.")]);
    session.call("session/continue", json!({"turnId": first}));
    daemon.model.request(1);
    daemon.crash_and_restart();

    let continued = session.call("session/continue", json!({}));

    assert_eq!(session.wait(continued["queued"][0].text())["text"], "Two.");
}

#[test]
fn the_model_hears_of_a_job_that_closing_ended_but_a_fork_does_not() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"onAsk": "allow"}));
    daemon.model.script([job("sleep 602"), say("Started."), say("Forked."), say("Again.")]);
    session.run("Start it.");
    let id = session.call("session/fork", json!({}))["id"].text().to_owned();
    Session { daemon: &daemon, id }.run("Go on.");
    assert_lacks(daemon.model.last_request().all_text(), "is not running");
    session.call("session/close", json!({}));

    session.run("Go on.");

    assert_contains(daemon.model.last_request().all_text(), "(`sleep 602`) is not running");
}
