//! Reading the log in pages, and following sessions and the daemon.

use crate::support::*;

fn session_with_a_past(daemon: &Daemon) -> Session<'_> {
    daemon.model.script([
        think("Hm.").say("Running.").call("run_shell", json!({"command": "echo out"})),
        say("Done."),
    ]);
    let session = daemon.session();
    session.run("Go.");
    session
}

#[test]
fn a_page_starts_after_one_event_or_ends_before_another() {
    let daemon = Daemon::start();
    let session = session_with_a_past(&daemon);
    let log = session.log();
    let head = log.len();
    for (params, range) in [
        (json!({}), 0..head),
        (json!({"limit": 2}), 0..2),
        (json!({"after": 3, "limit": 2}), 3..5),
        (json!({"after": 3, "before": 7}), 3..6),
        (json!({"before": 7, "limit": 2}), 4..6),
        (json!({"before": u64::MAX, "limit": 2}), head - 2..head),
        (json!({"before": 0}), 0..0),
        (json!({"after": head}), 0..0),
        (json!({"after": u64::MAX}), 0..0),
        (json!({"after": 5, "before": 2}), 0..0),
    ] {
        let page = session.call("session/events", params.clone());

        assert_eq!(page, json!({"events": log[range], "head": head}), "{params}");
    }
}

#[test]
fn skipping_deltas_leaves_out_only_those_that_were_replaced() {
    let daemon = Daemon::start();
    let session = session_with_a_past(&daemon);
    session.start_hanging("More.");

    let page = session.call("session/events", json!({"skipDeltas": true}));

    let events = page["events"].list();
    assert_eq!(each(of_type(events, "assistant.delta"), "text"), json!(["So far"]));
    assert_eq!(each(of_type(events, "assistant.message"), "text"), json!(["Running.", "Done."]));
    assert!(of_type(events, "tool.output").is_empty() && !session.events("tool.output").is_empty());
    let short = session.call("session/events", json!({"skipDeltas": true, "limit": 7}));
    assert_eq!(short["events"].list(), &events[..7]);
}

#[test]
fn a_subscription_resumes_after_the_given_event() {
    let daemon = Daemon::start();
    let session = session_with_a_past(&daemon);
    let mut watch =
        daemon.connect().subscribe("session/subscribe", session.params(json!({"after": 4})));
    session.start_hanging("More.");

    watch.until_match(|event| event["text"] == "So far");

    assert_eq!(watch.seen, session.log()[4..]);
}

#[test]
fn a_notification_has_the_documented_form_and_follows_the_reply() {
    let daemon = Daemon::start();
    let session = session_with_a_past(&daemon);
    let mut client = daemon.connect();

    client.send("session/subscribe", session.params(json!({})));

    let params =
        json!({"subscription": client.receive()["result"].number(), "result": session.log()[0]});
    assert_eq!(
        client.receive(),
        json!({"jsonrpc": "2.0", "method": "session/event", "params": params})
    );
}

#[test]
fn only_its_own_connection_can_end_a_subscription() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let (mut watch, other) = (session.watch(), session.watch());
    let subscription = json!({"subscription": watch.id});
    assert_eq!(session.get()["clients"], 2);

    assert_eq!(daemon.call("session/unsubscribe", subscription.clone()), false);
    assert_eq!(watch.client.call("session/unsubscribe", subscription.clone()), true);
    assert_eq!(watch.client.call("session/unsubscribe", subscription), false);
    drop(other);

    eventually("nobody follows the session", || session.get()["clients"] == 0);
    assert_eq!(daemon.refused("session/subscribe", json!({"sessionId": "none"})).code, -32001);
}

#[test]
fn the_daemon_reports_every_session_that_changes() {
    let daemon = Daemon::start();
    let mut watch = daemon.connect().subscribe("daemon/subscribe", json!({}));
    let session = daemon.session_with(json!({}));
    let mut until_status = |status: &str| {
        let event = watch.until_match(|event| event["session"]["status"] == status);
        assert_has(&event, json!({"type": "changed", "session": {"id": session.id}}));
    };
    let gate = Gate::default();
    daemon.model.script([shell("touch x").after(&gate)]);

    until_status("idle");
    session.prompt("Go.");
    until_status("running");
    gate.open();
    until_status("asking");
    session.call("session/close", json!({}));
    until_status("closed");
    session.call("session/delete", json!({}));

    assert_eq!(watch.until("deleted"), json!({"type": "deleted", "sessionId": session.id}));
    assert_eq!(watch.client.call("daemon/unsubscribe", json!({"subscription": watch.id})), true);
}

#[test]
fn every_time_has_three_decimals() {
    let daemon = Daemon::start();
    daemon.configure(json!({"sessions": {"retentionDays": 30}}));
    let session = session_with_a_past(&daemon);
    session.call("session/close", json!({}));
    let (log, described) = (session.log(), session.get());
    let status = daemon.call("daemon/status", json!({}));

    let others = [&described["createdAt"], &described["expiresAt"], &status["startedAt"]];
    for time in log.iter().map(|event| &event["time"]).chain(others) {
        assert_eq!(time.text().len(), "2026-12-25T17:00:00.120Z".len(), "{time}");
    }
}
