//! What other agents' files become.

use cxagent_protocol::Effect::{Allow, Ask, Deny};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Format, claude_rule};

#[track_caller]
fn check(format: Format, text: &str, settings: Value, unsupported: &[&str]) {
    let ours = format.translate(text, "/base").unwrap();
    assert_eq!(Value::from(ours.settings), settings);
    assert_eq!(ours.unsupported.len(), unsupported.len(), "{:?}", ours.unsupported);
    for (sentence, part) in ours.unsupported.iter().zip(unsupported) {
        assert!(sentence.contains(part), "{sentence}");
    }
}

#[test]
fn a_claude_rule_says_the_same_here() {
    for (effect, theirs, ours) in [
        (Allow, "Bash", "run_shell"),
        (Allow, "Bash(*)", "run_shell"),
        (Allow, "Bash(git:*)", "run_shell(git *)"),
        (Allow, "Bash(git log *)", "run_shell(git log *)"),
        (Allow, "Bash(ls*)", "run_shell(ls* *)"),
        (Ask, "Bash(git push:*)", "run_shell(git push:*)"),
        (Deny, "Read(/a)", "read_file(/base/a) write_file(/base/a)"),
        (Deny, "Read(//a)", "read_file(/a) write_file(/a)"),
        (Ask, "Read(./a)", "read_file(./a)"),
        (Ask, "Edit(~/a/**)", "write_file(~/a/**)"),
        (Deny, "Write(*.lock)", "write_file(*.lock)"),
        (Allow, "Edit(*.md)", "write_file(**/*.md)"),
        (Deny, "Edit", "write_file"),
        (Deny, "WebFetch", "web_fetch http_request"),
        (Deny, "WebFetch(domain:*.example.com)", "domain(*.example.com)"),
        (Allow, "WebFetch(domain:docs.rs)", "web_fetch(https://docs.rs)"),
        (Allow, "mcp__docs", "docs_*"),
        (Allow, "mcp__docs__*", "docs_*"),
        (Deny, "mcp__my.db__drop_table", "my_db_drop_table"),
        (Deny, "mcp__*", "*_*"),
        (Deny, "Agent(Explore)", "agent(Explore)"),
    ] {
        assert_eq!(claude_rule(theirs, effect, "/base").unwrap().join(" "), ours, "{theirs}");
    }
    for theirs in ["WebSearch", "Bash(ls", "Bash(a | b)", "Write(src/**)", "mcp__run__shell", "*"] {
        assert!(claude_rule(theirs, Allow, "/base").is_err(), "{theirs}");
    }
}

#[test]
fn a_fault_in_claudes_settings_costs_no_other_rule() {
    let text = r#"{
        "$schema": "x", "model": "opus", "disabledMcpjsonServers": ["db"],
        "permissions": {"deny": ["Bash(", 3, "Bash(rm *)",], "additionalDirectories": ["../docs"]},
        "sandbox": {"network": {"allowedDomains": ["a.org"]}, "filesystem": {"denyRead": ["./k"]}}
    }"#;
    let settings = json!({
        "mcp": {"db": {"enabled": false}},
        "permissions": {
            "deny": ["run_shell(rm *)", "read_file(/base/k)"],
            "allow": ["read_file(/base/../docs)", "write_file(/base/../docs)"],
        },
        "sandbox": {"domains": ["a.org"]},
    });
    check(Format::ClaudeSettings, text, settings, &["model", "not a string", "Bash("]);
}

#[test]
fn an_agent_keeps_its_text_and_its_tools() {
    let text = "---\nname: planner\ndescription: Use for: plans\ntools: Read, Grep, Bash(git log, x), \
                WebSearch, mcp__docs\ndisallowedTools: [Grep]\ncolor: blue\nmaxTurns: 5\n---\nPlan it.\n";
    let agent = json!({
        "description": "Use for: plans", "briefing": "Plan it.", "maxTurns": 5, "mcp": ["docs"],
        "tools": ["read_file", "grep", "run_shell", "job", "-grep"],
    });
    let unsupported = ["a pattern", "WebSearch", "color", "custom-planner"];
    check(Format::ClaudeAgent, text, json!({"agents": {"custom-planner": agent}}), &unsupported);
    check(Format::ClaudeAgent, "# About these agents", json!({}), &["no name"]);

    let text = "name = 'A b'\ndeveloper_instructions = 'Look.'\nsandbox_mode = 'read-only'";
    let agent = json!({"briefing": "Look.", "readOnly": true});
    check(Format::CodexAgent, text, json!({"agents": {"A-b": agent}}), &["A-b"]);
}

