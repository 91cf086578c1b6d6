//! What a model gets of a server: tools, results and instructions.

use super::*;

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

#[test]
fn both_eras_work_and_announce_new_tools() {
    let eras: [(&[&str], _); 3] =
        [(&[], "2025-06-18"), (&["strict"], "2025-06-18"), (&["modern"], "2026-07-28")];
    for (quirks, revision) in eras {
        let daemon = daemon_with(server("s", quirks));
        let session = daemon.session();

        let [echoed, _] = results(&session, [("s_echo", json!({"a": 1})), ("s_grow", json!({}))]);

        assert_has(&echoed, json!({"output": r#"{"a": 1}"#, "isError": false}));
        assert_has(&info(&daemon, "s"), json!({"status": "ready", "protocolVersion": revision}));
        let first = daemon.model.request(0);
        assert_contains(first.system(), "MCP server s, whose tools start with `s_`");
        assert_contains(first.system(), "Be kind.");
        assert!(!first.tools().contains(&"s_grown"));
        daemon.model.expect_rebuild();
        assert!(offered(&session).contains(&"s_grown".into()), "{quirks:?}");
    }
}

#[test]
fn every_page_is_listed_once_and_in_order_whatever_the_selection() {
    let daemon = daemon_with(server("s", &["circle"]));
    let session = daemon.session_with(json!({"tools": ["read_file"]}));

    let all = "s_big s_echo s_env s_exit s_grow s_hang s_reply s_run s_toil";
    assert_eq!(offered(&session).join(" "), all);
    assert_eq!(noted(&daemon, "s", "tools/list").len(), 2);
}

#[test]
fn a_call_passes_the_gate() {
    let daemon = daemon_with(server("s", &[]));
    let session = daemon.session_with(json!({"trust": true, "deny": ["s_env"]}));
    daemon.model.script([
        call("s_env", json!({})),
        call("s_echo", json!({"to": "all"})),
        say("Done."),
    ]);
    let turn = session.prompt("Go.");

    let ask = session.watch().until("ask.opened");
    assert_contains(ask["summary"].text(), r#"s_echo {"to":"all"}"#);
    assert!(noted(&daemon, "s", "tools/call").is_empty());
    session.answer(&ask, "allow");
    session.wait(&turn);

    assert_eq!(each(&session.events("tool.finished"), "isError"), json!([true, false]));
    assert_eq!(noted(&daemon, "s", "tools/call").len(), 1);
}

#[test]
fn a_server_cannot_command_the_daemon() {
    let daemon = Daemon::start_with(json!({"mcp": {"s": server("s", &[])}}));
    let (client, config) = (env!("CARGO_BIN_EXE_cxagent"), daemon.paths.config_dir.display());
    let command = format!("'{client}' --config-dir '{config}' trust 2>&1; echo code $?");

    let [ran] = results(&daemon.session(), [("s_run", json!({"command": command}))]);

    assert_contains(ran["output"].text(), "code 1");
    assert_has(
        &daemon.call("folder/get", json!({"path": daemon.workspace})),
        json!({"trusted": null}),
    );
}

#[test]
fn each_kind_of_result_reaches_the_model() {
    let daemon = daemon_with(server("s", &[]));
    let text = |text: &str| json!({"type": "text", "text": text});
    let image = |data: &str| json!({"type": "image", "mimeType": "image/jpeg", "data": data});
    let file = json!({"type": "resource", "resource": {"uri": "file:///a", "text": "alpha"}});
    let link = json!({"type": "resource_link", "uri": "file:///b", "name": "b"});
    let cases = [
        (json!({"content": [text("one"), text("two")]}), "one\ntwo"),
        (json!({"content": [], "structuredContent": {"n": 1}}), r#"{"n":1}"#),
        (json!({"content": [text(r#"{"n": 1}"#)], "structuredContent": {"n": 1}}), r#"{"n": 1}"#),
        (json!({"content": [text("Ok")], "structuredContent": {"id": 7}}), "Ok\n{\"id\":7}"),
        (
            json!({"content": [text("The ticket was made.")], "structuredContent": {"id": 7}}),
            "The ticket was made.\n{\"id\":7}",
        ),
        (json!({"content": [text("Hi")], "structuredContent": {"result": "Hi"}}), "Hi"),
        (
            json!({"content": [text("1"), text("2")], "structuredContent": {"result": [1, 2]}}),
            "1\n2",
        ),
        (json!({"content": [file, link]}), "[file:///a]\nalpha\n[Link to b: file:///b]"),
        (json!({"content": [image("?")]}), "[Not shown: image/jpeg, which is not valid base64]"),
        (json!({"content": [image(PNG)]}), "[Image: image/jpeg]"),
        (json!({"content": [text("No.")], "isError": true}), "No."),
    ];

    let finished = results(&daemon.session(), cases.clone().map(|(sent, _)| ("s_reply", sent)));

    assert_eq!(finished.len(), cases.len());
    for (finished, (sent, expected)) in finished.iter().zip(cases) {
        assert_has(finished, json!({"output": expected, "isError": sent["isError"] == true}));
    }
    let sent = daemon.model.last_request().all_text();
    assert_contains(sent, &format!("data:image/png;base64,{PNG}"));
}

#[test]
fn an_unfinished_call_is_resumed_unless_it_has_a_question() {
    let daemon = daemon_with(server("s", &["modern"]));
    let unfinished = json!({"resultType": "input_required", "requestState": "step 2"});
    let form = json!({"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}});
    let question = json!({"sure": {"method": "elicitation/create", "params": form}});
    let asking = with(unfinished.clone(), "inputRequests", question);

    let [resumed, asked] =
        results(&daemon.session(), [("s_reply", unfinished), ("s_reply", asking)]);

    assert_eq!(resumed["output"], "resumed from step 2");
    assert_contains(asked["output"].text(), "it has a question for the user");
}

#[test]
fn arguments_get_the_types_of_the_schema() {
    let schema = json!({"properties": {"n": {"type": "integer"}, "id": {"type": "string"}}});
    let tools = json!([{"name": "echo", "inputSchema": schema}]).to_string();
    let daemon = daemon_with(with(server("s", &[]), "env", json!({"TOOLS": tools})));

    let [echoed] = results(&daemon.session(), [("s_echo", json!({"n": "5", "id": "5"}))]);

    assert_eq!(echoed["output"], r#"{"n": 5, "id": "5"}"#);
}

#[test]
fn a_result_that_ends_in_half_a_character_arrives() {
    let daemon = daemon_with(server("s", &[]));

    let [cut] = results(&daemon.session(), [("s_echo", json!({"cut": true}))]);

    assert_eq!(cut["output"], "😀\u{fffd}");
}

#[test]
fn results_are_capped() {
    let daemon = daemon_with(server("s", &[]));
    let big = |line: &str, times: u32| ("s_big", json!({"line": line, "times": times}));

    let [one_line, long, huge, after] = results(
        &daemon.session(),
        [big("x", 5000), big("a line\n", 100_000), big("x", 17 << 20), big("x", 1)],
    );

    assert_eq!(one_line["output"].text().len(), 5000);
    let excerpt = long["output"].text();
    assert!(excerpt.len() <= 50_000);
    let path = excerpt.split_once("The whole output is in ").unwrap().1.split_once(']').unwrap().0;
    assert_eq!(daemon.read(path).len(), 700_000);
    assert_contains(huge["output"].text(), "its answer is over 16 MiB");
    assert_eq!(after["output"], "x");
}

#[test]
fn awkward_tools_are_adapted_or_named_and_left_out() {
    let code = json!({"type": "string", "pattern": "\\d+", "maxLength": 10000});
    let tools = json!([
        {"name": "by.code", "inputSchema": {"anyOf": [{"properties": {"$code": code}}]}},
        {"name": "broken", "inputSchema": "object"},
        {"name": "file", "inputSchema": {"type": "object"}},
        {"name": "bare"},
    ]);
    let read = with(server("read", &[]), "env", json!({"TOOLS": tools.to_string()}));
    let daemon = trusting(json!({"mcp": {"read": read}}));
    let session = daemon.session();

    let [] = results(&session, []);

    let request = daemon.model.last_request();
    assert_eq!(request.tools().iter().filter(|name| **name == "read_file").count(), 1);
    assert!(request.tools().contains(&"read_bare"));
    assert_contains(notices(&session), "the tool broken is left out, as its inputSchema is not");
    let is_wanted = |tool: &&Value| tool["function"]["name"] == "read_by_code";
    let schema =
        &request.body["tools"].list().iter().find(is_wanted).unwrap()["function"]["parameters"];
    let (argument, shape) = schema["properties"].as_object().unwrap().iter().next().unwrap();
    assert!(argument.starts_with("_code") && schema.get("anyOf").is_none(), "{schema}");
    assert_has(shape, json!({"type": "string", "pattern": null, "maxLength": null}));

    results(&session, [("read_by_code", json!({argument: "7"}))]);
    let params = json!({"name": "by.code", "arguments": {"$code": "7"}});
    assert_has(&noted(&daemon, "read", "tools/call")[0], json!({"params": params}));
}

#[test]
fn a_cancel_reaches_the_server() {
    let daemon = daemon_with(server("s", &[]));
    let session = daemon.session();
    daemon.model.script([call("s_hang", json!({}))]);
    let turn = session.prompt("Go.");
    eventually("the call arrives", || !noted(&daemon, "s", "tools/call").is_empty());

    session.cancel();

    assert_eq!(session.wait(&turn)["outcome"], "cancelled");
    let cancels = || noted(&daemon, "s", "notifications/cancelled");
    eventually("the cancel arrives", || !cancels().is_empty());
    assert_eq!(cancels()[0]["params"]["requestId"], noted(&daemon, "s", "tools/call")[0]["id"]);
}

#[test]
fn a_silent_call_times_out_but_one_that_reports_progress_does_not() {
    let daemon = trusting(json!({"mcp": {
        "s": with(server("s", &[]), "timeoutMs", json!(3000)),
        "busy": with(server("busy", &[]), "timeoutMs", json!(3000)),
    }}));
    let is_ready = |name| info(&daemon, name)["status"] == "ready";
    eventually("both are ready", || is_ready("s") && is_ready("busy"));
    let mut toiling = daemon.spawn_cxagent(&["mcp", "call", "busy", "toil"]);
    eventually("the call arrives", || !noted(&daemon, "busy", "tools/call").is_empty());

    let [hung] = results(&daemon.session(), [("s_hang", json!({}))]);

    assert_contains(hung["output"].text(), "no answer within 3 s");
    eventually("it is cancelled", || !noted(&daemon, "s", "notifications/cancelled").is_empty());
    daemon.write("enough", "");
    toiling.finish().exits(0);
}

#[test]
fn in_plan_mode_no_call_reaches_the_server() {
    let daemon = daemon_with(server("s", &[]));
    let session =
        daemon.session_with(json!({"work": "plan", "onAsk": "allow", "allow": ["s_echo"]}));

    let [refused] = results(&session, [("s_echo", json!({"a": 1}))]);

    assert_contains(refused["output"].text(), "Plan mode is on");
    assert!(noted(&daemon, "s", "tools/call").is_empty());
}

#[test]
fn tools_past_what_a_service_takes_are_loaded_on_demand() {
    let tool = |number| json!({"name": format!("t{number:03}"), "inputSchema": {"type": "object"}});
    let tools: Value = (0..200).map(tool).collect();
    let daemon = daemon_with(with(server("s", &[]), "env", json!({"TOOLS": tools.to_string()})));
    daemon.configure(json!({"providers": {"test": {"model": "gpt-4.1"}}}));
    let session = daemon.session();

    assert!(offered(&session).is_empty());

    let request = daemon.model.last_request();
    assert!(request.tools().contains(&"use_tool"));
    assert_contains(request.system(), "s_t199");

    daemon.configure(json!({"providers": {"test": {"model": "claude-sonnet-5"}}}));
    assert_eq!(offered(&daemon.session()).len(), 200);
}
