//! Deny rules, and the stored trust and rules.

use super::*;

#[test]
fn a_deny_rule_beats_everything() {
    let daemon = Daemon::start_with(json!({"permissions": {"deny": ["run_shell(git clean *)"]}}));
    daemon.write("sub/a", "");
    let session =
        daemon.session_with(json!({"trust": true, "onAsk": "allow", "allow": ["run_shell"]}));
    let refusal = shell(&session, "cd sub && git clean -n").is("refused").fails();
    assert_contains(refusal, "run_shell(git clean *)");
}

#[test]
fn a_deny_rule_that_names_no_tool_is_reported_once() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"trust": true, "deny": ["Bash", "write_file"]}));
    shell(&session, "ls").is("boundary");
    shell(&session, "pwd").is("boundary");
    let notices = session.events("notice");
    assert_eq!(notices.len(), 1);
    assert_contains(notices[0]["text"].text(), "Bash names no tool");
}

#[test]
fn a_deny_rule_may_end_in_a_colon_and_a_star() {
    let daemon = Daemon::start();
    let deny = ["run_shell(git push:*)", "run_shell(echo test:*)"];
    let session = daemon.session_with(json!({"trust": true, "onAsk": "allow", "deny": deny}));
    for command in ["git push", "git push --dry-run origin", "echo test:unit"] {
        shell(&session, command).is("refused");
    }
    shell(&session, "echo tests").is("boundary");
}

#[test]
fn a_deny_rule_that_can_never_match_is_refused_when_new_and_reported_when_stored() {
    let daemon = Daemon::start_with(json!({"permissions": {"deny": ["read_file($HOME/a)"]}}));
    let (path, flawed) = (&daemon.workspace, "run_shell('git push')");
    let refused = daemon.cxagent(&["rules", "add", "deny", flawed]).exits(2);
    assert_contains(refused.stderr, "can never match");
    let refused = daemon.refused("session/create", json!({"cwd": path, "deny": [flawed]}));
    assert_contains(refused.message, "can never match");

    daemon.cxagent(&["rules", "add", "deny", "run_shell(placeholder)"]).exits(0);
    let store = daemon.paths.state_dir.join("folders.json");
    daemon.write(&store, daemon.read(&store).replace("run_shell(placeholder)", flawed));
    let session = trusted(&daemon);
    shell(&session, "ls").is("boundary");
    let notices = json!(session.events("notice")).to_string();
    assert_contains(&notices, "run_shell('git push') can never match");
    assert_contains(&notices, "read_file($HOME/a) can never match");
    daemon.cxagent(&["rules", "remove", flawed]).exits(0);
}

#[test]
fn a_folder_that_is_restored_from_a_copy_keeps_its_deny_rules() {
    let daemon = Daemon::start();
    daemon.write("sub/notes.txt", "private\n");
    daemon.cxagent(&["trust"]).exits(0);
    daemon.cxagent(&["rules", "add", "deny", "read_file(notes.txt)", "--cwd", "sub"]).exits(0);
    daemon.cxagent(&["rules", "add", "allow", "run_shell(tee *)", "--cwd", "sub"]).exits(0);

    as_user(&daemon, "cp -a sub copy && rm -r sub && mv copy sub");

    let session = daemon.session_with(json!({"cwd": daemon.workspace.join("sub")}));
    attempt(&session, "read_file", json!({"path": "notes.txt"}), "allow").is("refused");
    shell(&session, "tee a").is("asked");
}

#[test]
fn an_ask_lists_no_code_as_a_path() {
    let daemon = Daemon::start();
    let file = daemon.write("a.json", "{}");
    let asked = shell(&trusted(&daemon), "python3 -c 'import json; json.dumps(1)' a.json").ask;
    assert_eq!(asked["paths"], json!([file]));
}

#[test]
fn no_search_shows_a_denied_file() {
    let daemon = Daemon::start();
    daemon.write("private.txt", "needle hidden\n");
    daemon.write("public.txt", "needle shown\n");
    let session = daemon.session_with(json!({"trust": true, "deny": ["read_file(private.txt)"]}));

    let found = attempt(&session, "grep", json!({"pattern": "needle"}), "deny").succeeds();
    assert_contains(&found, "shown");
    assert_lacks(&found, "hidden");
    let listed = attempt(&session, "glob", json!({"pattern": "*.txt"}), "deny").succeeds();
    assert_lacks(listed, "private");
    shell(&session, "cat *.txt").is("refused");
    shell(&session, "grep -r needle .").is("asked");

    as_user(&daemon, "git init -q; git add public.txt");
    shell(&session, "git diff").is("boundary");
    as_user(&daemon, "git add private.txt");
    shell(&session, "git diff").is("asked");
    shell(&session, "git diff --stat").is("boundary");
}