#[test]
fn codexs_rules_and_config_carry_over() {
    let text = r##"
        # Never (ever) these.
        prefix_rule(
            pattern = ["git", ["push", 'reset']],  # two rules
            decision = "forbidden",
            justification = "a = f(x) # no",
        )
        prefix_rule(pattern=["echo", "a *"])
        host_executable(name = "git", paths = ["/usr/bin/git"])
    "##;
    let permissions = json!({
        "deny": ["run_shell(git push *)", "run_shell(git reset *)"],
        "allow": ["run_shell(echo 'a *' *)"],
    });
    check(Format::CodexRules, text, json!({"permissions": permissions}), &["host_executable"]);

    let text =
        "model = 'x'\n[mcp_servers.a]\nurl = 'u'\n[sandbox_workspace_write]\nnetwork_access = true";
    let settings = json!({"mcp": {"a": {"url": "u"}}, "sandbox": {"network": true}});
    check(Format::CodexConfig, text, settings, &["model"]);
}

#[test]
fn line_ends_change_no_setting() {
    for end in ["\r\n", "\r"] {
        let text =
            "[[hooks.Stop]]\nhooks = [{command = '''\nmake\nmake lint'''}]".replace('\n', end);
        let hooks = json!({"Stop": [{"hooks": [{"command": "make\nmake lint"}]}]});
        check(Format::CodexConfig, &text, json!({"hooks": hooks}), &[]);

        let text = format!("# No.{end}prefix_rule(pattern = ['rm'], decision = 'forbidden')");
        check(
            Format::CodexRules,
            &text,
            json!({"permissions": {"deny": ["run_shell(rm *)"]}}),
            &[],
        );
    }
}

#[test]
fn opencodes_catch_all_does_not_swallow_its_exceptions() {
    let text = r#"{"tools": {"webfetch": false}, "permission": {
        "bash": {"*": "deny", "git *": "allow", "git push*": "deny"}, "read": {"*.env": "deny"}
    }}"#;
    let permissions = json!({
        "deny": ["web_fetch", "http_request", "run_shell(git push* *)", "read_file(**/*.env)"],
        "allow": ["run_shell(git *)"],
    });
    check(Format::Opencode, text, json!({"permissions": permissions}), &["bash *"]);
}

#[test]
fn opencodes_second_format_carries_over() {
    let text = r#"{
        "permissions": [
            {"action": "shell", "resource": "*", "effect": "ask"},
            {"action": "shell", "resource": "git push *", "effect": "deny"},
            {"action": "edit", "resource": "*", "effect": "ask"}
        ],
        "mcp": {"servers": {"a": {"type": "remote", "url": "u"}}},
        "agents": {"reader": {"system": "Read.", "steps": 3, "permissions": [
            {"action": "*", "resource": "*", "effect": "deny"},
            {"action": "read", "resource": "*", "effect": "allow"}
        ]}}
    }"#;
    let settings = json!({
        "permissions": {"deny": ["run_shell(git push *)"], "edits": "always-ask"},
        "mcp": {"a": {"type": "remote", "url": "u"}},
        "agents": {"reader": {"briefing": "Read.", "maxTurns": 3, "tools": ["read_file"], "mcp": []}},
    });
    check(Format::Opencode, text, settings, &["asks here anyway"]);
}

#[test]
fn a_broken_file_is_refused_with_its_line() {
    for (format, text, cause) in [
        (Format::ClaudeSettings, "{\n\"a\": [1,,2]}", "line 2"),
        (Format::ClaudeSettings, r#"{"permissions": {"deny": "Bash"}}"#, "must be a list"),
        (Format::ClaudeSettings, r#"{"permissions": {}, "permissions": {}}"#, "twice"),
        (Format::CodexConfig, "a = 1\n\nb = ", "line 3"),
        (Format::CodexRules, "\nWORDS = [\"rm\"]\nprefix_rule(pattern = WORDS)", "line 2"),
    ] {
        let error = format.translate(text, "").unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

proptest! {
    #[test]
    fn no_rule_causes_a_panic(
        text in r#"(Bash|Read|WebFetch|mcp__|prefix_rule|pattern|domain:|[()\[\]/*:=,"'é _]){0,12}"#
    ) {
        _ = claude_rule(&text, Deny, "/base");
        _ = Format::CodexRules.translate(&text, "/base");
    }
}
