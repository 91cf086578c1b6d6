//! What the model knows after a rewind, and the rewinds that are refused.

use super::*;

#[test]
fn the_next_request_is_the_one_that_the_undone_turn_would_have_made() {
    let daemon = Daemon::start();
    let session = daemon.session();
    chat(&session, "one");
    let used = session.get()["context"]["used"].clone();
    // The model is told of this change in the turn that is undone, so it must be told again.
    session.call("session/configure", json!({"edits": "always-ask"}));
    let second = chat(&session, "two");
    let original = daemon.model.last_request().body;
    chat(&session, "three");

    rewind(&session, json!({"turnId": second}));
    daemon.restart();

    assert_eq!(session.get()["context"]["used"], used);
    chat(&session, "two");
    assert_eq!(daemon.model.last_request().body, original);
}

#[test]
fn a_rewind_reaches_behind_a_summary_a_clear_and_another_rewind() {
    let daemon = Daemon::start();
    let session = daemon.session();
    chat(&session, "one");
    chat(&session, "mistake");
    rewind(&session, json!({}));
    chat(&session, "two");
    let third = chat(&session, "three");
    daemon.model.script([say("A summary of all that was said so far, long enough to be taken.")]);
    session.wait(session.command("/compress")["turnId"].text());
    session.command("/clear");
    chat(&session, "four");

    rewind(&session, json!({"turnId": third}));

    assert_eq!(heard(&session), ["one", "two", "next"]);
}

#[test]
fn the_todos_go_back_and_into_a_fork() {
    let daemon = Daemon::start();
    let session = daemon.session();
    for text in ["first", "second"] {
        daemon.model.script([call("todowrite", json!({"todos": [{"text": text}]})), say("Done.")]);
        session.run("Plan.");
    }

    rewind(&session, json!({}));

    for described in [session.get(), session.call("session/fork", json!({}))] {
        assert_has(&described, json!({"todos": [{"text": "first"}]}));
    }
}

#[test]
fn a_restored_file_can_be_written_without_another_read() {
    let daemon = Daemon::start();
    let session = daemon.session();
    write(&session, &[("file", "1")]);
    write(&session, &[("file", "2")]);

    rewind(&session, json!({}));
    write(&session, &[("file", "3")]);

    assert_eq!(daemon.read("file"), "3");
}

#[test]
fn a_prompt_that_is_sent_right_after_a_rewind_runs_after_it() {
    let daemon = Daemon::start();
    let session = daemon.session();
    write(&session, &[("file", "1")]);
    daemon.model.script([say("Hello.")]);
    let mut client = daemon.connect();

    client.send("session/rewind", session.params(json!({})));
    let prompted = client.call("session/prompt", session.params(json!({"text": "next"})));

    session.wait(prompted["turnId"].text());
    assert_eq!(daemon.model.last_request().texts("user"), ["next"]);
}

#[test]
fn a_bad_rewind_is_refused_and_changes_nothing() {
    let daemon = Daemon::start();
    let session = daemon.session();
    write(&session, &[("file", "1")]);
    let undone = chat(&session, "mistake");
    rewind(&session, json!({}));
    let refuse = |params: Value, code, cause| {
        let error = session.refused("session/rewind", params);
        assert_eq!(error.code, code, "{}", error.message);
        assert_contains(error.message, cause);
    };

    refuse(json!({"turnId": undone}), INVALID, "undone already");
    refuse(json!({"turnId": "absent"}), NOT_FOUND, "no turn");
    refuse(json!({"files": false, "conversation": false}), INVALID, "both false");
    session.start_hanging("Wait.");
    let queued = session.prompt("Later.");
    refuse(json!({}), TURN_RUNNING, "cancel it");
    session.cancel();
    refuse(json!({"turnId": queued}), INVALID, "has not started");
    assert_eq!(session.refused("session/command", json!({"line": "/undo all"})).code, INVALID);

    assert!(daemon.exists("file"));
    assert_eq!(session.events("session.rewound").len(), 1);
}
