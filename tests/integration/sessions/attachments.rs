//! Files and texts that go along with a prompt.

use crate::support::*;

#[test]
fn files_and_texts_reach_the_model_with_their_places() {
    let daemon = Daemon::start();
    daemon.write("notes.txt", "\u{feff}from the notes\n");
    let outside = daemon.write(daemon.root.join("outside.txt"), "from outside\n");
    daemon.model.script([say("Read.")]);
    let session = daemon.session();
    let attachments = json!([
        {"type": "file", "path": "notes.txt"},
        {"type": "file", "path": outside},
        {"type": "text", "text": "fn selected()", "path": "src/lib.rs", "startLine": 41, "endLine": 43},
        {"type": "text", "text": "from a pipe"},
    ]);

    session.run_with("Review.", json!({"attachments": attachments}));

    let sent = daemon.model.request(0).last_text();
    for part in [
        "Review.",
        "notes.txt",
        "from the notes",
        "from outside",
        "fn selected()",
        "src/lib.rs",
        "41",
        "43",
        "from a pipe",
    ] {
        assert_contains(&sent, part);
    }
    assert_lacks(sent, "\u{feff}");
    let message = &session.events("user.message")[0];
    assert_eq!((message["text"].text(), message["attachments"].list().len()), ("Review.", 4));
}

#[test]
fn a_file_is_read_when_its_prompt_arrives() {
    let daemon = Daemon::start();
    let (session, gate) = (daemon.session(), Gate::default());
    session.start_held("First.", &gate);
    daemon.model.script([say("Read.")]);
    daemon.write("a.txt", "as attached\n");

    let queued =
        session.prompt_with("Second.", json!({"attachments": [{"type": "file", "path": "a.txt"}]}));
    daemon.write("a.txt", "changed since\n");
    gate.open();

    session.wait(&queued);
    assert_contains(daemon.model.request(1).last_text(), "as attached");
}

#[test]
fn an_attachment_that_cannot_be_sent_refuses_the_prompt_and_is_named() {
    let daemon = Daemon::start();
    daemon.write("program.bin", b"\x7fELF\0\0\0\x01");
    nix::unistd::mkfifo(&daemon.workspace.join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    std::fs::File::create(daemon.workspace.join("huge.txt")).unwrap().set_len(1 << 33).unwrap();
    let session = daemon.session();
    let file = |path| (json!({"type": "file", "path": path}), path);
    for (attachment, cause) in [
        file("missing.txt"),
        file("program.bin"),
        file("pipe"),
        file("huge.txt"),
        (json!({"type": "image", "mediaType": "image/png", "data": "not base64!"}), "base64"),
        (json!({"type": "video"}), "video"),
    ] {
        let error = session
            .refused("session/prompt", json!({"text": "Look.", "attachments": [attachment]}));

        assert_contains(error.message, cause);
    }
    assert!(session.events("turn.started").is_empty());
}

#[test]
fn a_file_with_unsaved_changes_cannot_be_edited_in_that_turn() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "old\n");
    let edit = || {
        call("replace_in_file", json!({"path": "./a.txt", "pattern": "old", "replacement": "new"}))
    };
    daemon.model.script([edit(), say("Please save."), edit(), say("Done.")]);
    let session = daemon.session();
    let buffer = json!({"type": "text", "text": "old, and more", "path": "a.txt", "unsaved": true});

    session.run_with("Edit.", json!({"attachments": [buffer]}));

    assert_eq!(daemon.read("a.txt"), "old\n");
    assert_contains(daemon.model.request(1).last_text(), "unsaved");
    session.run("Saved.");
    assert_eq!(daemon.read("a.txt"), "new\n");
}
