//! `cxagent config import`.

use std::fs;

use crate::setup::{confirm, list_models, machine};
use crate::support::*;

fn at_home(daemon: &Daemon, path: &str, content: impl ToString) {
    daemon.write(daemon.root.join("home").join(path), content.to_string());
}

fn config_text(daemon: &Daemon) -> String {
    fs::read_to_string(daemon.paths.config_file()).unwrap()
}

/// The config, without its lines of comment.
fn config(daemon: &Daemon) -> Value {
    let text = config_text(daemon);
    let lines: String = text.lines().filter(|line| !line.trim().starts_with("//")).collect();
    serde_json::from_str(&lines).unwrap()
}

fn import(daemon: &Daemon) -> String {
    daemon.cxagent(&["config", "import"]).exits(0).stdout
}

fn hook(command: &str) -> Value {
    json!({"type": "command", "command": command})
}

#[test]
fn it_adds_each_agents_settings_once_and_they_work() {
    let daemon = Daemon::start_with(json!({"permissions": {"deny": ["run_shell(echo own)"]}}));
    let before = config_text(&daemon).replacen('{', "{\n  // My own note.", 1);
    fs::write(daemon.paths.config_file(), &before).unwrap();
    let own_instructions = daemon.write(daemon.paths.config_dir.join("CXAGENT.md"), "Own rule.\n");
    let guard = hook("if grep -q npm; then echo Use pnpm. >&2; exit 2; fi");
    let hooks = json!({"PreToolUse": [{"matcher": "Bash", "hooks": [guard, {"type": "prompt"}]}]});
    let permissions = json!({
        "deny": ["Bash(echo own)", "Bash(echo claude)"], "additionalDirectories": [".."],
    });
    let settings = json!({"permissions": permissions, "hooks": hooks, "model": "opus"});
    at_home(&daemon, ".claude/settings.json", settings);
    at_home(&daemon, ".claude/agents/scout.md", "---\nname: scout\ntools: Read\n---\nLook.");
    at_home(&daemon, ".claude/CLAUDE.md", "Claude's rule. @more.md");
    at_home(&daemon, ".claude/more.md", "One more rule.");
    at_home(&daemon, ".claude/rules/my style.md", "Style rule.");
    let state = json!({
        "history": "x".repeat(2 << 20),
        "mcpServers": {"a": {"command": "a", "args": ["b"], "disabled": true}},
        "projects": {"/some/app": {"mcpServers": {"local": {"command": "c"}}}},
    });
    at_home(&daemon, ".claude.json", state);
    at_home(&daemon, ".codex/config.toml", "[mcp_servers.a]\ncommand = 'other'");
    at_home(&daemon, ".codex/hooks.json", json!({"hooks": hooks}));
    at_home(&daemon, ".codex/rules/default.rules", r#"prefix_rule(pattern = ["make"])"#);
    at_home(&daemon, ".codex/AGENTS.md", "Codex's rule.");
    let opencode = json!({"agent": {"writer": {"prompt": "{file:./w.txt}"}}});
    at_home(&daemon, ".config/opencode/opencode.json", opencode);
    at_home(&daemon, ".config/opencode/w.txt", "Write.");
    let reader = "---\nmode: subagent\ntools:\n  bash: false\n---\nRead.";
    at_home(&daemon, ".config/opencode/agent/reader.md", reader);

    let plan = daemon.cxagent(&["config", "import", "--dry-run"]).exits(0).stdout;
    assert_eq!(config_text(&daemon), before);
    assert_eq!(import(&daemon), plan);

    for part in ["model is not", "/some/app/.cxagent", "has another", "additionalDirectories"] {
        assert_contains(&plan, part);
    }
    let mut added = config(&daemon);
    added = patched(added, json!({"providers": null, "defaultProvider": null}));
    let expected = json!({
        "permissions": {
            "deny": ["run_shell(echo own)", "run_shell(echo claude)"],
            "allow": ["run_shell(make *)"],
            "imported": ["claude", "codex", "opencode"],
        },
        "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [guard]}]},
        "mcp": {"a": {"command": ["a", "b"], "enabled": false}},
        "agents": {
            "scout": {"briefing": "Look.", "tools": ["read_file"], "mcp": []},
            "writer": {"briefing": "Write."},
            "reader": {"briefing": "Read.", "tools": ["-run_shell"]},
        },
    });
    assert_eq!(added, expected);
    let after = [config_text(&daemon), daemon.read(&own_instructions)];
    assert_contains(&after[0], "// My own note.");
    assert_contains(daemon.cxagent(&["config", "import"]).exits(0).stderr, "nothing to add");
    assert_eq!([config_text(&daemon), daemon.read(&own_instructions)], after);

    daemon.model.script([shell("echo npm"), say("Done.")]);
    let session = daemon.session();
    session.run("Go.");
    assert_contains(daemon.model.last_request().last_text(), "Use pnpm.");
    for rule in ["Own rule.", "Claude's rule.", "One more rule.", "Style rule.", "Codex's rule."] {
        assert_contains(daemon.model.request(0).system(), rule);
    }
    assert_eq!(session.events("notice"), Vec::<Value>::new());
}

#[test]
fn no_secret_is_copied_or_shown() {
    let daemon = Daemon::start();
    let servers = json!({
        "db": {
            "command": "db",
            "args": ["--token", "hunter2", "--api-key=hunter2", "postgres://me:hunter2@db", "-v"],
            "env": {"API_KEY": "hunter2", "PASSWORD": "${A:-hunter2}", "TOKEN": "${T}", "LOG": "all"},
            "unknown": "hunter2",
        },
        "web": {
            "url": "https://a.example/mcp?key=hunter2",
            "headers": {"Authorization": "Bearer hunter2"},
            "oauth": {"clientId": "me", "clientSecret": "hunter2"},
        },
    });
    at_home(&daemon, ".claude.json", format!("\u{feff}{}", json!({"mcpServers": servers})));
    let allow = ["Bash(PGPASSWORD=hunter2 psql:*)", "Bash(tool --token hunter2 | cat)"];
    let settings = json!({
        "permissions": {"allow": allow, "deny": ["Bash(tool --token hunter2)"]},
        "hooks": {"Stop": [{"hooks": [hook("API_KEY=hunter2 notify")]}]},
    });
    at_home(&daemon, ".claude/settings.json", settings);

    let shown = import(&daemon);

    assert_lacks(&shown, "hunter2");
    assert_lacks(config_text(&daemon), "hunter2");
    assert_contains(&shown, "export MCP_DB_API_KEY");
    let config = config(&daemon);
    let env = json!({"API_KEY": "${MCP_DB_API_KEY}", "TOKEN": "${T}", "LOG": "all"});
    assert_has(&config["mcp"]["db"]["env"], env);
    assert_eq!(config["mcp"]["db"]["command"][3], "--api-key=${MCP_DB_WORD_4_SECRET}");
    assert_eq!(config["mcp"]["web"]["headers"]["Authorization"], "Bearer ${MCP_WEB_AUTHORIZATION}");
    // The deny rule that was left out must go on holding where it lies.
    assert_eq!(config["permissions"], Value::Null);
}

#[test]
fn a_broken_file_is_named_and_costs_no_other() {
    let daemon = Daemon::start();
    at_home(&daemon, ".claude/settings.json", "{\n\"permissions\": [,,]}");
    at_home(&daemon, ".claude/agents/scout.md", "---\nname: scout\n---\nLook.");

    assert_contains(daemon.cxagent(&["config", "import"]).exits(1).stdout, "line 2");

    assert_eq!(config(&daemon)["agents"]["scout"]["briefing"], "Look.");
    assert_eq!(config(&daemon)["permissions"], Value::Null);
}

#[test]
fn it_waits_for_setup_which_then_names_it() {
    let (daemon, _socket) = machine(&["LLAMA_CPP_HOST"]);
    let daemon = {
        let moved = daemon.root.join("home/moved");
        daemon.with_env("CLAUDE_CONFIG_DIR", moved)
    };
    at_home(&daemon, "moved/settings.json", r#"{"permissions": {"deny": ["Bash(rm *)"]}}"#);
    list_models(&daemon, &["small"]);
    daemon.model.script([confirm()]);

    assert_contains(daemon.cxagent(&["project"]).exits(0).stdout, "run_shell(rm *)");
    assert_contains(daemon.cxagent(&["config", "import"]).stderr, "cxagent setup");
    assert_contains(daemon.cxagent(&["setup", "--auto"]).exits(0).stderr, "config import");
    assert_lacks(config_text(&daemon), "rm *");
    assert_contains(import(&daemon), "run_shell(rm *)");
}
