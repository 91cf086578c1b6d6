//! Queued, steering and repeated prompts, their overrides, and waiting for their ends.

use crate::support::*;

fn steer(session: &Session, text: &str) -> Value {
    session.call("session/prompt", json!({"text": text, "delivery": "steer"}))
}

#[test]
fn each_queued_prompt_is_its_own_turn_with_its_own_answer() {
    let daemon = Daemon::start();
    let (session, gate) = (daemon.session(), Gate::default());
    let first = session.start_held("First.", &gate);
    daemon.model.script([say("Two."), say("Three.")]);

    let queued =
        ["Second.", "Third."].map(|text| session.call("session/prompt", json!({"text": text})));

    assert_eq!(each(&queued, "queued"), json!([true, true]));
    let queue = json!([
        {"turnId": queued[0]["turnId"], "text": "Second."},
        {"turnId": queued[1]["turnId"], "text": "Third."},
    ]);
    assert_has(&session.get(), json!({"status": "running", "turnId": first, "queue": queue}));
    assert_has(&session.events("turn.queued").into(), queue);
    gate.open();
    assert_eq!(
        session.call("session/wait", json!({}))["text"],
        "Three.",
        "the default is the newest turn"
    );
    assert_eq!(session.wait(queued[0]["turnId"].text())["text"], "Two.");
    assert_eq!(session.wait(&first)["text"], "So far, so good.");
    assert_lacks(daemon.model.request(1).all_text(), "Third.");
}

#[test]
fn a_failed_turn_does_not_take_the_queue_with_it() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    daemon.model.script([Reply::error(400, "No.").after(&gate), say("Yes.")]);
    let session = daemon.session();
    let turns = ["First.", "Second."].map(|text| session.prompt(text));

    gate.open();

    assert_eq!(turns.map(|turn| session.wait(&turn)["outcome"].clone()), ["failed", "completed"]);
}

#[test]
fn prompts_sent_without_waiting_run_in_the_order_sent() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    let session = daemon.session_with(json!({"name": "busy"}));
    daemon.restart();
    let texts: Vec<_> = (0..30).map(|number| format!("Prompt {number}.")).collect();
    let mut client = daemon.connect();

    for (text, session_id) in
        texts.iter().zip(["busy", &session.id, &session.id[..8]].iter().cycle())
    {
        client.send("session/prompt", json!({"sessionId": session_id, "text": text}));
    }
    client.call("session/wait", session.params(json!({})));

    assert_eq!(each(&session.events("user.message"), "text"), json!(texts));
}

#[test]
fn steering_texts_join_the_running_turn_after_its_step() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    daemon.model.script([call("glob", json!({"pattern": "*"})).after(&gate), say("Left and up.")]);
    let session = daemon.session();
    let turn = session.prompt("Walk.");
    daemon.model.request(0);

    assert_eq!(steer(&session, "Go left."), json!({"turnId": turn, "queued": false}));
    assert_eq!(steer(&session, "And up.")["turnId"], turn);
    gate.open();

    assert_eq!(session.wait(&turn)["text"], "Left and up.");
    let request = daemon.model.request(1);
    assert_eq!(request.roles(), ["system", "user", "assistant", "tool", "user"]);
    assert_contains(request.last_text(), "Go left.");
    assert_contains(request.last_text(), "And up.");
    assert_eq!(
        each(&session.events("user.message"), "text"),
        json!(["Walk.", "Go left.", "And up."])
    );
}

#[test]
fn a_steering_text_that_comes_during_the_final_answer_is_still_answered() {
    let daemon = Daemon::start();
    let (session, gate) = (daemon.session(), Gate::default());
    let turn = session.start_held("Walk.", &gate);
    daemon.model.script([say("Left it is.")]);

    steer(&session, "Go left.");
    gate.open();

    assert_eq!(session.wait(&turn)["text"], "Left it is.");
}

#[test]
fn steering_never_loses_a_text_that_races_with_the_end_of_a_turn() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    let session = daemon.session();
    let texts: Vec<_> = (0..100).map(|number| format!("Text {number}.")).collect();

    let turns: Vec<_> = texts.iter().map(|text| steer(&session, text)["turnId"].take()).collect();

    assert_eq!(session.wait(turns[99].text())["outcome"], "completed");
    let said = session.events("user.message");
    assert_eq!((each(&said, "text"), each(&said, "turnId")), (json!(texts), json!(turns)));
    assert_contains(daemon.model.last_request().last_text(), "Text 99.");
}

