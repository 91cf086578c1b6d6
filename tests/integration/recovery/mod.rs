//! What a restart makes of unfinished turns, and taking them up again.

mod clients;
mod detached;
mod kills;
mod leftovers;
mod restart;

use crate::support::*;

fn continue_and_wait(session: &Session, params: Value) -> Value {
    session.wait(session.call("session/continue", params)["turnId"].text())
}

#[test]
fn a_crash_ends_the_turn_as_interrupted_and_keeps_its_text() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let turn = session.start_hanging("Tell a story.");

    daemon.crash_and_restart();

    assert_has(&daemon.call("session/list", json!({})), json!({"sessions": [{"status": "idle"}]}));
    assert_has(&session.wait(&turn), json!({"outcome": "interrupted", "reason": "crashed"}));
    assert_has(
        &session.events("assistant.message").into(),
        json!([{"text": "So far", "partial": true}]),
    );
    let log = session.log();
    daemon.crash_and_restart();
    assert_eq!(session.log(), log, "a second recovery has nothing to do");
    assert_eq!(daemon.model.requests().len(), 1, "nothing goes on by itself");
}

#[test]
fn continue_takes_the_work_up_and_runs_no_tool_twice() {
    let daemon = Daemon::start();
    let three = shell("echo finished >> ran")
        .call(
            "run_shell",
            json!({"command": "echo started >> ran; setsid sleep 600 & echo $! > pid; wait"}),
        )
        .call("run_shell", json!({"command": "echo never >> ran"}));
    daemon.model.script([three, say("Taken up.")]);
    let session = daemon.session();
    let turn = session.prompt("Do three things.");
    let child = daemon.pid_in("pid");

    daemon.kill();
    eventually("the command's child is gone", || !is_running(child));
    daemon.launch();
    let ended = continue_and_wait(&session, json!({}));

    assert_has(&ended, json!({"outcome": "completed", "text": "Taken up."}));
    assert_has(
        &session.events("turn.started")[1],
        json!({"turnId": ended["turnId"], "continues": turn}),
    );
    assert_eq!(daemon.read("ran"), "finished\nstarted\n");
    let request = daemon.model.request(1);
    assert_contains(&request.texts("tool")[1], "unknown");
    assert_contains(request.texts("tool")[2].to_lowercase(), "not run");
    assert_eq!(request.all_text().matches("Do three things.").count(), 1);
    assert_settled(&session.log());
}

#[test]
fn continue_asked_again_gives_the_same_turn() {
    let daemon = Daemon::start();
    let (session, gate) = (daemon.session(), Gate::default());
    let turn = session.start_hanging("Go.");
    daemon.crash_and_restart();
    daemon.model.script([say("Done.").after(&gate)]);

    let first = session.call("session/continue", json!({}));

    assert_eq!(session.call("session/continue", json!({})), first);
    gate.open();
    session.wait(first["turnId"].text());
    daemon.restart();
    assert_eq!(session.call("session/continue", json!({"turnId": turn})), first);
    assert_eq!(session.events("turn.started").len(), 2);
}

#[test]
fn a_continued_turn_can_be_continued() {
    let daemon = Daemon::start();
    let session = daemon.session();
    session.start_hanging("Go.");
    daemon.crash_and_restart();
    daemon.model.script([Reply::chat().hang(), say("At last.")]);
    session.call("session/continue", json!({}));
    daemon.model.request(1);

    daemon.crash_and_restart();

    assert_eq!(continue_and_wait(&session, json!({}))["text"], "At last.");
}

#[test]
fn continue_keeps_the_overrides_and_the_schema_and_takes_a_new_environment() {
    let daemon = Daemon::start();
    daemon.model.script([Reply::chat().hang(), shell("echo $WHO > who"), say("Seven."), say("7")]);
    let session = daemon.session_with(json!({"onAsk": "deny"}));
    session.prompt_with(
        "Go.",
        json!({"overrides": {"onAsk": "allow"}, "outputSchema": {"type": "integer"}}),
    );
    daemon.model.request(0);

    daemon.crash_and_restart();
    let ended = continue_and_wait(
        &session,
        json!({"env": {"WHO": "me", "PATH": std::env::var("PATH").unwrap()}}),
    );

    assert_has(&ended, json!({"outcome": "completed", "output": 7, "denials": []}));
    assert_eq!(daemon.read("who"), "me\n");
}

#[test]
fn continue_has_only_the_rest_of_the_budget() {
    let daemon = Daemon::start();
    let step = |pattern| call("glob", json!({"pattern": pattern})).usage(1000, 0);
    daemon.model.script([step("a"), step("b"), Reply::chat().hang(), step("c"), say("This far.")]);
    let session = daemon.session();
    session.prompt_with("Go.", json!({"budget": {"tokens": 2500}}));
    daemon.model.request(2);

    daemon.crash_and_restart();

    assert_has(
        &continue_and_wait(&session, json!({})),
        json!({"outcome": "capped", "text": "This far."}),
    );
}

#[test]
fn prompts_that_the_model_never_saw_are_sent_when_their_turns_are_continued() {
    let daemon = Daemon::start();
    let session = daemon.session();
    session.start_hanging("Running.");
    session.prompt_with("Steering.", json!({"delivery": "steer"}));
    let queued = session
        .prompt_with("Queued.", json!({"attachments": [{"type": "text", "text": "Attached."}]}));
    daemon.crash_and_restart();
    daemon.model.script([say("One."), say("Two.")]);

    continue_and_wait(&session, json!({}));
    continue_and_wait(&session, json!({"turnId": queued}));

    assert_contains(daemon.model.request(1).last_text(), "Steering.");
    assert_lacks(daemon.model.request(1).all_text(), "Queued.");
    assert_contains(daemon.model.request(2).last_text(), "Queued.");
    assert_contains(daemon.model.request(2).last_text(), "Attached.");
}

#[test]
fn only_an_interrupted_turn_can_be_continued() {
    let daemon = Daemon::start();
    daemon.model.script([say("Done.")]);
    let session = daemon.session();
    let completed = session.run("Go.")["turnId"].take();

    for params in [json!({}), json!({"turnId": completed}), json!({"turnId": "none"})] {
        let error = session.refused("session/continue", params);

        assert!([-32001, -32602].contains(&error.code), "{error:?}");
    }
    assert_eq!(session.events("turn.started").len(), 1);
}
