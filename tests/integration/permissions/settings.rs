//! `/mode`, `/permissions`, and settings that hold for one turn.

use super::*;

#[test]
fn mode_shows_and_sets_both_axes() {
    let daemon = Daemon::start();
    let session = trusted(&daemon);
    let shown = session.command("/mode");
    assert_has(&shown["data"], json!({"edits": "accept-edits", "delegation": "fan-out"}));

    session.command("/mode agent single");
    assert_contains(session.command("/mode  Edits Always-Ask")["text"].text(), "always-ask");
    assert_has(&session.get(), json!({"edits": "always-ask", "delegation": "single"}));
    let write = json!({"path": "a", "content": "new\n"});
    assert_contains(attempt(&session, "write_file", write, "deny").ask["diff"].text(), "+new");

    let error = session.refused("session/command", json!({"line": "/mode edits yolo"}));
    assert_contains(error.message, "always-ask");
}

#[test]
fn a_change_of_mode_reaches_a_running_turn() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"trust": true, "edits": "always-ask"}));
    let (gate, write) = (Gate::default(), json!({"path": "a", "content": ""}));
    daemon.model.script([call("write_file", write).after(&gate), say("Done.")]);
    let turn = session.prompt("Go.");
    daemon.model.request(0);
    session.command("/mode edits accept-edits");
    gate.open();
    session.wait(&turn);
    assert!(daemon.exists("a"));
}

#[test]
fn overrides_add_to_the_session_for_one_turn() {
    let daemon = Daemon::start();
    let settings = json!({"trust": true, "onAsk": "deny", "deny": ["run_shell(tee a)"]});
    let session = daemon.session_with(settings);
    let touch = |name| call("run_shell", json!({"command": format!("tee {name}")}));
    daemon.model.script([touch("a"), touch("b"), touch("c"), say("Done.")]);
    let overrides = json!({"allow": ["run_shell(tee *)"], "deny": ["run_shell(tee b)"]});
    session.run_with("Go.", json!({"overrides": overrides}));

    assert_eq!(["a", "b", "c"].map(|name| daemon.exists(name)), [false, false, true]);
    shell(&session, "tee d").is("refused");
}

#[test]
fn permissions_lists_each_rule_with_its_source() {
    let config = json!({"allow": ["run_shell(make *)"], "deny": ["read_file(.env)"]});
    let daemon = Daemon::start_with(json!({"permissions": config}));
    let rule = json!({"path": daemon.workspace, "effect": "allow", "rule": "write_file(docs/**)"});
    daemon.call("rule/add", rule);
    let session = daemon.session_with(json!({"deny": ["web_fetch"]}));

    let report = session.command("/permissions");
    let line = |part| report["text"].text().lines().find(|line| line.contains(part)).expect(part);
    assert_contains(line("Folder"), "not trusted");
    assert_contains(line("Sandbox"), "unreviewed");
    assert_contains(line("read_file(.env)"), "config");
    assert_contains(line("run_shell(make *)"), "off");
    assert_contains(line("write_file(docs/**)"), daemon.workspace.to_str().unwrap());
    assert_contains(line("web_fetch"), "session");
}
