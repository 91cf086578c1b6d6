//! The six promises of the protocol, in their order.

use std::sync::Barrier;
use std::thread;

use crate::support::*;

#[test]
fn what_a_client_has_seen_survives_a_kill() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let mut watch = session.watch();
    session.start_hanging("Running.");
    watch.until("assistant.delta");
    let queued = session.prompt("Queued.");
    session.call("session/configure", json!({"name": "kept"}));

    daemon.crash_and_restart();

    let seen = watch.until_hangup();
    assert_eq!(session.log()[..seen.len()], seen);
    assert_eq!(session.get()["name"], "kept");
    assert_eq!(session.wait(&queued)["outcome"], "interrupted");
}

#[test]
fn early_and_late_subscribers_get_the_same_events() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    let flood =
        |reply: Reply| (0..500).fold(reply, |reply, number| reply.say(&format!("{number} ")));
    daemon.model.script([
        flood(flood(Reply::chat()).hold(&gate)).call("glob", json!({"pattern": "*"})),
        flood(say("End")),
    ]);
    let session = daemon.session();
    let mut watches = vec![session.watch()];

    let turn = session.prompt("Count.");
    watches[0].until("assistant.delta");
    watches.push(session.watch());
    gate.open();
    watches.extend((0..5).map(|_| session.watch()));
    let ended = session.wait(&turn);
    watches.push(session.watch());

    let log = session.log();
    for mut watch in watches {
        assert_eq!(watch.until("turn.ended"), ended);
        assert_eq!(watch.seen, log[..ended["seq"].number() as usize]);
    }
}

#[test]
fn a_client_that_stops_reading_holds_nobody_up_and_catches_up() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let (mut stalled, mut reading) = (session.watch(), session.watch());

    // This is far more than the socket and the daemon's queue for it can hold.
    let mut client = daemon.connect();
    for round in 0..250 {
        let rule = format!("read_file({round}{})", "x".repeat(4000));
        client.call("session/configure", session.params(json!({"deny": [rule]})));
    }
    daemon.model.script([say("Done.")]);
    session.run("Go.");

    reading.until("turn.ended");
    stalled.until("turn.ended");
    assert!(stalled.seen.len() > 250);
    assert!(stalled.seen == reading.seen);
}

#[test]
fn a_stalled_client_does_not_keep_the_daemon_from_stopping() {
    let daemon = Daemon::start();
    daemon.model.script([say(&"x".repeat(1_000_000))]);
    let session = daemon.session();
    let _stalled = session.watch();
    session.run("Go.");

    daemon.stop();

    assert_eq!(daemon.pid(), None);
}

#[test]
fn every_turn_and_call_ends_exactly_once_however_it_is_stopped() {
    type Stop = fn(&Session);
    let stops: [(Stop, &str); 4] = [
        (|session| drop(session.cancel()), "cancelled"),
        (|session| drop(session.call("session/close", json!({}))), "cancelled"),
        (|session| session.daemon.restart(), "interrupted"),
        (|session| session.daemon.crash_and_restart(), "interrupted"),
    ];
    for (stop, outcome) in stops {
        let daemon = Daemon::start();
        daemon.model.script([
            shell("echo $$ > pid; sleep 600").call("run_shell", json!({"command": "touch x"}))
        ]);
        let session = daemon.session();
        let turns = ["Running.", "Queued.", "Queued too."].map(|text| session.prompt(text));
        daemon.pid_in("pid");

        stop(&session);

        assert_eq!(turns.map(|turn| session.wait(&turn)["outcome"].clone()), [outcome; 3]);
        assert_eq!(session.events("tool.finished").len(), 2);
        assert_settled(&session.log());
    }
}

/// Starts a turn that asks whether it may add a line to `count`, and returns the `ask.opened` event.
fn open_ask(session: &Session) -> Value {
    session.daemon.model.script([shell("echo ran >> count"), say("Done.")]);
    session.prompt("Count.");
    session.watch().until("ask.opened")
}

