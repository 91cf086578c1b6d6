use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

fn overloaded() -> Reply {
    Reply::error(529, "Overloaded").header("retry-after-ms", "1")
}

/// Starts a daemon whose model has answered once.
fn known(patch: Value) -> Daemon {
    let daemon = Daemon::start_with(patch);
    assert_usable(&daemon.session());
    daemon
}

#[test]
fn a_parked_session_says_why_and_until_when_and_can_be_cancelled() {
    let daemon = known(json!({}));
    let limit = json!({"error": {"message": "Rate limit reached. Please try again in 7m12s."}});
    daemon.model.script([Reply::sse([]).say("Half").event(limit)]);
    let session = daemon.session();
    let run = daemon.spawn_cxagent(&["run", "--resume", &session.id, "Hi."]);

    let retrying = session.watch().until("step.retrying");

    assert_eq!(retrying["delayMs"], 432_000);
    let described = session.get();
    assert_has(&described, json!({"status": "parked", "parked": retrying["parked"]}));
    let parked = &described["parked"];
    assert_contains(parked["reason"].text(), "Rate limit reached");
    assert!(parked["retryAt"].text() < parked["giveUpAt"].text());
    assert_contains(run.until_stderr("Rate limit reached"), "Parked, next try in 7 min");
    let listed = daemon.cxagent(&["sessions"]).exits(0);
    assert_contains(listed.stdout, "\tparked\t");
    assert_contains(listed.stderr, "gives up in 15 min");

    session.cancel();

    assert_has(
        &session.get(),
        json!({"status": "idle", "parked": null, "lastOutcome": "cancelled"}),
    );
}

#[test]
fn a_server_that_answered_an_earlier_daemon_is_waited_for_up_to_the_limit() {
    let daemon = known(json!({"orchestrator": {"maxWaitSeconds": 1.5}}));
    daemon.restart();
    daemon.model.respond(|_| overloaded());
    let session = daemon.session();

    assert_failed(&session.run("Hi."), "provider", &["Overloaded", "orchestrator.maxWaitSeconds"]);

    assert!(session.events("step.retrying").len() > 7);
    assert_usable(&session);
}

#[test]
fn a_wrong_key_fails_at_once_at_a_server_that_has_answered() {
    let daemon = known(json!({}));
    daemon.model.script([Reply::error(401, "Who are you?")]);
    assert_failed(&daemon.session().run("Hi."), "auth", &["Who are you?"]);
}

#[test]
fn the_time_budget_ends_a_parked_turn() {
    let daemon = known(json!({}));
    daemon.model.script(vec![Reply::error(502, "Down").header("retry-after", "100"); 2]);

    let ended = daemon.session().run_with("Hi.", json!({"budget": {"seconds": 1}}));

    assert_has(&ended, json!({"outcome": "capped", "limit": "seconds"}));
}

#[test]
fn ten_sessions_outlast_an_outage_and_a_rate_limit_and_no_tool_runs_twice() {
    let daemon = Daemon::start();
    let is_down = Arc::new(AtomicBool::new(true));
    let is_still_down = is_down.clone();
    let mut limited = HashSet::new();
    daemon.model.respond(move |request| {
        let task = request.texts("user")[0].clone();
        if request.texts("tool").is_empty() {
            let number = task.split_once("Task ").unwrap().1.chars().next().unwrap();
            shell(&format!("echo ran >> count-{number}"))
        } else if is_still_down.load(Ordering::SeqCst) {
            Reply::http(502).header("retry-after", "2").chunk("<html></html>")
        } else if limited.insert(task) {
            Reply::error(429, "Rate limit reached. Please try again in 300ms.")
        } else {
            say("Done.")
        }
    });
    let sessions: Vec<_> =
        (0..10).map(|_| daemon.session_with(json!({"onAsk": "allow"}))).collect();
    let turns: Vec<_> = sessions
        .iter()
        .enumerate()
        .map(|(n, session)| session.prompt(&format!("Task {n}")))
        .collect();
    for session in &sessions {
        eventually("the session is parked", || session.get()["status"] == "parked");
    }

    is_down.store(false, Ordering::SeqCst);

    for (number, (session, turn)) in sessions.iter().zip(&turns).enumerate() {
        assert_has(&session.wait(turn), json!({"outcome": "completed", "text": "Done."}));
        assert_eq!(daemon.read(format!("count-{number}")), "ran\n");
        assert_eq!(session.events("step.retrying").last().unwrap()["delayMs"], 300);
        assert!(!session.events("step.resumed").is_empty());
    }
}

#[test]
fn a_parent_is_parked_while_its_sub_agent_is() {
    let daemon = known(json!({}));
    let gate = Gate::default();
    let down = Reply::error(502, "Down").header("retry-after", "2");
    let delegate = call("agent", json!({"description": "Look", "prompt": "Look."}));
    daemon.model.script([delegate, down, say("Seen.").hold(&gate), say("Done.")]);
    let session = daemon.session();
    let mut events = session.watch();
    let turn = session.prompt("Go.");

    let retrying = events.until("step.retrying");

    assert_contains(retrying["parked"]["reason"].text(), "a sub-agent waits");
    events.until("step.resumed");
    assert_has(&session.get(), json!({"status": "running", "parked": null}));
    gate.open();
    assert_eq!(session.wait(&turn)["text"], "Done.");
}

#[test]
fn a_turn_stays_parked_across_a_restart_and_its_wait_does_not_start_anew() {
    let daemon = known(json!({"orchestrator": {"maxWaitSeconds": 100.01}}));
    let down = |seconds| Reply::error(502, "Down").header("retry-after", seconds);
    daemon.model.script([down("100"), down("30"), down("100")]);
    let session = daemon.session();
    let turn = session.prompt("Hi.");
    session.watch().until("step.retrying");

    daemon.upgrade(&[]);
    session.watch().until_match(|event| event["delayMs"] == 30_000);
    daemon.upgrade(&[]);

    // The wait that fitted at first is too long now.
    assert_failed(&session.wait(&turn), "provider", &["Down"]);
    assert_eq!(each(&session.events("step.retrying"), "delayMs"), json!([100_000, 30_000]));
}
