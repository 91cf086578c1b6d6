//! Heavy and slow requests on one connection.

use std::os::unix::fs::PermissionsExt;

use cxagent_protocol::MAX_LINE_BYTES;

use crate::support::*;

fn request(id: usize, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

#[test]
fn a_batch_of_large_pages_gets_what_fits_a_line_and_its_changes_are_made() {
    check_full_batches(1);
}

#[test]
#[ignore = "slow: it moves 150 MB"]
fn the_room_of_a_batch_is_free_again_for_the_next() {
    // A connection has room for four.
    check_full_batches(5);
}

fn check_full_batches(count: usize) {
    let daemon = Daemon::start();
    let session = daemon.session();
    daemon.model.script([say(&"a".repeat(2_000_000))]);
    session.run("Go.");
    let page = |id| request(id, "session/events", session.params(json!({})));
    let mut batch: Vec<_> = (0..999).map(page).collect();
    batch.push(request(999, "session/configure", session.params(json!({"name": "last"}))));
    let mut client = daemon.connect();

    for _ in 0..count {
        client.send_line(json!(batch).to_string());

        let line = client.receive_line().unwrap();
        assert!(line.len() <= MAX_LINE_BYTES);
        let replies: Value = serde_json::from_str(&line).unwrap();
        assert!(replies[1]["result"]["events"].is_array());
        assert_has(&replies[998], json!({"id": 998, "error": {"code": -32008}}));
        assert_has(&replies[999], json!({"id": 999, "result": {"name": "last"}}));
    }
}

#[test]
fn more_waits_than_the_outbox_holds_all_get_their_reply() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let gate = Gate::default();
    // The socket and the outbox together hold fewer than half of these replies.
    daemon.model.script([say(&"a".repeat(10_000)).after(&gate)]);
    session.prompt("Go.");
    let mut client = daemon.connect();
    for _ in 0..200 {
        client.send("session/wait", session.params(json!({})));
    }
    client.call("daemon/status", json!({}));

    gate.open();

    for _ in 0..200 {
        assert_eq!(client.receive()["result"]["outcome"], "completed");
    }
}

#[test]
fn a_watcher_gets_only_the_start_of_a_queued_prompt() {
    let daemon = Daemon::start();
    let session = daemon.session();
    session.start_hanging("Go.");
    let mut watch = daemon.connect().subscribe("daemon/subscribe", json!({}));
    let text = "é".repeat(10_000);

    session.prompt(&text);

    let change = watch.until_match(|change| change["session"]["queue"][0].is_object());
    assert_eq!(change["session"]["queue"][0]["text"], "é".repeat(500) + "…");
    assert_eq!(session.events("turn.queued")[0]["text"], text);
}

#[test]
fn a_slow_worktree_holds_back_only_the_requests_for_its_session() {
    let daemon = Daemon::start();
    for line in ["init", "-c user.name=T -c user.email=t@example.com commit --allow-empty -m a"] {
        let mut git = daemon.command("git");
        Program::spawn(git.current_dir(&daemon.workspace).args(line.split(' '))).finish().exits(0);
    }
    let release = daemon.root.join("release");
    let script = format!("#!/bin/sh\nuntil [ -e '{}' ]; do sleep 0.05; done\n", release.display());
    let hook = daemon.write(".git/hooks/post-checkout", script);
    std::fs::set_permissions(hook, std::fs::Permissions::from_mode(0o755)).unwrap();
    daemon.call("folder/trust", json!({"path": daemon.workspace, "trusted": true}));
    let other = daemon.session();
    other.start_hanging("Go.");
    daemon.model.script([say("One."), say("Two.")]);
    let mut client = daemon.connect();

    client.send("session/create", json!({"cwd": daemon.workspace, "name": "w", "worktree": true}));
    let watch = client.send("session/subscribe", json!({"sessionId": "w"}));
    client.send("session/prompt", json!({"sessionId": "w", "text": "First."}));
    client.send("session/prompt", json!({"sessionId": "w", "text": "Second."}));
    let wait = client.send("session/wait", json!({"sessionId": "w"}));
    let cancel = client.send("session/cancel", other.params(json!({})));

    assert_has(&client.receive(), json!({"id": cancel, "error": null}));
    daemon.write(release, "");
    assert_eq!(client.reply(wait).unwrap()["text"], "Two.");
    assert!(client.reply(watch).is_ok());
    assert_eq!(daemon.model.last_request().texts("user"), ["First.", "Second."]);
}
