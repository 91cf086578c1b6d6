//! Reading, searching and editing files as people really save them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::*;

fn replacing(pattern: &str, replacement: &str) -> Value {
    json!({"path": "file", "pattern": pattern, "replacement": replacement})
}

fn writing(content: &str) -> Value {
    json!({"path": "file", "content": content})
}

#[test]
fn a_bom_is_never_seen_and_stays_single() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("file", "\u{feff}one\n");

    assert_eq!(output(&session, "read_file", json!({"path": "file"})), "1\tone\n");
    assert_eq!(
        output(&session, "grep", json!({"pattern": "^one", "regex": true})),
        "file\n1:one\n"
    );
    output(&session, "replace_in_file", replacing("one", "two"));
    assert_eq!(daemon.read("file"), "\u{feff}two\n");
    output(&session, "write_file", writing("three\n"));
    assert_eq!(daemon.read("file"), "\u{feff}three\n");
    assert_lacks(daemon.model.last_request().all_text(), "\u{feff}");
}

#[test]
fn a_replacement_keeps_line_ends_tabs_and_modes() {
    let daemon = Daemon::start();
    let session = daemon.session();
    for (mode, old, pattern, replacement, new) in [
        (0o644, "a\r\nb\r\nc\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\n"),
        (0o755, "a\nb", "a", "x", "x\nb"),
        (0o600, "a\nb\n\n", "a", "x", "x\nb\n\n"),
        (
            0o644,
            "\tif a:\n\t\tb\n",
            "    if a:\n        b",
            "    if a:\n        c",
            "\tif a:\n\t\tc\n",
        ),
    ] {
        let file = daemon.write("file", old);
        fs::set_permissions(&file, Permissions::from_mode(mode)).unwrap();
        let result = finished(&session, "replace_in_file", replacing(pattern, replacement));
        assert!(result["diff"].text().starts_with("--- a/file\n+++ b/file\n@@"), "{result}");
        assert_eq!(daemon.read("file"), new);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, mode);
    }
}

#[test]
fn a_huge_line_is_cut_and_says_so() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let half = "x".repeat(2_500_000);
    daemon.write("file", format!("{half}NEEDLE{half}"));

    let found = output(&session, "grep", json!({"pattern": "NEEDLE"}));
    let read = output(&session, "read_file", json!({"path": "file"}));

    assert_contains(&found, "xNEEDLEx");
    for text in [found, read] {
        assert!(
            text.len() < 5000 && text.contains("[line cut") && text.contains("5000006"),
            "{text}"
        );
    }
}

#[test]
fn two_replacements_in_one_reply_both_land() {
    let daemon = Daemon::start();
    daemon.write("file", "one\ntwo\n");
    let first = call("replace_in_file", replacing("one", "1"));
    daemon.model.script([first.call("replace_in_file", replacing("two", "2")), say("Done.")]);

    daemon.session().run("Use digits.");

    assert_eq!(daemon.read("file"), "1\n2\n");
}

#[test]
fn replacements_from_several_sessions_all_land() {
    let daemon = Daemon::start();
    daemon.write("file", "a\nb\nc\nd\n");
    let gate = Gate::default();
    let held = gate.clone();
    daemon.model.respond(move |request| match request.roles().last() {
        Some(&"tool") => say("Done."),
        _ => {
            let letter = request.last_text().chars().last().unwrap().to_string();
            call("replace_in_file", replacing(&letter, &letter.to_uppercase())).after(&held)
        }
    });
    let turns = ["a", "b", "c", "d"].map(|letter| {
        let session = daemon.session();
        (session.prompt(letter), session)
    });

    gate.open();
    for (turn, session) in turns {
        session.wait(&turn);
    }

    assert_eq!(daemon.read("file"), "A\nB\nC\nD\n");
}

#[test]
fn what_the_user_saved_after_a_read_is_kept_even_across_a_restart() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("file", "one\n");
    output(&session, "read_file", json!({"path": "file"}));
    daemon.write("file", "mine\n");
    daemon.restart();

    assert_contains(output(&session, "write_file", writing("two\n")), "Read it again.");
    assert_eq!(daemon.read("file"), "mine\n");

    output(&session, "read_file", json!({"path": "file"}));
    output(&session, "write_file", writing("two\n"));
    output(&session, "write_file", writing("three\n"));
    assert_eq!(daemon.read("file"), "three\n");
}

#[test]
fn what_the_user_saved_while_an_approval_waited_is_kept() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({}));
    daemon.write("file", "one\n");
    daemon.model.script([call("replace_in_file", replacing("one", "two")), say("Done.")]);
    let mut events = session.watch();
    session.prompt("Change it.");

    let ask = events.until("ask.opened");
    assert_contains(ask["diff"].text(), "-one\n+two\n");
    daemon.write("file", "one\nmine\n");
    session.answer(&ask, "allow");
    events.until("turn.ended");

    assert_eq!(daemon.read("file"), "one\nmine\n");
    assert_contains(daemon.model.last_request().last_text(), "Read it again.");
}

#[test]
fn an_image_reaches_the_model_as_an_image() {
    let daemon = Daemon::start();
    daemon.write("dot.gif", b"GIF89a\x01\0\x01\0\0\0\0;");

    output(&daemon.session(), "read_file", json!({"path": "dot.gif"}));

    let body = daemon.model.last_request().body.to_string();
    assert_contains(body, r#""url":"data:image/gif;base64,R0lGODlhAQABAAAAADs=""#);
}
