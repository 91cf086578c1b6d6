//! The types that the gate holds to changing nothing.

use super::*;

/// Has a child of this type try to make two files, under `--yes`, and gives its first request.
fn try_writes(daemon: &Daemon, agent_type: &str) -> Request {
    daemon.model.script([
        delegate(agent_type, "Go"),
        call("write_file", json!({"path": "by-tool", "content": "a"})),
        shell("touch by-command"),
        say("Tried."),
        say("Done."),
    ]);
    daemon.session().run("Go");
    daemon.model.request(1)
}

fn made(daemon: &Daemon) -> [bool; 2] {
    ["by-tool", "by-command"].map(|name| daemon.exists(name))
}

#[test]
fn explore_review_and_planner_change_nothing() {
    for agent_type in ["explore", "review", "planner"] {
        let daemon = Daemon::start();
        try_writes(&daemon, agent_type);
        assert_eq!(made(&daemon), [false, false], "{agent_type}");
        assert_contains(daemon.model.request(3).last_text(), "You may only read");
    }
}

#[test]
fn read_only_can_be_set_for_any_type() {
    let agents = json!({
        "review": {"readOnly": false},
        "auditor": {"briefing": "Look.", "readOnly": true},
    });
    for (agent_type, writes) in [("review", true), ("auditor", false)] {
        let daemon = Daemon::start_with(json!({"agents": agents}));
        try_writes(&daemon, agent_type);
        assert_eq!(made(&daemon), [writes, writes], "{agent_type}");
        assert_eq!(daemon.call("agent/get", json!({"name": agent_type}))["readOnly"], !writes);
    }
}

#[test]
fn a_read_only_child_gets_no_mcp_tool() {
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/mcp/server.py");
    let daemon = Daemon::start_with(
        json!({"mcp": {"own": {"command": ["python3", server, "own.log"], "timeoutMs": 60_000}}}),
    );

    let of_child = try_writes(&daemon, "explore");

    let has_mcp = |request: &Request| request.tools().iter().any(|name| name.starts_with("own_"));
    assert!(has_mcp(&daemon.model.request(0)));
    assert!(!has_mcp(&of_child));
}
