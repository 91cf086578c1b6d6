//! Tools, and the calls that they make.

use super::*;

const PASS_ON: &str = "local result = ctx:call(args.tool, args.args) \
    if result.ok then return result.output end return nil, result.output";

#[test]
fn what_a_handler_returns_becomes_the_result() {
    let cases = [
        ("return 'text'", "text", false),
        ("return { b = { 1, 2 }, a = args.absent or 'none' }", r#"{"a":"none","b":[1,2]}"#, false),
        ("", "(no output)", false),
        ("return ('é'):sub(1, 1)", "\u{fffd}", false),
        ("return nil, 'no luck'", "no luck", true),
        ("error('broken')", "The plugin demo failed: demo/init.lua:6: broken", true),
        ("return { print }", "this can't be JSON", true),
        ("local t = {} t.t = t return t", "this can't be JSON", true),
        ("return { 1, x = 2 }", "this can't be JSON", true),
        ("coroutine.yield(1)", "yielded outside", true),
        ("return ('long\\n'):rep(100000)", ".txt", false),
        ("cxagent.hint('late')", "demo/init.lua:12: cxagent.hint: it works only while", true),
        ("ctx.call('glob', {})", "demo/init.lua:13: ctx:call: write ctx:call(", true),
        ("('a'):gsub('a', function() ctx:call('glob') end)", "inside a callback", true),
        ("return { a = { cxagent.json.array { x = 2 } } }", "a list has the key x", true),
        ("return { a = {}, b = { 1, cxagent.json.null } }", r#"{"a":{},"b":[1,null]}"#, false),
        ("error { code = 7 }", r#"failed: {"code":7}"#, true),
    ];
    let tools =
        cases.iter().enumerate().map(|(at, case)| tool(&format!("t{at}"), &format!(";{}", case.0)));
    let daemon = with_plugin(&String::from_iter(tools));
    let session = daemon.session();

    for (at, (body, expected, is_error)) in cases.into_iter().enumerate() {
        let finished = use_tool(&session, &format!("t{at}"), json!({"absent": null}));
        assert_contains(finished["output"].text(), expected);
        assert!(finished["output"].text().len() <= 50_000);
        assert_eq!(finished["isError"], is_error, "{body}");
    }
}

#[test]
fn the_schema_is_sent_in_a_fixed_order_and_checked_before_the_handler() {
    let daemon = with_plugin(
        "cxagent.tool { name = 'add', description = 'Adds', handler = function(args) return args.a + 1 end,
           schema = { type = 'object', required = {}, properties = { b = {}, a = { type = 'integer' } } } }",
    );
    let session = daemon.session();

    assert_eq!(use_tool(&session, "add", json!({"a": 2}))["output"], "3");
    daemon.restart();
    let refused = use_tool(&session, "add", json!({"a": "two"}));

    assert_contains(refused["output"].text(), r#"at "/a", "two" is not of type "integer""#);
    let sent = daemon.model.last_request().body["tools"].to_string();
    let schema = r#"{"properties":{"a":{"type":"integer"},"b":{}},"required":[],"type":"object"}"#;
    assert_contains(sent, schema);
}

#[test]
fn selections_and_deny_rules_can_name_a_tool_which_still_reaches_the_unselected() {
    let daemon = with_plugin(&tool("via", PASS_ON));
    daemon.write("a.txt", "one\n");
    let read = json!({"tool": "read_file", "args": {"path": "a.txt"}});
    let output = |settings: Value, name: &str| {
        use_tool(&daemon.session_with(settings), name, read.clone())["output"].text().to_owned()
    };

    assert_contains(output(json!({"tools": ["via"]}), "via"), "one");
    assert_eq!(daemon.model.last_request().tools(), ["via"]);
    daemon.model.expect_rebuilds(4);
    assert_contains(output(json!({"tools": ["via"]}), "read_file"), "not available");
    assert_contains(output(json!({"tools": ["-via"]}), "via"), "not available");
    assert_contains(output(json!({"deny": ["via"]}), "via"), "The deny rule via");
    assert_contains(output(json!({"deny": ["read_file"]}), "via"), "The deny rule read_file");
}

#[test]
fn a_call_waits_for_approval_is_logged_and_can_be_undone() {
    let daemon = with_plugin(&tool("via", PASS_ON));
    let session = daemon.session_with(json!({"edits": "always-ask"}));
    let mut events = session.watch();
    let write = json!({"tool": "write_file", "args": {"path": "new.txt", "content": "hi\n"}});
    let mut attempt = |decision| {
        daemon.model.script([call("via", write.clone()), say("Done.")]);
        let turn = session.prompt("Write.");
        let ask = events.until("ask.opened");
        assert!(!daemon.exists("new.txt"));
        session.answer(&ask, decision);
        (ask, session.wait(&turn))
    };

    attempt("deny");
    assert_contains(daemon.model.last_request().last_text(), "The user denied this");
    assert_eq!(session.events("plugin.called"), [] as [Value; 0]);

    let (ask, ended) = attempt("allow");
    assert_contains(ask["reason"].text(), "The plugin demo makes this call.");
    assert_contains(ask["diff"].text(), "+hi");
    assert_eq!(ended["changedFiles"], json!([daemon.workspace.join("new.txt")]));
    let called = json!({"plugin": "demo", "name": "write_file", "approvedBy": "person", "callId": ask["callId"]});
    assert_has(&session.events("plugin.called")[0], called);
    assert_settled(&session.log());

    session.command("/undo");
    assert!(!daemon.exists("new.txt"));
}

#[test]
fn a_sub_agent_has_the_tools_while_the_handler_that_started_it_waits() {
    let who = tool("who", "return ctx.agent .. ' ' .. ctx:call('agent', {}).output");
    let daemon = with_plugin(&(tool("via", PASS_ON) + &who));
    let session = daemon.session();
    let task = json!({"tool": "agent", "args": {"description": "Look", "prompt": "Look."}});
    daemon.model.script([call("via", task), call("who", json!({})), say("Seen."), say("Done.")]);

    session.run("Go.");

    assert_contains(daemon.model.request(2).last_text(), "general The tool agent is not available");
    assert_contains(daemon.model.request(3).last_text(), "Seen.");
    assert!(session.events("plugin.called")[0]["childId"].is_string());
}

#[test]
fn a_call_works_inside_pcall_and_the_plugins_own_coroutines() {
    let body = "local next = coroutine.wrap(function() \
          for _, path in ipairs { 'a.txt', 'b.txt' } do \
            coroutine.yield(select(2, pcall(ctx.call, ctx, 'read_file', { path = path })).output) \
          end end) \
        return next() .. next()";
    let daemon = with_plugin(&tool("both", body));
    daemon.write("a.txt", "one\n");
    daemon.write("b.txt", "two\n");

    let finished = use_tool(&daemon.session(), "both", json!({}));

    assert_contains(finished["output"].text(), "one");
    assert_contains(finished["output"].text(), "two");
}

#[test]
fn a_cancel_ends_a_handler_and_its_command() {
    let body = "while true do ctx:call('run_shell', { command = 'echo $$ > pid; sleep 600' }) end";
    let daemon = with_plugin(&tool("wait", body));
    let session = daemon.session_with(json!({"onAsk": "allow"}));
    daemon.model.script([call("wait", json!({}))]);
    let turn = session.prompt("Go.");
    let pid = daemon.pid_in("pid");

    session.cancel();

    assert_eq!(session.wait(&turn)["outcome"], "cancelled");
    eventually("the command has ended", || !is_running(pid));
    assert_eq!(session.events("plugin.called").len(), 1);
    assert_settled(&session.log());
}

#[test]
#[ignore = "slow: it uses up the limits of the check"]
fn deep_wrong_arguments_for_a_recursive_schema_get_a_correction() {
    let lua = r##"
        local choices = {}
        for index, name in ipairs { 'abs', 'neg', 'not', 'sqrt' } do
          choices[index] = { type = 'object', properties = { of = { ['$ref'] = '#' }, op = { const = name } } }
        end
        cxagent.tool {
          name = 'compute', description = 'A tool', handler = function() return 'ran' end,
          schema = { type = 'object', anyOf = choices },
        }"##;
    let daemon = with_plugin(lua);
    let wrong = (0..12).fold(json!("two"), |inner, _| json!({"op": "sqrt", "of": inner}));

    let finished = use_tool(&daemon.session(), "compute", wrong);

    assert_contains(finished["output"].text(), "don't fit the tool's schema");
}

#[test]
fn a_plugin_keeps_the_name_job_the_timeout_and_the_raw_output() {
    side_by_side(["job", "via"], |name| {
        let daemon = with_plugin(&tool(name, PASS_ON));
        daemon.configure(json!({"shell": {"timeoutSeconds": 2}}));
        let command = json!({"command": r"printf '1\r2\n'; sleep 600"});

        let result =
            use_tool(&daemon.session(), name, json!({"tool": "run_shell", "args": command}));

        assert_contains(result["output"].text(), "1\r2\n[Timed out after 2 s and was ended.");
    });
}

#[test]
fn in_plan_mode_a_plugin_reads_and_changes_nothing() {
    let write = "return ctx:call('write_file', { path = 'm', content = 'x' }).output";
    let lua = [tool("pass", PASS_ON), command("make", write), hook("turn_end", write)];
    let daemon = with_plugin(&lua.concat());
    daemon.write("a.txt", "one\n");
    let session = daemon.session_with(json!({"work": "plan", "trust": true, "onAsk": "allow"}));
    let pass = |tool: &str, args: Value| {
        use_tool(&session, "pass", json!({"tool": tool, "args": args}))["output"].take()
    };

    assert_contains(pass("read_file", json!({"path": "a.txt"})).text(), "one");
    assert_contains(pass("run_shell", json!({"command": "touch m"})).text(), "Plan mode is on");
    assert_contains(session.command("/make")["text"].text(), "Plan mode is on");
    assert!(!daemon.exists("m"));
}

#[test]
fn a_restart_lets_a_plugins_sub_agent_finish() {
    let daemon = with_plugin(&tool("via", PASS_ON));
    let (session, gate) = (daemon.session(), Gate::default());
    let task = json!({"tool": "agent", "args": {"description": "Look", "prompt": "Look."}});
    let step = shell("echo once >> ran").after(&gate);
    daemon.model.script([call("via", task), step, say("Seen."), say("Done.")]);
    daemon.model.respond(|_| say("Done."));
    let turn = session.prompt("Go.");
    daemon.model.request(1);

    let mut restart = daemon.begin_upgrade();
    gate.open();

    restart.finish().exits(0);
    assert_eq!(session.wait(&turn)["outcome"], "completed");
    assert_contains(daemon.model.last_request().last_text(), "Seen.");
    assert_eq!(daemon.read("ran"), "once\n");
}
