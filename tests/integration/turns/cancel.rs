//! Cancelling a turn, at each point where it can be.

use crate::support::*;

#[test]
fn cancel_closes_the_stream_and_keeps_the_text_so_far() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let turn = session.start_hanging("First.");

    assert_eq!(session.cancel(), json!({"unsent": []}));

    daemon.model.request(0).until_closed();
    assert_eq!(session.get()["status"], "idle");
    assert_eq!(session.wait(&turn)["outcome"], "cancelled");
    assert_has(
        &session.events("assistant.message").into(),
        json!([{"text": "So far", "partial": true}]),
    );
    daemon.model.script([say("Again.")]);
    session.run("Second.");
    assert_contains(&daemon.model.request(1).texts("assistant")[0], "So far");
}

#[test]
fn a_prompt_that_got_no_reply_is_merged_with_the_next() {
    for unanswered in [Reply::chat().after(&Gate::default()), think("Hm.").hang()] {
        let daemon = Daemon::start();
        daemon.model.script([say("Hello."), unanswered, say("Both.")]);
        let session = daemon.session();
        session.run("Hello.");
        session.prompt("First.");
        let request = daemon.model.request(1);

        session.cancel();
        request.until_closed();
        session.run("Second.");

        let merged = daemon.model.request(2);
        assert_eq!(merged.roles(), ["system", "user", "assistant", "user"]);
        assert_contains(merged.last_text(), "First.");
        assert_contains(merged.last_text(), "Second.");
    }
}

#[test]
fn cancel_during_the_first_of_two_calls_answers_both_and_runs_no_more() {
    let daemon = Daemon::start();
    let both = shell("echo $$ > pid; sleep 600")
        .call("write_file", json!({"path": "second", "content": ""}));
    daemon.model.script([both, say("Stopped.")]);
    let session = daemon.session();
    session.prompt("Do two things.");
    let command = daemon.pid_in("pid");

    session.cancel();
    session.run("Never mind.");

    eventually("the command is gone", || !is_running(command));
    assert!(!daemon.exists("second"));
    assert_eq!(session.events("tool.started").len(), 1);
    let request = daemon.model.request(1);
    assert_contains(request.texts("tool")[1].to_lowercase(), "not run");
    assert_contains(request.last_text(), "stopped");
    assert_settled(&session.log());
}

#[test]
fn a_call_that_was_still_streaming_never_runs() {
    let daemon = Daemon::start();
    daemon.model.script([shell("touch ran").say("Running it").hang(), say("Fine.")]);
    let session = daemon.session();
    session.prompt("First.");
    session.watch().until("assistant.delta");

    session.cancel();

    assert_eq!(session.run("Second.")["outcome"], "completed");
    assert!(!daemon.exists("ran"));
    assert_settled(&session.log());
}

#[test]
fn cancel_ends_the_wait_for_a_retry() {
    let daemon = Daemon::start();
    daemon.model.script([Reply::error(500, "Try later").header("retry-after", "50")]);
    let session = daemon.session();
    let turn = session.prompt("Go.");
    session.watch().until("step.retrying");

    session.cancel();

    assert_eq!(session.wait(&turn)["outcome"], "cancelled");
}

#[test]
fn cancel_ends_queued_turns_too_and_returns_what_the_model_never_saw() {
    let daemon = Daemon::start();
    let session = daemon.session();
    session.start_hanging("Running.");
    session.prompt_with("Steering.", json!({"delivery": "steer"}));
    session.prompt("Queued first.");
    session.prompt("Queued second.");

    assert_eq!(session.cancel()["unsent"], json!(["Steering.", "Queued first.", "Queued second."]));

    assert_eq!(each(&session.events("turn.ended"), "outcome"), json!(vec!["cancelled"; 3]));
    daemon.model.script([say("Fine.")]);
    session.run("Later.");
    assert_lacks(daemon.model.request(1).all_text(), "Queued first");
    assert_lacks(daemon.model.request(1).all_text(), "Steering");
}

#[test]
fn cancel_with_a_turn_id_leaves_the_other_turns_alone() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let running = session.start_hanging("Running.");
    daemon.model.script([say("Kept.")]);
    let (dropped, kept) = (session.prompt("Dropped."), session.prompt("Keep this."));

    assert_eq!(
        session.call("session/cancel", json!({"turnId": dropped}))["unsent"],
        json!(["Dropped."])
    );
    assert_has(&session.get(), json!({"turnId": running, "queue": [{"turnId": kept}]}));
    assert_eq!(session.call("session/cancel", json!({"turnId": running}))["unsent"], json!([]));

    assert_has(&session.wait(&kept), json!({"outcome": "completed", "text": "Kept."}));
    assert_settled(&session.log());
}

#[test]
fn cancelling_what_is_over_changes_nothing() {
    let daemon = Daemon::start();
    let session = daemon.session();
    assert_eq!(session.cancel(), json!({"unsent": []}));
    daemon.model.script([say("Done.")]);
    let over = session.run("First.")["turnId"].clone();
    let running = session.start_hanging("Second.");

    assert_eq!(session.call("session/cancel", json!({"turnId": over})), json!({"unsent": []}));

    assert_eq!(session.get()["turnId"], running);
    assert_eq!(session.refused("session/cancel", json!({"turnId": "none"})).code, -32001);
}

#[test]
fn prompt_cancel_and_prompt_sent_at_once_cancel_only_the_first() {
    let daemon = Daemon::start();
    daemon.model.respond(|request| match request.last_text().contains("Quick") {
        true => say("Done."),
        false => Reply::chat().hang(),
    });
    let session = daemon.session();
    let mut client = daemon.connect();
    for _ in 0..20 {
        let slow = client.send("session/prompt", session.params(json!({"text": "Slow."})));
        client.send("session/cancel", session.params(json!({})));
        let quick = client.send("session/prompt", session.params(json!({"text": "Quick."})));

        let mut outcome =
            |id| session.wait(client.reply(id).unwrap()["turnId"].text())["outcome"].clone();
        assert_eq!([outcome(slow), outcome(quick)], ["cancelled", "completed"]);
        // A request that was cut off in flight may reach the model after its successor.
        daemon.model.expect_rebuilds(2);
    }
    assert_settled(&session.log());
}
