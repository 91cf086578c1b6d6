//! Taking back a part of a file's change.

use super::*;

const OLD: &str = "one\r\ntwo\r\nthree\r\n";
const NEW: &str = "1\r\ntwo\r\n3\r\n";
const HALF: &str = "one\r\ntwo\r\n3\r\n";

fn part(expected: &str, content: &str) -> Value {
    json!({"path": "file", "expected": expected, "content": content})
}

#[test]
fn a_hunk_leaves_its_own_turn_and_undo_and_redo_still_work() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("file", OLD);
    let first = write(&session, &[("file", NEW)]);
    let second = chat(&session, "hello");

    session.call("session/revert", part(NEW, HALF));
    daemon.crash_and_restart();

    assert_eq!(daemon.read("file"), HALF);
    let of_turn = |id: &str| session.call("session/changes", json!({"turnId": id, "path": "file"}));
    let left = json!([{"before": OLD, "after": HALF, "conflict": false}]);
    assert_has(&of_turn(&first)["files"], left);
    assert_eq!(of_turn(&second)["files"], json!([]));
    let event = json!({"toTurnId": first, "partial": true, "restored": paths(&daemon, &["file"])});
    assert_has(&session.events("session.rewound")[0], event);

    rewind(&session, json!({"turnId": first}));
    assert_eq!(daemon.read("file"), OLD);
    redo(&session);
    assert_eq!(daemon.read("file"), HALF);
    redo(&session);
    assert_eq!(daemon.read("file"), NEW);
    assert_has(&of_turn(&first)["files"], json!([{"after": NEW, "conflict": false}]));
}

#[test]
fn the_model_is_told_which_part_was_taken_back() {
    let daemon = Daemon::start();
    let session = daemon.session();
    write(&session, &[("file", "kept\nunwanted\n")]);

    session.call("session/revert", part("kept\nunwanted\n", "kept\n"));

    chat(&session, "next");
    let told = daemon.model.last_request().body.to_string();
    assert_contains(&told, "took back a part of your changes to file");
    assert_contains(&told, "-unwanted");
}

#[test]
fn a_part_is_not_taken_from_a_text_that_the_client_has_not_seen() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("file", OLD);
    assert_eq!(session.refused("session/revert", part(OLD, HALF)).code, INVALID);
    write(&session, &[("file", NEW)]);

    assert_eq!(session.refused("session/revert", part(OLD, HALF)).code, INVALID);
    assert_eq!(daemon.read("file"), NEW);
    daemon.write("file", "mine");
    for expected in [NEW, "mine"] {
        let refusal = session.refused("session/revert", part(expected, HALF));
        assert_contains(refusal.message, "has changed since");
    }

    assert_eq!(daemon.read("file"), "mine");
    assert!(session.events("session.rewound").is_empty());
}
