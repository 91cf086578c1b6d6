//! `ask/get`, and answers that bring the content of an edit.

use super::*;

fn asked(session: &Session, reply: Reply) -> (String, Value) {
    session.daemon.model.script([reply, say("Done.")]);
    let turn = session.prompt("Go.");
    (turn, json!({"askId": session.watch().until("ask.opened")["askId"]}))
}

fn amendment(ask: &Value, content: &str) -> Value {
    patched(ask.clone(), json!({"decision": "allow", "content": content, "reason": "Louder."}))
}

#[test]
fn an_amended_edit_is_written_told_and_undone_as_the_agents() {
    let patch = "*** Begin Patch\n*** Update File: a\n@@\n-one\n+two\n*** End Patch";
    let replacement = json!({"path": "a", "pattern": "one", "replacement": "two"});
    for (model, edit) in [
        ("other", call("replace_in_file", replacement)),
        ("gpt-5.1", call("apply_patch", json!({"input": patch}))),
    ] {
        let daemon = Daemon::prepare();
        let provider = patched(daemon.model.provider(), json!({"model": model}));
        daemon.configure(json!({"providers": {"chosen": provider}}));
        let daemon = daemon.started();
        let file = daemon.write("a", "one\r\n");
        let session = daemon.session_with(json!({"provider": "chosen"}));
        let (turn, ask) = asked(&session, edit);

        let detail = session.call("ask/get", ask.clone());
        assert_has(&detail, json!({"kind": "permission", "before": "one\r\n", "after": "two\r\n"}));
        session.call("session/answer", amendment(&ask, "TWO\r\n"));

        assert_eq!(session.wait(&turn)["changedFiles"], json!([file]));
        assert_eq!(daemon.read("a"), "TWO\r\n");
        for part in ["-two", "+TWO", "Louder."] {
            assert_contains(daemon.model.request(1).last_text(), part);
        }
        assert_eq!(session.events("ask.closed")[0]["amended"], true);
        assert_eq!(session.refused("ask/get", ask).code, -32004);
        session.call("session/rewind", json!({}));
        assert_eq!(daemon.read("a"), "one\r\n");
    }
}

#[test]
fn an_amendment_overwrites_nothing_that_came_meanwhile() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({}));
    let (turn, ask) = asked(&session, write("a", "agent"));
    assert_eq!(session.call("ask/get", ask.clone()).get("before"), Some(&Value::Null));

    daemon.write("a", "by hand");
    session.call("session/answer", amendment(&ask, "amended"));
    session.wait(&turn);

    assert_eq!(daemon.read("a"), "by hand");
    assert_contains(daemon.model.request(1).last_text(), "changed while the approval waited");
}

#[test]
fn a_command_or_a_secret_file_has_no_texts_and_takes_no_content() {
    let secret = json!({"path": ".env", "pattern": "A", "replacement": "B"});
    for reply in [shell("tee a"), call("replace_in_file", secret)] {
        let daemon = Daemon::start();
        daemon.write(".env", "A=hush\n");
        let session = daemon.session_with(json!({}));
        let (_, ask) = asked(&session, reply);

        assert_has(&session.call("ask/get", ask.clone()), json!({"before": null, "after": null}));
        assert_eq!(session.refused("session/answer", amendment(&ask, "x")).code, -32602);
        assert_eq!(session.get()["status"], "asking");
    }
}