#[test]
fn a_late_client_sees_an_open_ask_and_may_answer_it() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"name": "asker"}));
    let ask = open_ask(&session);

    let open = json!({"askId": ask["askId"], "kind": "permission", "tool": "run_shell", "summary": ask["summary"]});
    assert_has(&session.get(), json!({"status": "asking", "asks": [open]}));
    let listed = json!({"askId": ask["askId"], "sessionId": session.id, "sessionName": "asker"});
    assert_has(&daemon.call("ask/list", json!({})), json!({"asks": [listed]}));
    let mut late = daemon.connect();
    late.call(
        "initialize",
        json!({"protocolVersion": 1, "client": {"name": "phone", "version": "1"}}),
    );
    late.call(
        "session/answer",
        session.params(json!({"askId": ask["askId"], "decision": "allow"})),
    );

    assert_eq!(session.wait(ask["turnId"].text())["outcome"], "completed");
    assert_has(&session.events("ask.closed").into(), json!([{"decision": "allow", "by": "phone"}]));
    assert_eq!(session.get()["asks"], json!([]));
    assert_eq!(daemon.read("count"), "ran\n");
}

#[test]
fn of_many_answers_the_first_wins() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({}));
    let ask = open_ask(&session);
    let decisions = ["allow", "deny"].repeat(4);
    let start = Barrier::new(decisions.len());

    let replies: Vec<_> = thread::scope(|scope| {
        let answer = |decision| {
            let params = session.params(json!({"askId": ask["askId"], "decision": decision}));
            let (mut client, start) = (daemon.connect(), &start);
            scope.spawn(move || {
                start.wait();
                client
                    .try_call("session/answer", params)
                    .map(|_| decision)
                    .map_err(|error| error.code)
            })
        };
        let clients: Vec<_> = decisions.into_iter().map(answer).collect();
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });

    assert_eq!(replies.iter().filter(|reply| **reply == Err(-32004)).count(), 7, "{replies:?}");
    let winner = replies.into_iter().find_map(Result::ok).unwrap();
    session.wait(ask["turnId"].text());
    assert_has(&session.events("ask.closed").into(), json!([{"decision": winner}]));
    assert_eq!(daemon.exists("count"), winner == "allow");
}

#[test]
fn a_wrong_answer_leaves_the_ask_open() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({}));
    let ask = &open_ask(&session)["askId"];

    for (params, code) in [
        (json!({"askId": "none", "decision": "allow"}), -32001),
        (json!({"askId": ask}), -32602),
        (json!({"askId": ask, "decision": "maybe"}), -32602),
        (json!({"askId": ask, "answers": [["yes"]]}), -32602),
    ] {
        assert_eq!(session.refused("session/answer", params).code, code);
    }

    assert_eq!(session.get()["status"], "asking");
}

#[test]
fn an_ask_is_withdrawn_when_its_turn_ends() {
    let stops: [fn(&Session); 2] =
        [|session| drop(session.cancel()), |session| session.daemon.crash_and_restart()];
    for stop in stops {
        let daemon = Daemon::start();
        let session = daemon.session_with(json!({}));
        let ask = open_ask(&session);

        stop(&session);

        assert_has(&session.events("ask.closed").into(), json!([{"decision": "withdrawn"}]));
        let late =
            session.refused("session/answer", json!({"askId": ask["askId"], "decision": "allow"}));
        assert_eq!(late.code, -32004);
        assert_eq!(daemon.call("ask/list", json!({})), json!({"asks": []}));
        assert!(!daemon.exists("count"));
    }
}

#[test]
fn disconnecting_cancels_nothing() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    daemon.model.script([say("Still").hold(&gate).say(" here."), say("And here.")]);
    let session = daemon.session();
    let mut watch = session.watch();
    let first = watch.client.call("session/prompt", session.params(json!({"text": "First."})));
    watch.client.send("session/wait", session.params(json!({})));
    watch.until("assistant.delta");

    // This client doesn't even wait for the reply.
    daemon.connect().send("session/prompt", session.params(json!({"text": "Second."})));
    drop(watch);
    eventually("both are gone", || daemon.call("daemon/status", json!({}))["connections"] == 1);
    gate.open();

    assert_eq!(session.wait(first["turnId"].text())["text"], "Still here.");
    session
        .watch()
        .until_match(|event| event["type"] == "turn.ended" && event["text"] == "And here.");
}
