//! `session/provide` and `tool/result`.

use super::*;

fn tools(names: &[&str]) -> Value {
    let schema = json!({"type": "object", "properties": {"id": {"type": "integer"}}});
    let tool = |name| json!({"name": name, "description": "Reads it.", "inputSchema": schema});
    json!({"tools": names.iter().map(tool).collect::<Vec<_>>()})
}

fn owner(session: &Session, name: &str, names: &[&str]) -> (Client, Value) {
    let (mut client, id) = introduced(session.daemon, name);
    // The daemon may not have noticed yet that an earlier owner has left.
    eventually("the names are free", || {
        client.try_call("session/provide", session.params(tools(names))).is_ok()
    });
    (client, id)
}

fn result(session: &Session, started: &Value, output: Value) -> Value {
    session.params(json!({"callId": started["callId"], "output": output}))
}

fn allowing_ticket(daemon: &Daemon) -> Session<'_> {
    daemon.session_with(json!({"allow": ["ticket"]}))
}

#[test]
fn the_owner_alone_answers_a_call_and_only_once() {
    let daemon = Daemon::start();
    let session = allowing_ticket(&daemon);
    let (mut client, id) = owner(&session, "bot", &["ticket"]);
    daemon.model.script([call("ticket", json!({"id": "41"})), say("Done.")]);

    let turn = session.prompt("Go.");
    let started = session.watch().until("tool.started");

    assert_has(&started, json!({"clientId": id, "arguments": {"id": 41}, "approvedBy": "rule"}));
    let answer = result(&session, &started, json!({"title": "Crash"}));
    assert_eq!(daemon.refused("tool/result", answer.clone()).code, -32007);
    client.call("tool/result", answer.clone());
    assert_has(&session.events("tool.finished")[0], json!({"isError": false}));
    assert_eq!(client.refused("tool/result", answer).code, -32004);
    let unknown = result(&session, &json!({"callId": "none"}), json!(""));
    assert_eq!(client.refused("tool/result", unknown).code, -32001);
    session.wait(&turn);
    assert_eq!(daemon.model.request(1).last_text(), r#"{"title":"Crash"}"#);
}

#[test]
fn calls_run_side_by_side_and_what_they_change_is_recorded() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "old\n");
    let session = allowing_ticket(&daemon);
    let (mut client, _) = owner(&session, "bot", &["ticket"]);
    let both = call("ticket", json!({"id": 1})).call("ticket", json!({"id": 2}));
    daemon.model.script([both, say("Done.")]);

    let turn = session.prompt("Go.");
    let mut watch = session.watch();
    let [first, second] = [watch.until("tool.started"), watch.until("tool.started")];
    let changed = daemon.write("a.txt", "changed by the tool\n");
    let failure = patched(result(&session, &second, json!("No.")), json!({"isError": true}));
    client.call("tool/result", failure);
    client.call("tool/result", result(&session, &first, json!("Yes.")));

    assert_eq!(session.wait(&turn)["changedFiles"], json!([changed]));
    assert_eq!(each(&session.events("tool.finished"), "isError"), json!([true, false]));
}

#[test]
fn a_call_passes_the_gate() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({}));
    let _owner = owner(&session, "bot", &["ticket"]);
    let ticket = || call("ticket", json!({}));
    daemon.model.script([ticket(), say("1"), ticket(), say("2"), ticket(), say("3")]);

    let turn = session.prompt("Go.");
    session.answer(&session.watch().until("ask.opened"), "deny");
    session.wait(&turn);
    session.run_with("Go.", json!({"overrides": {"onAsk": "deny"}}));
    session.run_with("Go.", json!({"overrides": {"deny": ["ticket"]}}));

    let refusers = each(&session.events("tool.finished"), "refusedBy");
    assert_eq!(refusers, json!(["person", "policy", "rule"]));
    assert!(session.events("tool.started").is_empty());
}

#[test]
fn a_name_must_be_valid_and_free() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let _owner = owner(&session, "bot", &["ticket"]);
    let listed = daemon.session().call("tool/list", json!({}));
    let built_in = listed["tools"].list().iter().map(|tool| tool["name"].text());

    for name in built_in.chain(["ticket", "domain"]) {
        assert_eq!(session.refused("session/provide", tools(&[name])).code, -32011, "{name}");
    }
    for names in [&["a b"][..], &[""], &["twice", "twice"]] {
        assert_eq!(session.refused("session/provide", tools(names)).code, -32602);
    }
}

#[test]
fn a_call_whose_owner_leaves_fails_and_the_next_waits_for_a_new_one() {
    let daemon = Daemon::start();
    let session = allowing_ticket(&daemon);
    let (first, _) = owner(&session, "bot", &["ticket"]);
    let ticket = |id| call("ticket", json!({"id": id}));
    daemon.model.script([ticket(1), ticket(2), say("Done.")]);
    let turn = session.prompt("Go.");
    let mut watch = session.watch();
    watch.until("tool.started");

    drop(first);
    assert_contains(watch.until("tool.finished")["output"].text(), "may have had an effect");
    watch.until("assistant.message");
    let (mut second, id) = owner(&session, "bot", &["ticket"]);
    let started = watch.until("tool.started");
    second.call("tool/result", result(&session, &started, json!("Here.")));

    assert_has(&started, json!({"clientId": id, "arguments": {"id": 2}}));
    assert_eq!(session.wait(&turn)["outcome"], "completed");
    assert_eq!(session.events("tool.started").len(), 2);
}

#[test]
fn definitions_outlast_the_daemon_and_a_call_without_an_owner_does_not_run() {
    let daemon = Daemon::start();
    let session = allowing_ticket(&daemon);
    let _owner = owner(&session, "bot", &["ticket"]);
    daemon.crash_and_restart();
    daemon.model.script([call("ticket", json!({})), say("Done.")]);

    session.run("Go.");

    assert_contains(daemon.model.request(1).last_text(), "did not run");
    assert!(session.events("tool.started").is_empty());
}

#[test]
fn a_list_replaces_only_what_clients_of_that_name_left() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let _earlier = [owner(&session, "bot", &["old"]), owner(&session, "editor", &["open"])];
    daemon.restart();
    let _owner = owner(&session, "bot", &["new"]);
    daemon.model.script([say("Done.")]);

    session.run("Go.");

    let request = daemon.model.request(0);
    let is_offered = |name| request.tools().contains(&name);
    assert_eq!(["old", "open", "new"].map(is_offered), [false, true, true]);
}

#[test]
fn an_unsaved_file_is_guarded_until_its_client_says_otherwise() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({}));
    let mut editor = daemon.connect();
    daemon.model.script([
        write("a", "1"),
        write("a", "2"),
        say("No."),
        write("a", "3"),
        say("Ok."),
    ]);

    let turn = session.prompt("Go.");
    let ask = session.watch().until("ask.opened");
    editor.call("session/provide", session.params(json!({"unsaved": ["a"]})));
    session.answer(&ask, "allow");
    session.wait(&turn);

    for request in [1, 2] {
        assert_contains(daemon.model.request(request).last_text(), "unsaved changes");
    }
    assert!(!daemon.exists("a"));
    editor.call("session/provide", session.params(json!({})));
    session.run_with("Again.", json!({"overrides": {"trust": true}}));
    assert_eq!(daemon.read("a"), "3");
}