#[test]
fn a_repeated_key_gives_the_first_reply_and_sends_nothing() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    daemon.model.script([say("Once.").after(&gate), say("Another session.")]);
    let session = daemon.session();
    let prompt = || session.call("session/prompt", json!({"text": "Deploy.", "key": "deploy-1"}));
    let first = prompt();

    assert_eq!(prompt(), first, "while it runs");
    gate.open();
    session.wait(first["turnId"].text());
    assert_eq!(prompt(), first, "when it is over");
    daemon.crash_and_restart();
    assert_eq!(prompt(), first, "after a restart");

    assert_eq!(session.events("user.message").len(), 1);
    assert_eq!(
        daemon.session().run_with("Deploy.", json!({"key": "deploy-1"}))["text"],
        "Another session."
    );
}

#[test]
fn a_key_also_covers_queued_and_steering_prompts() {
    let daemon = Daemon::start();
    let session = daemon.session();
    session.start_hanging("Go.");

    for delivery in ["steer", "queue"] {
        let params = json!({"text": delivery, "delivery": delivery, "key": delivery});
        assert_eq!(
            session.call("session/prompt", params.clone()),
            session.call("session/prompt", params)
        );
    }

    assert_eq!(session.cancel()["unsent"], json!(["steer", "queue"]));
}

#[test]
fn overrides_hold_for_their_turn_only() {
    let daemon = Daemon::start();
    daemon.model.script([
        shell("touch first"),
        say("Done."),
        shell("touch second"),
        say("Denied."),
    ]);
    let session = daemon.session_with(json!({"onAsk": "deny"}));

    let open = session.run_with("First.", json!({"overrides": {"trust": true, "onAsk": "allow"}}));
    let closed = session.run("Second.");

    assert!(daemon.exists("first") && !daemon.exists("second"));
    assert_eq!((open["denials"].list().len(), closed["denials"].list().len()), (0, 1));
    assert_has(&session.get(), json!({"onAsk": "deny", "trusted": false}));
}

#[test]
fn the_deny_rules_of_a_prompt_add_to_those_of_the_session() {
    let daemon = Daemon::start();
    let write = |path| json!({"path": path, "content": ""});
    let all = call("write_file", write("a"))
        .call("write_file", write("b"))
        .call("write_file", write("c"));
    daemon.model.script([all, say("Done.")]);
    let session = daemon.session_with(json!({"trust": true, "deny": ["write_file(a)"]}));

    session.run_with("Write.", json!({"overrides": {"deny": ["write_file(b)"]}}));

    assert_eq!(["a", "b", "c"].map(|path| daemon.exists(path)), [false, false, true]);
}

#[test]
fn steering_does_not_change_the_settings_of_the_running_turn() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    daemon.model.script([say("Wait.").after(&gate), shell("touch ran"), say("Denied.")]);
    let session = daemon.session_with(json!({"onAsk": "deny"}));
    let turn = session.prompt("Go.");
    daemon.model.request(0);

    session.prompt_with("Run it.", json!({"delivery": "steer", "overrides": {"onAsk": "allow"}}));
    gate.open();

    assert_eq!(session.wait(&turn)["denials"].list().len(), 1);
    assert!(!daemon.exists("ran"));
}

#[test]
fn a_bad_prompt_is_refused_and_leaves_no_trace() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let before = session.get();
    for (params, code, cause) in [
        (json!({}), -32602, "text"),
        (json!({"text": " \n"}), -32602, "empty"),
        (json!({"text": "Go.", "delivery": "pigeon"}), -32602, "steer"),
        (json!({"text": "Go.", "overrides": {"denny": []}}), -32602, "denny"),
        (json!({"text": "Go.", "overrides": {"deny": ["run_shell("]}}), -32602, "run_shell("),
        (json!({"text": "Go.", "overrides": {"provider": "nobody"}}), -32005, "nobody"),
    ] {
        let error = session.refused("session/prompt", params);

        assert_eq!(error.code, code, "{error:?}");
        assert_contains(error.message, cause);
    }
    assert_eq!(session.get(), before);
}

#[test]
fn waiting_for_a_turn_that_does_not_exist_is_an_error() {
    let daemon = Daemon::start();
    let session = daemon.session();

    assert_eq!(session.refused("session/wait", json!({})).code, -32001);
    assert_eq!(session.refused("session/wait", json!({"turnId": "none"})).code, -32001);
}
