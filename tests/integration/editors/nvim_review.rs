//! Reviewing in Neovim: amending an edit, taking changes back, and merging.

use super::nvim::nvim;
use super::*;

fn rewrite(path: &str, content: &str) -> Reply {
    call("read_file", json!({"path": path}))
        .call("write_file", json!({"path": path, "content": content}))
}

#[test]
#[ignore = "needs nvim"]
fn an_edit_is_amended_side_by_side_and_keeps_its_line_endings() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "\u{feff}one\r\ntwo\r\n");
    daemon.model.script([rewrite("a.txt", "one\n2\n"), write("b.txt"), say("Done.")]);
    let session = daemon.session_with(json!({}));
    let mut editor = nvim(&daemon, "amends");

    editor.until_stdout("typed");
    session.answer(&session.get()["asks"][0], "deny");

    editor.finish().exits(0);
    assert_eq!(daemon.read("a.txt"), "\u{feff}one\r\nmine\r\n");
    assert_eq!(session.events("ask.closed")[0]["amended"], true);
    assert!(!daemon.exists("b.txt"));
}

#[test]
#[ignore = "needs nvim"]
fn changes_are_listed_compared_and_taken_back_by_hunk_and_by_file() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "one\r\ntwo\r\nthree\r\nfour\r\n");
    daemon.write("gone.txt", "kept\n");
    let first = rewrite("a.txt", "ONE\ntwo\nthree\nFOUR\n");
    daemon.model.script([first, say("First."), shell("rm gone.txt"), say("Second.")]);
    let session = daemon.session();
    session.run("Edit");
    session.run("Remove");

    nvim(&daemon, "reviews").finish().exits(0);

    assert_eq!(daemon.read("a.txt"), "one\r\ntwo\r\nthree\r\nfour\r\n");
    assert_eq!(daemon.read("gone.txt"), "kept\n");
    assert_eq!(session.call("session/changes", json!({}))["files"], json!([]));
}

#[test]
#[ignore = "needs nvim"]
fn any_hunk_of_any_two_texts_can_be_taken_back() {
    nvim(&Daemon::prepare(), "hunks").finish().exits(0);
}

#[test]
#[ignore = "needs nvim"]
fn a_worktrees_turn_is_undone_redone_and_merged() {
    let daemon = Daemon::start();
    let script = "git config --global user.name A; git config --global user.email a@example.com
        git init -q; git commit -q --allow-empty -m first";
    let mut git = daemon.command("sh");
    Program::spawn(git.args(["-ec", script]).current_dir(&daemon.workspace)).finish().exits(0);
    daemon.cxagent(&["trust"]).exits(0);
    daemon.model.script([write("a.txt"), say("Written.")]);

    nvim(&daemon, "merges").finish().exits(0);

    assert_eq!(daemon.read("a.txt"), "new\n");
}
