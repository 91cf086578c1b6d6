//! The composer's editor, history search, pastes, images and keys.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use super::*;

const CTRL_G: &str = "\x07";
const CTRL_R: &str = "\x12";
const CTRL_V: &str = "\x16";
const LEFT: &str = "\x1b[D";

fn with_editor(command: &str) -> Daemon {
    Daemon::prepare().with_env("EDITOR", command).started()
}

fn picture(daemon: &Daemon, name: &str) -> String {
    let path = daemon.workspace.join(name);
    image::RgbImage::new(4, 4).save(&path).unwrap();
    path.display().to_string()
}

fn sent_images(daemon: &Daemon) -> usize {
    json!(daemon.model.last_request().messages().last())
        .to_string()
        .matches("data:image/png")
        .count()
}

fn long_text() -> String {
    (1..=500).map(|line| format!("line {line} of the log\n")).collect()
}

#[test]
fn the_editor_gets_the_pastes_and_every_key_and_images_stay() {
    let daemon = with_editor("sh ./edit.sh --wait");
    daemon.write("edit.sh", r#"cp "$2" seen; echo "editing $1"; head -n 200 >> "$2""#);
    let session = session(&daemon);
    daemon.model.script([say("Seen.")]);
    let terminal = attach(&daemon);
    terminal.paste(&format!("'{}' ", picture(&daemon, "a shot.png"))).paste(&long_text());
    terminal.shows("[image 1: a shot.png][paste 1: 500 lines]");

    terminal.keys("\x18\x05").shows("editing --wait").keys(&"typed\r".repeat(199)).keys("why?\r");

    terminal.has_cursor_after("  why?").send("").shows("Seen.");
    let draft = format!("[image 1: a shot.png]{}", long_text());
    assert_eq!(daemon.read("seen"), draft);
    let sent = format!("{draft}{}why?", "typed\n".repeat(199));
    assert_eq!(session.events("user.message")[0]["text"], sent);
    assert_eq!(sent_images(&daemon), 1);
}

#[test]
fn an_editor_that_fails_or_is_interrupted_leaves_the_draft() {
    let daemon = with_editor("sh ./edit.sh");
    let _session = session(&daemon);
    let terminal = attach(&daemon);

    daemon.write("edit.sh", r#"echo other > "$1"; exit 1"#);
    terminal.keys("a draft").keys(CTRL_G).shows("The draft is unchanged").shows("› a draft");
    daemon.write("edit.sh", "echo waiting; exec cat");
    terminal.keys(CTRL_G).shows("waiting").keys("\x03").shows("130").shows("› a draft");
    daemon.write("edit.sh", r#"echo '!echo $((6*7))' > "$1""#);
    terminal.keys(CTRL_G).shows("Shell command").send("").shows("42");
}

#[test]
fn ctrl_r_finds_an_earlier_prompt_and_keeps_the_draft() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    daemon.model.respond(|_| say("Done."));
    let terminal = attach(&daemon);
    terminal.send("port the Parser").send("test the parser").send("other").shows("▌ other");

    terminal.keys("draft").keys(CTRL_R).shows("History").keys("parser").shows("2 of 3");
    terminal.keys(CTRL_R).shows("› port the Parser").send("").lacks("History");

    terminal.has_cursor_after("› port the Parser").keys(&DOWN.repeat(3)).shows("› draft");
}

#[test]
fn a_bitmap_on_the_clipboard_is_converted_and_a_missing_clipboard_is_explained() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    attach(&daemon).keys(CTRL_V).shows("there is no desktop here");

    let daemon = Daemon::prepare();
    let path = format!("{}:/usr/bin:/bin", daemon.workspace.display());
    let daemon = daemon.with_env("WAYLAND_DISPLAY", "none").with_env("PATH", path).started();
    picture(&daemon, "copied.bmp");
    let script = "#!/bin/sh\ncase $* in --list-types) echo image/bmp;; *bmp) cat copied.bmp;; esac";
    set_permissions(daemon.write("wl-paste", script), Permissions::from_mode(0o755)).unwrap();
    let _session = session(&daemon);
    daemon.model.script([say("Seen."), say("Nothing.")]);
    let terminal = attach(&daemon);

    terminal.keys(CTRL_V).shows("[image 1: 1 KiB]").send(" what?").shows("Seen.");
    assert_eq!(sent_images(&daemon), 1);
    terminal.keys(CTRL_V).shows("[image 2").keys("\x7f").send("and now?").shows("Nothing.");
    assert_eq!(sent_images(&daemon), 0);
}

#[test]
fn lines_and_folders_are_attached() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    daemon.write("src/a b.rs", "one\ntwo\nthree\nfour\n");
    daemon.write("src/deep/c.rs", "five\nsix\n");
    daemon.model.script([say("Seen.")]);
    let terminal = attach(&daemon);

    terminal.send("see @\"src/a b.rs\":2-3, @src/deep/c.rs:2 and @src/").shows("Seen.");

    terminal.shows("attached src/a b.rs:2-3").shows("attached src/\n");
    let sent = daemon.model.last_request().last_text();
    for part in
        ["lines=\"2-3\">\ntwo\nthree\n</", "lines=\"2-2\">\nsix\n</", ">\na b.rs\ndeep/\n</"]
    {
        assert_contains(&sent, part);
    }
    terminal.send("@src/deep/c.rs:7-9").shows("it ends at line 2").shows("› @src/deep/c.rs:7-9");
}

