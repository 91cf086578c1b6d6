//! The loop: what happens between a prompt and its answer.

mod calls;
mod cancel;
mod going_on;
mod limits;
mod logging;
mod output_schema;
mod until;

use crate::support::*;

#[test]
fn a_turn_reads_edits_runs_and_answers() {
    let daemon = Daemon::start();
    let file = daemon.write("sum.sh", "echo $((2 - 2))\n");
    daemon.model.script([
        say("Let me look.").call("read_file", json!({"path": "sum.sh"})).usage(100, 1),
        call("replace_in_file", json!({"path": "sum.sh", "pattern": "-", "replacement": "+"}))
            .usage(200, 2),
        shell("sh sum.sh").usage(300, 3),
        think("Four.").say("It prints ").say("4 now.").usage(400, 4),
    ]);
    let session = daemon.session();

    let ended = session.run("Fix the sum.");

    let usage = json!({"inputTokens": 1000, "cachedTokens": 0, "outputTokens": 10});
    assert_has(&ended, json!({"outcome": "completed", "text": "It prints 4 now.", "usage": usage}));
    assert_has(&ended, json!({"changedFiles": [file], "denials": [], "error": null}));
    assert_has(&session.get(), json!({"status": "idle", "usage": usage, "turnId": null}));
    assert_contains(daemon.model.request(1).last_text(), "echo $((2 - 2))");
    assert_contains(daemon.model.request(3).last_text(), "4");
    assert_eq!(session.events("turn.ended"), [ended]);
    assert_settled(&session.log());
}

#[test]
fn the_events_of_a_turn_come_in_order_and_name_it() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "one\n");
    let read = think("Hm.").raw_call(Some("c1"), "read_file", r#"{"path": "a.txt"}"#);
    daemon.model.script([read, say("One.")]);
    let session = daemon.session();

    let turn = session.run("Read a.txt.")["turnId"].clone();

    let mut log = session.log();
    log.retain(|event| event["type"] != "session.updated" && event["type"] != "usage.added");
    let call = json!({"callId": "c1", "name": "read_file", "arguments": {"path": "a.txt"}});
    assert!(log.iter().all(|event| event["turnId"] == turn && event["time"].text().ends_with('Z')));
    assert_has(
        &log.into(),
        json!([
            {"type": "turn.started", "continues": null},
            {"type": "user.message", "text": "Read a.txt.", "origin": "user"},
            {"type": "reasoning.delta", "text": "Hm."},
            {"type": "assistant.message", "text": "", "toolCalls": [call]},
            {"type": "tool.started", "callId": "c1", "name": "read_file", "approvedBy": "boundary"},
            {"type": "tool.finished", "callId": "c1", "isError": false},
            {"type": "assistant.delta", "text": "One."},
            {"type": "assistant.message", "text": "One.", "toolCalls": [], "partial": null},
            {"type": "turn.ended", "outcome": "completed"},
        ]),
    );
}

#[test]
fn a_flood_of_deltas_arrives_whole_and_in_order() {
    let daemon = Daemon::start();
    let words: Vec<_> = (0..3000).map(|number| format!("{number}é ")).collect();
    daemon.model.script([words.iter().fold(Reply::chat(), |reply, word| reply.say(word))]);
    let session = daemon.session();

    let ended = session.run("Count.");

    let deltas: String =
        session.events("assistant.delta").iter().map(|delta| delta["text"].text()).collect();
    assert_eq!(deltas, words.concat());
    assert_eq!(ended["text"].text().trim_end(), words.concat().trim_end());
}

#[test]
fn a_reply_without_text_leaves_no_empty_message_behind() {
    for silent in [think("Only thoughts."), Reply::chat(), say(" \n")] {
        let daemon = Daemon::start();
        daemon.model.respond(move |_| silent.clone());
        let session = daemon.session();
        session.run("First.");
        assert!(daemon.model.requests().len() <= 4, "a silent model is asked only a few times");

        daemon.model.script([say("Here.")]);

        assert_has(&session.run("Second."), json!({"outcome": "completed", "text": "Here."}));
        assert_contains(daemon.model.last_request().all_text(), "First.");
    }
}

#[test]
fn a_failed_turn_names_the_cause_and_leaves_the_session_usable() {
    let daemon = Daemon::start();
    daemon.model.script([Reply::error(400, "The model is out to lunch"), say("Back.")]);
    let session = daemon.session();

    let failed = session.run("First.");

    assert_has(&failed, json!({"outcome": "failed", "error": {"kind": "provider"}}));
    assert_contains(failed["error"]["message"].text(), "out to lunch");
    assert_eq!(session.run("Second.")["text"], "Back.");
}

#[test]
fn the_text_of_a_retried_request_is_not_kept() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    daemon.model.script([say("A false start").hold(&gate).cut(), say("Whole."), say("Again.")]);
    let session = daemon.session();
    let turn = session.prompt("First.");
    let mut watch = session.watch();
    watch.until("assistant.delta");

    gate.open();

    watch.until("step.retrying");
    assert_eq!(watch.until("assistant.message")["text"], "Whole.");
    assert_eq!(session.wait(&turn)["text"], "Whole.");
    session.run("Second.");
    assert_eq!(daemon.model.request(2).texts("assistant"), ["Whole."]);
}

#[test]
fn an_answer_that_hit_the_output_limit_is_marked_as_partial() {
    let daemon = Daemon::start();
    daemon.model.script([say("The first half").finish("length")]);
    daemon.model.respond(|_| say("The rest."));
    let session = daemon.session();

    session.run("Go on at length.");

    assert_has(
        &session.events("assistant.message")[0],
        json!({"text": "The first half", "partial": true}),
    );
}
