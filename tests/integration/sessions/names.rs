//! A name or the start of an id never gives a session that the caller didn't mean.

use crate::support::*;

#[test]
fn a_known_name_refuses_every_stricter_setting_that_it_would_drop() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({
        "name": "s", "onAsk": "allow", "trust": true, "maxTurns": 5, "tools": ["-web_fetch"],
        "allow": ["run_shell(make *)"], "deny": ["run_shell(rm *)"],
        "sandbox": {"mode": "off", "network": true, "writable": [daemon.root]},
    }));
    let before = session.get();
    let named = |settings| patched(settings, json!({"cwd": daemon.workspace, "name": "s"}));

    for (settings, name) in [
        (json!({"onAsk": "deny"}), "onAsk"),
        (json!({"onAsk": "wait"}), "onAsk"),
        (json!({"edits": "always-ask"}), "edits"),
        (json!({"delegation": "single"}), "delegation"),
        (json!({"trust": false}), "trust"),
        (json!({"maxTurns": 4}), "maxTurns"),
        (json!({"allow": []}), "allow"),
        (json!({"deny": ["run_shell(git push *)"]}), "deny"),
        (json!({"tools": ["grep"]}), "tools"),
        (json!({"tools": ["-run_shell"]}), "tools"),
        (json!({"sandbox": {"mode": "unreviewed"}}), "sandbox.mode"),
        (json!({"sandbox": {"network": false}}), "sandbox.network"),
        (json!({"sandbox": {"writable": []}}), "sandbox.writable"),
    ] {
        let error = daemon.refused("session/create", named(settings));
        assert_eq!((error.code, &error.data["settings"]), (-32011, &json!([name])));
    }
    for settings in [
        json!({}),
        json!({"onAsk": "allow", "trust": true, "maxTurns": 0, "tools": ["all"], "deny": []}),
        json!({"maxTurns": 5, "tools": ["-web_fetch"], "deny": ["run_shell(rm *)"]}),
    ] {
        assert_eq!(daemon.call("session/create", named(settings))["created"], false);
    }
    assert_eq!(session.get(), before);
}

#[test]
fn run_holds_an_existing_session_to_stricter_flags_for_its_turn() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"name": "s", "trust": true}));
    daemon.model.script([call("write_file", json!({"path": "a", "content": ""})), say("No.")]);

    daemon.cxagent(&["run", "--session", "s", "--edits", "always-ask", "go"]).exits(3);

    assert!(!daemon.exists("a"));
    assert_eq!(session.get()["edits"], "accept-edits");
}

#[test]
fn the_start_of_an_id_needs_six_characters() {
    let daemon = Daemon::start();
    let session = daemon.session();

    for length in [1, 5] {
        for command in ["rm", "close", "log", "cancel"] {
            let refused = daemon.cxagent(&[command, &session.id[..length]]).exits(2);
            assert_contains(refused.stderr, "six characters");
        }
    }

    assert_eq!(session.get()["status"], "idle");
    daemon.session_with(json!({"name": "q"}));
    daemon.cxagent(&["rm", "q", &session.id[..6]]).exits(0);
}