#[test]
fn lines_pasted_without_brackets_are_one_draft() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.model.script([say("Seen.")]);
    let terminal = attach(&daemon);

    terminal.keys("a\r\tb\rc\r").shows("› a\n      b\n  c\n");
    terminal.send("d").shows("Seen.");

    assert_eq!(each(&session.events("user.message"), "text"), json!(["a\n\tb\nc\nd"]));
}

#[test]
fn the_question_after_a_long_paste_stays_in_sight() {
    let daemon = Daemon::start();
    let session = session(&daemon);
    daemon.model.script([say("Seen."), say("Again.")]);
    let terminal = attach(&daemon);

    terminal.paste(&long_text()).send("what failed?").shows("▌ what failed?").shows("Completed");

    // A terminal that never saw the paste gets the prompt back as one text.
    let other = attach(&daemon);
    other
        .send("/rewind")
        .shows("Go back")
        .send("")
        .has_cursor_after("› line 1 of the log[text 1: 500 lines]what failed?");
    daemon.model.expect_rebuild();
    other.send("").shows("Again.");
    let prompts = session.events("user.message");
    assert_eq!(prompts[0]["text"], prompts[1]["text"]);
}

#[test]
fn the_terminals_cursor_is_at_the_caret() {
    let daemon = Daemon::start();
    let _session = session(&daemon);
    let terminal = attach(&daemon);

    terminal.keys("日本語").has_cursor_after("› 日本語").keys(LEFT).has_cursor_after("› 日本");
    terminal.keys("\nab").has_cursor_after("  ab");
    terminal.keys(CTRL_O).lacks("ab語").keys("q").has_cursor_after("  ab");
    assert_once(&terminal, &["cxagent 0.", "ab語"]);
}

#[test]
fn vi_keys_edit_the_draft_and_the_first_esc_cancels_nothing() {
    let daemon = Daemon::start_with(json!({"ui": {"keys": "vi"}}));
    let session = session(&daemon);
    let terminal = attach(&daemon);
    session.start_hanging("wait");

    terminal.shows("INSERT").keys("fix the old bug").keys(ESC).shows("NORMAL");
    terminal.keys("bbcwnew").shows("INSERT").keys("\x1b0x").shows("› ix the new bug");
    terminal.keys("u").shows("› fix the new bug").send("").shows("queued: fix the new bug");
    assert!(session.events("turn.ended").is_empty());

    terminal.shows("INSERT").keys(ESC).shows("NORMAL").keys(ESC).shows("Cancelled");
}
