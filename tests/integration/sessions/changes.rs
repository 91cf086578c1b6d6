//! Each change gives one event, and the event is true.

use crate::support::*;

#[test]
fn a_subscription_beyond_the_head_is_refused() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let head = session.get()["head"].number();

    let error = session.refused("session/subscribe", json!({"after": head + 1}));

    assert_eq!((error.code, error.data), (-32602, json!({"head": head})));
    session.call("session/subscribe", json!({"after": head}));
}

#[test]
fn trust_is_reported_once_to_the_sessions_that_it_changes() {
    let daemon = Daemon::start();
    let unloaded = daemon.session_with(json!({}));
    daemon.restart();
    let session = daemon.session_with(json!({}));
    let fixed = daemon.session_with(json!({"trust": false}));
    let before = session.get();
    let mut all = daemon.connect().subscribe("daemon/subscribe", json!({}));

    daemon.cxagent(&["trust"]).exits(0);
    daemon.cxagent(&["trust"]).exits(0);

    assert_has(&all.until("changed")["session"], json!({"id": session.id, "trusted": true}));
    assert_has(&all.until("changed")["session"], json!({"id": unloaded.id, "trusted": true}));
    daemon.cxagent(&["untrust"]).exits(0);
    assert_eq!(each(&session.log()[1..], "trusted"), json!([true, false]));
    assert_eq!(session.get()["updatedAt"], before["updatedAt"]);
    assert_eq!(fixed.log().len(), 1);
}

#[test]
fn the_log_has_the_delegation_that_tools_bring_about() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    let session = daemon.session_with(json!({"tools": ["-agent"]}));
    let fork = session.call("session/fork", json!({}))["id"].text().to_owned();
    let fork = Session { daemon: &daemon, id: fork };
    daemon.restart();

    for tools in ["all", "-agent", "-agent", "all"] {
        session.call("session/configure", json!({"tools": [tools]}));
    }

    let logged = each(&session.log(), "delegation");
    assert_eq!(logged, json!(["single", "fan-out", "single", "fan-out"]));
    assert_eq!(fork.log()[0]["delegation"], "single");
    assert_eq!(fork.call("session/configure", json!({"tools": ["all"]}))["delegation"], "fan-out");

    daemon.configure(json!({"llmAgent": {"tools": ["-agent"]}}));
    let following = daemon.session_with(json!({}));
    daemon.configure(json!({"llmAgent": {"tools": null}}));
    following.run("Go.");
    let told = following.log().into_iter().filter_map(|event| event.get("delegation").cloned());
    assert_eq!(Vec::from_iter(told), ["single", "fan-out"]);
}

#[test]
fn a_deletion_is_one_event() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let mut watch = session.watch();
    watch.until("session.updated");
    let mut all = daemon.connect().subscribe("daemon/subscribe", json!({}));

    session.call("session/delete", json!({}));

    watch.until_error();
    let marker = daemon.session();
    all.until_match(|event| event["session"]["id"] == marker.id);
    assert_eq!(each(&all.seen, "type"), json!(["deleted", "changed"]));
}

#[test]
fn listings_tell_how_the_last_turn_ended() {
    let daemon = Daemon::start();
    daemon.model.script([say("Done."), Reply::error(400, "Bad request.")]);
    daemon.session_with(json!({"name": "empty"}));
    daemon.session_with(json!({"name": "finished"})).run("One.");
    daemon.session_with(json!({"name": "broken"})).run("Two.");
    let stopped = daemon.session_with(json!({"name": "stopped"}));
    stopped.start_hanging("Three.");
    stopped.cancel();
    let outcomes = || {
        let listing = daemon.cxagent(&["sessions"]).exits(0).stdout;
        Vec::from_iter(listing.lines().map(|row| row.split('\t').nth(7).unwrap().to_owned()))
    };

    assert_eq!(outcomes(), ["cancelled", "failed", "completed", ""]);
    assert_has(&stopped.get(), json!({"status": "idle", "lastOutcome": "cancelled"}));
    assert_contains(stopped.command("/sessions")["text"].text(), "idle, failed");

    // Version 0.1 stored its rows without the field.
    daemon.stop();
    let database = rusqlite::Connection::open(daemon.paths.state_dir.join("cxagent.db")).unwrap();
    let forget = "UPDATE sessions SET summary = json_remove(summary, '$.lastOutcome')";
    database.execute(forget, []).unwrap();
    drop(database);
    daemon.launch();
    assert_eq!(outcomes(), ["cancelled", "failed", "completed", ""]);
}
