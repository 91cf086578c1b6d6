//! Pasted entries, choosing among tools and servers, and tools that are loaded on demand.

use super::*;

#[test]
fn an_entry_of_claude_codes_works_as_it_is() {
    let pasted = json!({
        "type": "stdio",
        "command": "${CXAGENT_UNSET:-python3}",
        "args": ["~/server.py", "${CLAUDE_PROJECT_DIR}/s.log"],
        "env": {"COLOUR": "${CXAGENT_UNSET:-red}"},
    });
    let unset = json!({"command": "python3", "args": ["${CXAGENT_UNSET}"]});
    let daemon = trusting(json!({"mcpServers": {"s": pasted, "t": unset}}));
    daemon.write("../home/server.py", std::fs::read(format!("{FOLDER}/server.py")).unwrap());
    let session = daemon.session();

    let [env] = results(&session, [("s_env", json!({}))]);

    assert_contains(env["output"].text(), r#""COLOUR": "red""#);
    assert_eq!(pids(&daemon, "s").len(), 1);
    assert_contains(notices(&session), "${CXAGENT_UNSET}, which is not set");
}

#[test]
fn the_key_tools_chooses_among_a_servers_tools() {
    let daemon = daemon_with(with(server("s", &[]), "tools", json!(["e*", "-exit", "ecko"])));
    let session = daemon.session();

    assert_eq!(offered(&session), ["s_echo", "s_env"]);
    let [left_out] = results(&session, [("s_exit", json!({}))]);
    assert_contains(left_out["output"].text(), "no such tool");
    assert_contains(notices(&session), "\"ecko\" in its key tools");
}

#[test]
fn a_type_of_sub_agent_chooses_its_servers() {
    let daemon = trusting(json!({
        "mcp": {"s": server("s", &[]), "t": server("t", &[])},
        "agents": {"narrow": {"briefing": "Work.", "mcp": ["t"]}},
    }));
    let task = json!({"type": "narrow", "description": "Look", "prompt": "Look."});
    daemon.model.script([call("agent", task), say("Seen."), say("Done.")]);

    daemon.session().run("Go.");

    let has = |request, tool| daemon.model.request(request).tools().contains(&tool);
    assert_eq!([has(0, "s_echo"), has(1, "s_echo"), has(1, "t_echo")], [true, false, true]);
}

#[test]
fn many_tools_are_loaded_on_demand_and_pass_the_gate_under_their_own_names() {
    let tool = |number| {
        let schema = json!({"type": "object", "properties": {"count": {"type": "integer"}}});
        let description = format!("Does job{number}x. {}", "Words. ".repeat(40));
        json!({"name": format!("t{number}"), "description": description, "inputSchema": schema})
    };
    let tools = Value::from_iter((0..80).map(tool)).to_string();
    let daemon = trusting(json!({
        "mcp": {"s": with(server("s", &[]), "env", json!({"TOOLS": tools}))},
        "providers": {"test": {"contextWindow": 64_000}},
        "permissions": {"deny": ["s_t2"]},
    }));
    let session = daemon.session();

    // The scripted model refuses a request that doesn't extend the one before.
    let [found, loaded, used, direct, denied, built_in] = results(
        &session,
        [
            ("load_tool", json!({"name": "job7x"})),
            ("load_tool", json!({"name": "s_t7"})),
            ("use_tool", json!({"name": "s_t7", "arguments": {"count": "5"}})),
            ("s_t8", json!({"count": 6})),
            ("use_tool", json!({"name": "s_t2"})),
            ("use_tool", json!({"name": "run_shell", "arguments": {"command": "true"}})),
        ],
    );

    assert_contains(found["output"].text(), "s_t7: Does job7x.");
    assert_contains(loaded["output"].text(), r#""count":{"type":"integer"}"#);
    assert_eq!([&used["output"], &direct["output"]], [r#"{"count": 5}"#, r#"{"count": 6}"#]);
    assert_contains(denied["output"].text(), "s_t2");
    assert_eq!([&denied["isError"], &built_in["isError"]], [true, true]);
    assert_eq!(noted(&daemon, "s", "tools/call").len(), 2);
    assert_eq!(session.events("tool.started")[2]["name"], "s_t7");
    assert!(offered(&session).is_empty());
    assert_contains(daemon.model.request(0).system(), "s_t79");
    assert_eq!(notices(&session).replace("Waiting for MCP servers: s.\n", ""), "");
}

#[test]
fn hooks_know_a_tool_by_claudes_name_also_on_demand() {
    let tool = |number| {
        let description = "Words. ".repeat(50);
        json!({"name": format!("t{number}"), "description": description, "inputSchema": {"type": "object"}})
    };
    let tools = Value::from_iter((0..80).map(tool)).to_string();
    let guard = json!({"matcher": "mcp__s__t[12]$", "hooks": [{"command": "cat >&2; exit 2"}]});
    let daemon = trusting(json!({
        "mcp": {"s": with(server("s", &[]), "env", json!({"TOOLS": tools}))},
        "providers": {"test": {"contextWindow": 64_000}},
        "hooks": {"PreToolUse": [guard]},
    }));

    let [used, direct, other] = results(
        &daemon.session(),
        [
            ("use_tool", json!({"name": "s_t1", "arguments": {"count": 5}})),
            ("s_t2", json!({})),
            ("use_tool", json!({"name": "s_t3"})),
        ],
    );

    assert_contains(used["output"].text(), r#""tool_name":"mcp__s__t1""#);
    assert_contains(used["output"].text(), r#""tool_input":{"count":5}"#);
    assert_contains(direct["output"].text(), "mcp__s__t2");
    assert_ne!(other["isError"], true);
    assert_eq!(noted(&daemon, "s", "tools/call").len(), 1);
}

#[test]
fn a_reload_leaves_a_projects_server_running() {
    let daemon = trusting(json!({}));
    daemon.write(".mcp.json", json!({"mcpServers": {"s": server("s", &[])}}).to_string());
    let project = daemon.call("project/get", json!({"cwd": daemon.workspace}));
    daemon.cxagent(&["project", "approve", "--digest", project["digest"].text()]).exits(0);
    let pid = info(&daemon, "s")["pid"].number();

    for folder in [&daemon.workspace, &daemon.root] {
        daemon.call("mcp/reload", json!({"cwd": folder}));
    }

    assert_eq!(info(&daemon, "s")["pid"].number(), pid);
}

#[test]
fn a_turn_has_no_more_tools_than_its_fallback_takes() {
    let tool = |number| json!({"name": format!("t{number}"), "inputSchema": {"type": "object"}});
    let tools = Value::from_iter((0..130).map(tool)).to_string();
    let daemon = trusting(json!({
        "mcp": {"s": with(server("s", &[]), "env", json!({"TOOLS": tools}))},
        "providers": {"test": {"contextWindow": 1_000_000, "fallback": ["test/gpt-5.1"]}},
    }));
    daemon.model.script([Reply::error(402, "Pay up"), say("Spared.")]);
    daemon.model.expect_rebuild();

    assert_eq!(daemon.session().run("Hi.")["text"], "Spared.");

    assert!(daemon.model.last_request().tools().contains(&"use_tool"));
}
