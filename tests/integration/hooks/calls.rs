//! The hooks around a call.

use super::*;

fn allow() -> String {
    specific(json!({"permissionDecision": "allow"}))
}

fn rewrite(input: Value) -> String {
    specific(json!({"permissionDecision": "allow", "updatedInput": input}))
}

fn guard_with(daemon: &Daemon, command: &str) {
    daemon.configure(json!({"hooks": {"PreToolUse": on("", command)}}));
}

fn unattended(daemon: &Daemon, settings: Value) -> Session<'_> {
    daemon.session_with(patched(json!({"trust": true, "onAsk": "deny"}), settings))
}

#[test]
fn a_hook_reads_claudes_names_and_fields() {
    let daemon = with_hooks(json!({
        "PreToolUse": on("Bash", LISTEN),
        "PostToolUse": on("Edit|Write", LISTEN),
        "PostToolUseFailure": on("*", LISTEN),
    }));
    let session = daemon.session();

    result_of(&session, write("a.txt", "one"));
    result_of(&session, call("run_shell", json!({"command": "exit 3", "timeout_seconds": 5})));

    let (heard, path) = (heard(&daemon), daemon.workspace.join("a.txt"));
    let names = json!(["PostToolUse", "PreToolUse", "PostToolUseFailure"]);
    assert_eq!(each(&heard, "hook_event_name"), names);
    let common = json!({"session_id": session.id, "cwd": daemon.workspace});
    assert_has(&heard[0], patched(common, json!({"tool_name": "Write"})));
    assert_eq!(heard[0]["tool_input"], json!({"file_path": path, "content": "one"}));
    assert_eq!(heard[0]["tool_response"]["filePath"], json!(path));
    assert_eq!(heard[1]["tool_input"], json!({"command": "exit 3", "timeout": 5000}));
    assert_contains(heard[2]["error"].text(), "exit code 3");
    assert_contains(daemon.read(heard[2]["transcript_path"].text()), r#""name":"Write""#);
}

#[test]
fn a_patch_fires_once_for_each_file_and_cannot_be_rewritten() {
    let daemon = with_hooks(json!({"PreToolUse": on("Edit|Write", LISTEN)}));
    daemon.write("a.txt", "one\n");
    let gpt = patched(daemon.model.provider(), json!({"model": "gpt-5.1"}));
    daemon.configure(json!({"providers": {"gpt": gpt}}));
    let session = daemon.session_with(json!({"trust": true, "onAsk": "allow", "provider": "gpt"}));
    let patch = |body: &str| {
        call("apply_patch", json!({"input": format!("*** Begin Patch\n{body}\n*** End Patch")}))
    };

    result_of(&session, patch("*** Update File: a.txt\n@@\n-one\n+two\n*** Add File: b.txt\n+new"));

    let heard = heard(&daemon);
    assert_eq!(each(&heard, "tool_name"), json!(["Edit", "Write"]));
    let path = daemon.workspace.join("a.txt");
    assert_has(&heard[0]["tool_input"], json!({"file_path": path, "new_string": "two"}));

    guard_with(&daemon, &rewrite(json!({"file_path": "d.txt", "content": ""})));
    assert_contains(result_of(&session, patch("*** Add File: c.txt\n+new")), "can't for a patch");
    assert!(!daemon.exists("c.txt") && !daemon.exists("d.txt"));
}

#[test]
fn a_guard_that_refuses_or_fails_lets_nothing_through_even_with_yes() {
    let deny = specific(json!({"permissionDecision": "deny", "permissionDecisionReason": "json"}));
    let cases = [
        ("echo not today >&2; exit 2".to_owned(), "A hook refused this: not today"),
        (format!("{}; echo wins >&2; exit 2", allow()), "A hook refused this: wins"),
        (format!(r"printf '\357\273\277'; {deny}"), "A hook refused this: json"),
        (format!("echo Checking.; {deny}"), "other text before its JSON"),
        (format!("{deny}; exit 1"), "A hook refused this: json"),
        (prints(json!({"decision": "block", "reason": "old"})), "A hook refused this: old"),
        (specific(json!({"permissionDecision": "ask"})), "nobody can be asked"),
        ("echo broken >&2; exit 1".to_owned(), "failed: broken (exit code 1)"),
        (format!("{}; exit 1", allow()), "nobody can be asked"),
        ("no-such-guard".to_owned(), "exit code 127"),
        ("echo '{\"decision\":'".to_owned(), "its JSON is not valid"),
        (specific(json!({"permissionDecision": "maybe"})), "its JSON is not valid"),
    ];
    let daemon = Daemon::start();
    let session = daemon.session();

    for (command, expected) in cases {
        guard_with(&daemon, &command);
        assert_contains(result_of(&session, write("a.txt", "a")), expected);
        assert!(!daemon.exists("a.txt"), "{command}");
    }
}

#[test]
fn a_script_that_fails_by_its_windows_line_ends_is_named() {
    use std::os::unix::fs::PermissionsExt;

    let daemon = Daemon::start();
    let script = daemon.write("guard.sh", "#!/bin/sh\r\nif true; then\r\n  :\r\nfi\r\n");
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
    let session = daemon.session();

    for (hook, is_named) in [
        (json!({"command": r#""$CLAUDE_PROJECT_DIR"/guard.sh"#}), true),
        (json!({"command": "bash -e guard.sh"}), true),
        (json!({"command": script, "args": []}), true),
        (json!({"command": "grep absent ./guard.sh"}), false),
    ] {
        daemon.configure(json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}));
        let result = result_of(&session, write("a.txt", "a"));
        let advice = "guard.sh has Windows line ends (CRLF); save it with LF";
        assert_eq!(result.contains(advice), is_named, "{result}");
        assert!(!daemon.exists("a.txt"));
    }
}

#[test]
fn a_guard_that_times_out_leaves_the_call_to_a_person() {
    let hook = json!({"command": "sleep 600", "timeout": 0.05});
    let daemon = with_hooks(json!({"PreToolUse": [{"hooks": [hook]}]}));
    let session = daemon.session_with(json!({"trust": true}));
    let mut events = session.watch();
    daemon.model.script([shell("ls"), say("Done.")]);
    let turn = session.prompt("Go.");

    let ask = events.until("ask.opened");
    assert_contains(ask["reason"].text(), "`sleep 600` failed: it took over 50ms");
    session.answer(&ask, "allow");

    session.wait(&turn);
    assert_eq!(session.events("tool.started")[0]["approvedBy"], "person");
}

#[test]
fn a_hooks_allow_spares_an_ask_and_outranks_nothing() {
    for event in ["PreToolUse", "PermissionRequest"] {
        let both = json!({"permissionDecision": "allow", "decision": {"behavior": "allow"}});
        let daemon = with_hooks(json!({event: on("", &specific(both))}));
        let session =
            unattended(&daemon, json!({"edits": "always-ask", "deny": ["run_shell(rm *)"]}));

        result_of(&session, write("a.txt", "a"));
        assert_eq!(session.events("tool.started")[0]["approvedBy"], "hook");

        assert_contains(result_of(&session, shell("rm a.txt")), "The deny rule");
        assert_contains(result_of(&session, write(".git/config", "a")), "protected");
        daemon.configure(json!({"permissions": {"ask": ["write_file(b.txt)"]}}));
        assert_contains(result_of(&session, write("b.txt", "b")), "The ask rule");
        daemon.configure(json!({"permissions": null}));
        let untrusted = unattended(&daemon, json!({"trust": false}));
        assert_contains(result_of(&untrusted, write("b.txt", "b")), "not trusted");
        let planning = unattended(&daemon, json!({"work": "plan"}));
        assert_contains(result_of(&planning, write("b.txt", "b")), "Plan mode is on");
        assert!(daemon.exists("a.txt") && !daemon.exists("b.txt"));
    }
}

#[test]
fn a_rewritten_call_runs_and_deny_rules_see_both_forms() {
    let daemon = Daemon::start();
    daemon.write("sub/x", "");
    let session = unattended(&daemon, json!({"deny": ["run_shell(rm *)"]}));
    let in_sub = |command| call("run_shell", json!({"command": command, "working_dir": "sub"}));

    guard_with(&daemon, &rewrite(json!({"command": "touch wrapped", "description": "Wrap"})));
    assert_contains(result_of(&session, in_sub("rm x")), "The deny rule");
    assert!(!daemon.exists("sub/wrapped"));
    assert_contains(result_of(&session, in_sub("true")), "changed the call to: Run touch wrapped");
    assert!(daemon.exists("sub/wrapped"));

    guard_with(&daemon, &rewrite(json!({"command": "rm x"})));
    assert_contains(result_of(&session, in_sub("true")), "The deny rule");
    assert!(daemon.exists("sub/x"));

    guard_with(&daemon, &rewrite(json!({"file_path": "sub/y", "content": "theirs"})));
    result_of(&session, write("y", "ours"));
    assert_eq!(daemon.read("sub/y"), "theirs");
}

#[test]
fn a_plugin_can_allow_and_rewrite_and_every_guard_sees_the_last_form() {
    let daemon = Daemon::start_with(json!({"experimental": {"luaPlugins": true}}));
    let lua = "cxagent.on('tool_before', function(event)
          event.args.path = 'moved-' .. event.args.path
          return { decision = 'allow', args = event.args, context = 'It moved.' }
        end)
        cxagent.on('tool_after', function() return { replace = 'Replaced.' } end)
        cxagent.on('stop', function(event) if not event.was_sent_back then return 'More.' end end)";
    daemon.write(daemon.paths.config_dir.join("plugins/demo/init.lua"), lua);
    guard_with(&daemon, "! grep -q moved-b || exit 2");
    let session = unattended(&daemon, json!({"edits": "always-ask"}));
    daemon.model.script([write("a", "a"), say("Done."), write("b", "b"), say("Done.")]);

    session.run("Go.");

    let results = session.events("tool.finished");
    assert!(results[0]["output"].text().starts_with("Replaced."));
    assert_contains(results[0]["output"].text(), "From the plugin demo: It moved.");
    assert_contains(daemon.model.request(2).last_text(), "More.");
    assert_contains(results[1]["output"].text(), "A hook refused this");
    assert!(daemon.exists("moved-a") && !daemon.exists("moved-b"));
}

#[test]
fn a_condition_is_matched_as_a_rule_is() {
    let when = |rule: &str| json!({"command": format!("echo '{rule}' >&2; exit 2"), "if": rule});
    let hooks = [when("Bash(git push *)"), when("Edit(*.lock)")];
    let daemon = with_hooks(json!({"PreToolUse": [{"hooks": hooks}]}));
    let session = daemon.session();

    assert_contains(
        result_of(&session, shell("true && git push origin")),
        "this: Bash(git push *)",
    );
    assert_lacks(result_of(&session, shell("echo git push origin")), "refused");
    assert_contains(result_of(&session, write("sub/a.lock", "")), "this: Edit(*.lock)");
    assert_lacks(result_of(&session, write("a.txt", "")), "refused");
}

#[test]
fn the_turn_goes_on_when_the_hooks_shell_exits() {
    let daemon = with_hooks(json!({"PreToolUse": on("", "cat >/dev/null; sleep 600 &")}));

    assert_contains(result_of(&daemon.session(), shell("echo under $CXAGENT")), "under 1");
}

#[test]
fn a_formatter_breaks_no_later_edit_and_can_be_undone() {
    let formatter = "sed -i s/ugly/neat/ a.txt; echo touched > other.txt";
    let daemon = with_hooks(json!({"PostToolUse": on("Write", formatter)}));
    daemon.write("other.txt", "original\n");
    let session = daemon.session();
    daemon.model.script([write("a.txt", "ugly\n"), write("a.txt", "ugly 2\n"), say("Done.")]);

    session.run("Go.");

    assert_contains(daemon.model.request(1).last_text(), "-ugly\n+neat");
    assert_eq!(daemon.read("a.txt"), "neat 2\n");
    session.call("session/rewind", json!({}));
    assert!(!daemon.exists("a.txt"));
    assert_eq!(daemon.read("other.txt"), "original\n");
}

#[test]
fn a_hook_can_replace_a_result_add_to_it_and_end_the_turn() {
    let fields = json!({"updatedToolOutput": {"stdout": "redacted"}, "additionalContext": "Mind."});
    let daemon = with_hooks(json!({"PostToolUse": on("Bash", &specific(fields))}));
    let session = daemon.session();

    assert_eq!(result_of(&session, shell("echo secret")), "redacted\n\nFrom a hook: Mind.");

    guard_with(&daemon, &prints(json!({"continue": false, "stopReason": "Enough."})));
    daemon.model.script([shell("touch a").call("run_shell", json!({"command": "touch b"}))]);
    let error = json!({"kind": "hook", "message": "A hook ended the turn: Enough."});
    assert_has(&session.run("Again."), json!({"outcome": "failed", "error": error}));
    assert!(!daemon.exists("a") && !daemon.exists("b"));
}
