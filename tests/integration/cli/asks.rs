//! Answering asks from another process, and stored trust and rules.

use super::*;

#[test]
fn an_ask_is_answered_by_its_id_or_its_session() {
    let daemon = Daemon::start();
    daemon.model.script([write("a.txt"), write("b.txt"), say("Done.")]);
    let session = detach(&daemon, &["--session", "s", "write"]);
    let mut events = session.watch();
    let ask = events.until("ask.opened");
    let id = ask["askId"].text();

    assert_eq!(rows(&daemon.cxagent(&["asks"]))[0][..3], [id, &session.id, "permission"]);
    assert_has(&daemon.cxagent(&["asks", "--json"]).json(), json!([{"askId": id}]));
    assert_contains(daemon.cxagent(&["asks", "s"]).stdout, "+new");
    assert_contains(daemon.cxagent(&["answer", "s", "yes"]).exits(2).stderr, "cxagent approve");
    daemon.cxagent(&["approve", &id[..6]]).exits(0);
    events.until("ask.opened");
    daemon.cxagent(&["approve", id]).exits(2);
    daemon.cxagent(&["deny", "s", "--reason", "one is enough"]).exits(0);

    assert_lacks(daemon.cxagent(&["wait", "s"]).exits(0).stderr, "cxagent approve");
    assert!(daemon.exists("a.txt") && !daemon.exists("b.txt"));
    assert_contains(daemon.model.last_request().last_text(), "one is enough");
    assert_contains(daemon.cxagent(&["approve", "s"]).exits(2).stderr, "no open ask");
}

#[test]
fn always_stores_the_rule() {
    let daemon = Daemon::start();
    daemon.cxagent(&["trust"]).exits(0);
    daemon.model.script([call("run_shell", json!({"command": "tee a"})), say("Done.")]);
    let session = detach(&daemon, &["tee"]);
    let ask = session.watch().until("ask.opened");

    daemon.cxagent(&["approve", &session.id, "--always"]).exits(0);

    daemon.cxagent(&["wait", &session.id]).exits(0);
    let stored = json!([{"effect": "allow", "rule": ask["rule"], "folder": daemon.workspace}]);
    assert_has(&daemon.cxagent(&["rules", "--json"]).json(), stored);
}

#[test]
fn trust_and_rules_are_stored_and_removed() {
    let daemon = Daemon::start();
    daemon.write("sub/a", "");
    let folder = json!({"path": daemon.workspace.join("sub")});
    for (command, is_trusted) in [("trust", true), ("untrust", false)] {
        daemon.cxagent(&[command, "sub"]).exits(0);
        assert_eq!(daemon.call("folder/get", folder.clone())["trusted"], is_trusted);
    }
    daemon.cxagent(&["trust", "nowhere"]).exits(2);

    daemon.cxagent(&["rules", "add", "deny", "read_file(.env)", "--cwd", "sub"]).exits(0);
    daemon.cxagent(&["rules", "add", "allow", "run_shell(ls"]).exits(2);
    assert_eq!(daemon.cxagent(&["rules"]).exits(0).stdout, "");
    assert_eq!(rows(&daemon.cxagent(&["rules", "all"]))[0][..2], ["deny", "read_file(.env)"]);
    daemon.cxagent(&["rules", "remove", "read_file(.env)", "--cwd", "sub"]).exits(0);
    assert_eq!(daemon.cxagent(&["rules", "all"]).exits(0).stdout, "");
}
