//! Which client caused an event, and what else events tell a program.

use super::*;

#[test]
fn events_name_the_client_that_caused_them_however_late_they_come() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({}));
    let (mut bot, bot_id) = introduced(&daemon, "bot");
    let (mut editor, editor_id) = introduced(&daemon, "editor");
    let first = session.start_hanging("First.");
    daemon.model.script([write("a", "x"), say("Done.")]);

    let second = bot.call("session/prompt", session.params(json!({"text": "Second."})));
    editor.call("session/cancel", session.params(json!({"turnId": first})));
    let ask = session.watch().until("ask.opened");
    let answer = json!({"askId": ask["askId"], "decision": "allow"});
    editor.call("session/answer", session.params(answer));
    session.wait(second["turnId"].text());
    editor.call("session/rewind", session.params(json!({})));

    let by_bot = json!({"by": "bot", "byClientId": bot_id});
    let by_editor = json!({"by": "editor", "byClientId": editor_id});
    let last = |event_type| session.events(event_type).pop().unwrap();
    for event_type in ["turn.queued", "turn.started", "user.message"] {
        assert_has(&last(event_type), by_bot.clone());
    }
    for event in [session.wait(&first), last("ask.closed"), last("session.rewound")] {
        assert_has(&event, by_editor.clone());
    }
    for event_type in ["assistant.message", "tool.finished", "turn.ended"] {
        assert_has(&last(event_type), json!({"by": null, "byClientId": null}));
    }

    // A fork reads each event and writes it again, and a start reads that.
    let fork = session.call("session/fork", json!({}))["id"].text().into();
    let fork = Session { daemon: &daemon, id: fork };
    daemon.restart();
    fork.call("session/configure", json!({}));
    assert_has(&fork.events("ask.closed")[0], by_editor);
}

#[test]
fn a_session_lists_the_clients_that_follow_it() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let (client, id) = introduced(&daemon, "editor");

    let watch = client.subscribe("session/subscribe", session.params(json!({})));

    let attached = json!([{"clientId": id, "name": "editor", "label": "window 1"}]);
    assert_eq!(session.get()["attached"], attached);
    drop(watch);
    eventually("it has left", || session.get()["attached"] == json!([]));
}

#[test]
fn a_reply_has_its_reasoning_and_a_command_its_exit_code() {
    let daemon = Daemon::start();
    let command = json!({"command": "exit 3"});
    daemon.model.script([think("Let me ").think("see.").call("run_shell", command), say("Done.")]);
    let session = daemon.session_with(json!({"onAsk": "allow"}));

    session.run("Go.");

    let replies = session.events("assistant.message");
    assert_eq!(each(&replies, "reasoning"), json!(["Let me see.", null]));
    assert_has(&session.events("tool.finished")[0], json!({"exitCode": 3, "refusedBy": null}));
}
