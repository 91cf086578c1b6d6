//! Showing what a session changed.

use super::*;

#[test]
fn the_net_change_of_a_session_a_turn_and_a_path() {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.write("a", "0\n");
    daemon.write("same", "old\n");
    let first = write(&session, &[("a", "1\n"), ("same", "new\n")]);
    write(&session, &[("a", "2\n"), ("same", "old\n"), ("d/b", "x\n")]);
    daemon.write("d/b", "mine\n");
    let files = |params| session.call("session/changes", params)["files"].clone();

    let all = files(json!({}));

    assert_eq!(each(all.list(), "path"), paths(&daemon, &["a", "d/b"]));
    assert_has(&all[0], json!({"status": "modified", "conflict": false}));
    assert_has(&all[1], json!({"status": "added", "conflict": true}));
    assert_contains(all[0]["diff"].text(), "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-0\n+2\n");
    assert_eq!(all[0]["before"], Value::Null);
    let one = files(json!({"turnId": first, "path": "a"}));
    assert_has(&one[0], json!({"before": "0\n", "after": "1\n", "conflict": false}));
    assert_eq!(one.list().len(), 1);
    let stat = daemon.cxagent(&["changes", &session.id, "--stat"]).exits(0).stdout;
    assert_contains(stat, "modified\t+1\t-1\ta");
    assert_contains(
        session.command("/changes d")["text"].text(),
        "added    d/b (+1 -0; someone else",
    );
    assert_eq!(session.refused("session/changes", json!({"turnId": "none"})).code, NOT_FOUND);
}

#[test]
fn no_secret_denied_file_or_key_is_shown() {
    const KEY: &str = "hush-0123456789";
    let daemon = Daemon::start();
    daemon.configure(json!({"providers": {"test": {"apiKey": KEY}}}));
    daemon.write("app.conf", format!("key = {KEY}\nport = 1\n"));
    let session = daemon.session();
    let pem = "-----BEGIN PRIVATE KEY-----\nhush";
    write(&session, &[(".env", "A=hush"), ("x.pem", pem), ("private/x", "hush"), ("plain", "1\n")]);
    let edit = json!({"path": "app.conf", "pattern": "port = 1", "replacement": "port = 2"});
    daemon.model.script([call("replace_in_file", edit), say("Done.")]);
    session.run("Edit.");
    fs::remove_file(daemon.workspace.join("x.pem")).unwrap();
    session.call("session/configure", json!({"deny": ["read_file(private/**)"]}));

    for path in [".", ".env", "x.pem", "private/x", "app.conf"] {
        let changes = session.call("session/changes", json!({"path": path}));
        assert!(changes["files"][0]["caveat"].is_string(), "{changes}");
        assert_lacks(changes.to_string(), "hush");
    }
    let ran = daemon.cxagent(&["changes", &session.id]).exits(0);

    assert_eq!(ran.stdout.matches("diff --git").count(), 1);
    assert_contains(&ran.stderr, "app.conf is not in the patch: it holds an API key");
}
