//! Files whose names a model can't type as they are, or that lie behind links.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use super::*;

#[test]
fn the_plain_form_of_a_name_leads_to_the_real_one_and_makes_no_twin() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("1\u{202f}PM.txt", "text");
    daemon.write("cafe\u{301}/menu", "text");
    for (typed, offered) in [
        ("1 PM.txt", r#""1\u202fPM.txt""#),
        ("café/menu", r#""cafe\u0301/menu""#),
        ("café/new", r#""cafe\u0301/new""#),
    ] {
        assert_contains(output(&session, "read_file", json!({"path": typed})), offered);
        let written = output(&session, "write_file", json!({"path": typed, "content": "twin"}));
        assert_contains(written, offered);
        assert!(!daemon.exists(typed));
    }
}

#[test]
fn a_search_finds_names_with_brackets_and_names_the_links_that_it_left() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("app/[lang]/page.tsx", "");
    daemon.write("../code/a.rs", "needle");
    symlink("../code", daemon.workspace.join("src")).unwrap();

    let pages = output(&session, "glob", json!({"pattern": "app/[lang]/**/*.tsx"}));
    assert_eq!(pages, "app/[lang]/page.tsx\n");
    for (tool, pattern) in [("grep", "needle"), ("glob", "*.rs")] {
        let text = output(&session, tool, json!({"pattern": pattern}));
        assert_contains(text, "[Links not followed: src.");
    }
    let arguments = json!({"pattern": "needle", "path": "src", "glob": "src/*.rs"});
    assert_contains(output(&session, "grep", arguments), "a.rs\n1:needle");
}

#[test]
fn every_call_through_a_link_to_a_latin_1_name_has_a_result() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let file = daemon.write(OsStr::from_bytes(b"../caf\xE9/file"), "text\n");
    symlink(file.parent().unwrap(), daemon.workspace.join("link")).unwrap();

    assert_eq!(output(&session, "read_file", json!({"path": "link/file"})), "1\ttext\n");
    assert_contains(output(&session, "grep", json!({"pattern": "text", "path": "link"})), "\n1:");
    assert_contains(bash(&session, "cat link/file"), "text");
    let inside = json!({"command": "cat file", "working_dir": "link"});
    assert_contains(output(&session, "run_shell", inside), "UTF-8");
    let written = output(&session, "write_file", json!({"path": "link/new", "content": ""}));
    assert_contains(written, "is not UTF-8");

    let asking = daemon.session_with(json!({"trust": true}));
    daemon.model.script([call("read_file", json!({"path": "link/file"})), say("Done.")]);
    let unsaved = json!({"type": "text", "path": "link/file", "text": "draft", "unsaved": true});
    let turn = asking.prompt_with("Read it.", json!({"attachments": [unsaved]}));
    let ask = asking.watch().until("ask.opened");
    assert_contains(ask["paths"][0].text(), "caf\u{fffd}/file");
    asking.answer(&ask, "always");
    assert_eq!(asking.wait(&turn)["text"], "Done.");
}