#[test]
fn trust_covers_subfolders_and_applies_at_once() {
    let daemon = Daemon::start();
    daemon.write("sub/a", "");
    let sub = daemon.workspace.join("sub");
    let session = daemon.session_with(json!({"cwd": sub}));
    let get = || daemon.call("folder/get", json!({"path": sub.join("../sub")}));
    assert_eq!(get(), json!({"path": sub, "trusted": null}));
    shell(&session, "ls").is("asked");

    daemon.call("folder/trust", json!({"path": daemon.workspace, "trusted": true}));
    assert_eq!(get()["trusted"], true);
    assert_eq!(session.get()["trusted"], true);
    shell(&session, "ls").is("boundary");

    daemon.call("folder/trust", json!({"path": sub, "trusted": false}));
    shell(&session, "ls").is("asked");
}

#[test]
fn distrust_switches_stored_allow_rules_off() {
    let daemon = Daemon::start();
    let (path, session) = (&daemon.workspace, daemon.session_with(json!({})));
    daemon.call("rule/add", json!({"path": path, "effect": "allow", "rule": "run_shell(tee *)"}));
    shell(&session, "tee a").is("rule");
    daemon.call("folder/trust", json!({"path": path, "trusted": false}));
    shell(&session, "tee b").is("asked");
}

#[test]
fn rules_are_added_listed_and_removed() {
    let daemon = Daemon::start_with(json!({"permissions": {"deny": ["web_fetch"]}}));
    let (path, session) = (&daemon.workspace, daemon.session());
    let rule = json!({"path": path, "effect": "deny", "rule": " run_shell( tee * )"});
    let expected = json!({"rules": [
        {"effect": "deny", "rule": "web_fetch", "folder": null},
        {"effect": "deny", "rule": "run_shell(tee *)", "folder": path},
    ]});
    assert_has(&daemon.call("rule/add", rule.clone()), expected.clone());
    assert_has(&daemon.call("rule/list", json!({})), expected);
    shell(&session, "tee a").is("refused");

    assert_eq!(daemon.call("rule/remove", rule.clone())["rules"].list().len(), 1);
    shell(&session, "tee a").is("policy");
    assert_eq!(daemon.refused("rule/remove", rule).code, -32001);
    let of_config = daemon.refused("rule/remove", json!({"path": path, "rule": "web_fetch"}));
    assert_contains(of_config.message, "config.json");
}

#[test]
fn bad_rules_and_folders_are_errors() {
    let daemon = Daemon::start();
    let path = &daemon.workspace;
    for (method, params, hint) in [
        ("rule/add", json!({"path": path, "effect": "deny", "rule": "Bash(ls"}), "TOOL(PATTERN)"),
        ("session/create", json!({"cwd": path, "deny": ["git push"]}), "TOOL(PATTERN)"),
        ("folder/trust", json!({"path": "relative", "trusted": true}), "absolute"),
        ("folder/trust", json!({"path": daemon.write("a", ""), "trusted": true}), "folder"),
    ] {
        let error = daemon.refused(method, params);
        assert_eq!(error.code, -32602);
        assert_contains(error.message, hint);
    }
}

#[test]
fn an_unreadable_rule_store_fails_the_turn() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let (gate, touch) = (Gate::default(), json!({"command": "tee a"}));
    daemon.model.script([call("run_shell", touch).after(&gate)]);
    let turn = session.prompt("Go.");
    daemon.model.request(0);
    daemon.write(daemon.paths.state_dir.join("folders.json"), "{");
    gate.open();
    let ended = session.wait(&turn);

    assert!(!daemon.exists("a"));
    assert_has(&ended, json!({"outcome": "failed", "error": {"kind": "storage"}}));
    assert_contains(ended["error"]["message"].text(), "folders.json");
    assert_contains(daemon.refused("rule/list", json!({})).message, "folders.json");
}
