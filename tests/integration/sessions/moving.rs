//! Moving a session to another folder.

use std::fs;

use crate::support::*;

#[test]
fn a_session_follows_its_renamed_folder_and_so_does_undo() {
    let daemon = Daemon::start();
    let (old, new) = (daemon.workspace.join("old"), daemon.workspace.join("new"));
    daemon.write("old/a.txt", "one\n");
    let session = daemon.session_with(json!({"name": "s", "cwd": old, "onAsk": "allow"}));
    daemon.model.script([
        call("read_file", json!({"path": "a.txt"})),
        call("write_file", json!({"path": "a.txt", "content": "two\n"})),
        say("Edited."),
        shell("pwd > where"),
        say("Here."),
    ]);
    let first = session.run("Edit.")["turnId"].take();
    let mut watch = session.watch();
    fs::rename(&old, &new).unwrap();
    assert_contains(daemon.cxagent(&["run", "--resume", "s", "go"]).stderr, "--cwd DIR");

    daemon.cxagent(&["run", "--resume", "s", "--cwd", "new", "--yes", "Where?"]).exits(0);

    let path = new.to_str().unwrap();
    assert_eq!(daemon.read("new/where").trim(), path);
    assert_contains(daemon.model.last_request().all_text(), path);
    watch.until_match(|event| event["type"] == "session.updated" && event["cwd"] == path);
    daemon.crash_and_restart();
    let listed = |cwd| daemon.call("session/list", json!({"cwd": cwd}))["sessions"].take();
    assert_has(&listed(&new), json!([{"id": session.id, "cwd": new}]));
    assert_eq!(listed(&old), json!([]));
    session.call("session/rewind", json!({"turnId": first}));
    assert_eq!(daemon.read("new/a.txt"), "one\n");
}

#[test]
fn a_move_needs_a_folder_and_an_idle_session_and_takes_no_trust_along() {
    let daemon = Daemon::start();
    let other = daemon.root.join("other");
    let session = daemon.session_with(json!({"trust": true}));
    assert_eq!(session.refused("session/configure", json!({"cwd": other})).code, -32602);
    fs::create_dir(&other).unwrap();
    session.start_hanging("Go.");
    assert_eq!(session.refused("session/configure", json!({"cwd": other})).code, -32003);
    session.call("session/configure", json!({"cwd": daemon.workspace}));
    session.cancel();

    let moved = session.call("session/configure", json!({"cwd": other}));

    assert_has(&moved, json!({"cwd": other, "trusted": false}));
    assert_eq!(session.call("session/fork", json!({}))["cwd"], json!(other));
}

#[test]
fn deny_rules_and_distrust_follow_a_rename_but_trust_and_allow_rules_do_not() {
    let daemon = Daemon::start();
    let old = daemon.workspace.join("old");
    let new = daemon.workspace.join("new");
    let files = ["relative.txt", "absolute.txt", "sub/below.txt"];
    for file in files {
        daemon.write(old.join(file), "hush\n");
    }
    let absolute = format!("read_file({}/absolute.txt)", old.display());
    for args in [
        &["trust", "old"][..],
        &["untrust", "old/sub"],
        &["rules", "add", "allow", "run_shell(make *)", "--cwd", "old"],
        &["rules", "add", "deny", "read_file(relative.txt)", "--cwd", "old"],
        &["rules", "add", "deny", &absolute, "--cwd", "old"],
        &["rules", "add", "deny", "read_file(below.txt)", "--cwd", "old/sub"],
    ] {
        daemon.cxagent(args).exits(0);
    }
    let session = daemon.session_with(json!({"cwd": old.join("sub"), "onAsk": "allow"}));
    fs::rename(&old, &new).unwrap();

    session.call("session/configure", json!({"cwd": new.join("sub")}));

    daemon.model.script(files.map(|file| call("read_file", json!({"path": new.join(file)}))));
    daemon.model.script([say("Refused.")]);
    session.run("Read them.");
    for step in 1..=files.len() {
        assert_contains(daemon.model.request(step).last_text(), "The deny rule");
    }
    assert_lacks(daemon.cxagent(&["rules", "list", "--cwd", "new"]).exits(0).stdout, "make");
    assert_eq!(daemon.session_with(json!({"cwd": new})).get()["trusted"], false);
    daemon.cxagent(&["trust", "new"]).exits(0);
    assert_eq!(session.get()["trusted"], false);
}
