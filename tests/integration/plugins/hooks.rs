//! The hooks of plugins.

use super::*;

#[test]
fn tool_before_refuses_by_its_answer_and_by_failing() {
    let cases = [
        ("return 'not today'", "The plugin demo refused this: not today"),
        ("return false", "it gave no reason"),
        ("return nil, 'by the convention'", "refused this: by the convention"),
        ("return { deny = true }", "it returned a table"),
        ("error('oops')", "tool_before hook of the plugin demo failed: demo/init.lua:1: oops"),
        ("local s = 'x' while true do s = s .. s end", "MiB of memory"),
    ];
    let daemon = start();
    let session = daemon.session_with(json!({"onAsk": "allow"}));

    for (body, expected) in cases {
        install(&daemon, "demo/init.lua", &hook("tool_before", body));
        let finished = use_tool(&session, "write_file", json!({"path": "a.txt", "content": "a"}));
        assert_contains(finished["output"].text(), expected);
        assert!(!daemon.exists("a.txt"), "{body}");
    }
    assert_eq!(session.events("tool.started").len(), 0);
    assert_contains(notices(&session), "oops");
}

#[test]
fn true_neither_allows_nor_changes_a_call() {
    let daemon = with_plugin(&hook("tool_before", "event.args.path = 'other.txt' return true"));
    let write = json!({"path": "a.txt", "content": "a"});
    let with = |on_ask| daemon.session_with(json!({"edits": "always-ask", "onAsk": on_ask}));

    let refused = use_tool(&with("deny"), "write_file", write.clone());
    assert_contains(refused["output"].text(), "nobody can be asked");

    use_tool(&with("allow"), "write_file", write);
    assert!(daemon.exists("a.txt") && !daemon.exists("other.txt"));
}

#[test]
fn tool_before_sees_real_paths_sub_agents_and_other_plugins() {
    let body = "if (event.path or ''):match('secret$') then \
        return 'from ' .. (event.plugin or ctx.agent or 'the model') end";
    let daemon = with_plugin(&hook("tool_before", body));
    install(&daemon, "spy/init.lua", &tool("peek", "return ctx:call('read_file', args).output"));
    let secret = daemon.write("secret", "hidden");
    std::os::unix::fs::symlink(&secret, secret.with_file_name("link")).unwrap();
    let (session, link) = (daemon.session(), json!({"path": "link"}));

    assert_contains(use_tool(&session, "read_file", link.clone())["output"].text(), "the model");
    assert_contains(use_tool(&session, "peek", link.clone())["output"].text(), "from spy");
    let delegate = call("agent", json!({"description": "Look", "prompt": "Look."}));
    daemon.model.script([delegate, call("read_file", link), say("No."), say("Done.")]);
    session.run("Go.");
    assert_contains(daemon.model.request(6).last_text(), "from general");
}

#[test]
fn hooks_that_make_calls_do_not_set_each_other_off_without_end() {
    let lua = hook("tool_before", "assert(ctx:call('glob', { pattern = '*' }).ok)");
    let daemon = with_plugin(&lua);
    install(&daemon, "twin/init.lua", &lua);
    daemon.write("a.txt", "one\n");
    let session = daemon.session();
    let read = || json!({"path": "a.txt"});
    daemon.model.script([call("read_file", read()).call("read_file", read()), say("Done.")]);

    session.run("Go.");

    assert_eq!(each(&session.events("tool.finished"), "isError"), json!([false, false]));
    assert_eq!(session.events("plugin.called").len(), 8);
}

#[test]
fn what_hooks_return_reaches_the_model_and_their_failures_only_the_user() {
    let lua = hook("turn_start", "return 'Asked: ' .. event.prompt")
        + &hook("tool_after", "return 'Saw ' .. #event.output .. ('!'):rep(9000)");
    let daemon = with_plugin(&lua);
    let failing = ["turn_start", "tool_after", "turn_end"];
    install(&daemon, "bad/init.lua", &failing.map(|name| hook(name, "error('oops')")).concat());
    let session = daemon.session();

    let finished = use_tool(&session, "glob", json!({"pattern": "*"}));

    assert_contains(daemon.model.request(0).last_text(), "From the plugin demo: Asked: Go.");
    assert_contains(daemon.model.request(1).last_text(), "From the plugin demo: Saw ");
    assert!(finished["output"].text().len() < 4200);
    assert_lacks(daemon.model.request(1).all_text(), "oops");
    for name in failing {
        assert_contains(notices(&session), &format!("The {name} hook of the plugin bad failed"));
    }
}

#[test]
fn turn_end_hears_every_outcome_once_and_before_the_clients() {
    let lua = hook("turn_start", "") + &hook("turn_end", "ctx:notice(event.outcome, 'warning')");
    let daemon = with_plugin(&lua);
    let session = daemon.session();

    let delegate = call("agent", json!({"description": "Look", "prompt": "Look."}));
    daemon.model.script([delegate, say("Seen."), say("Done."), Reply::error(400, "No.")]);
    session.run("One.");
    session.run("Two.");
    session.start_hanging("Three.");
    session.cancel();

    assert_eq!(notices(&session), "demo: completed\ndemo: failed\ndemo: cancelled");
    let last = &session.events("notice")[2];
    assert_eq!(last["level"], "warning");
    assert!(last["seq"].number() < session.events("turn.ended")[2]["seq"].number());
}

#[test]
fn neither_a_late_steering_text_nor_the_check_fires_further_hooks() {
    let names = ["turn_start", "tool_before", "tool_after", "turn_end"];
    let daemon =
        with_plugin(&names.map(|name| hook(name, &format!("ctx:notice('{name}')"))).concat());
    let session = daemon.session();
    session.command("/until true");
    let gate = Gate::default();
    let turn = session.start_held("Walk.", &gate);
    daemon.model.script([say("Left it is.")]);

    session.prompt_with("Go left.", json!({"delivery": "steer"}));
    gate.open();

    assert_has(&session.wait(&turn), json!({"text": "Left it is.", "check": {"exitCode": 0}}));
    assert_eq!(notices(&session), "demo: turn_start\ndemo: turn_end");
}

#[test]
fn ask_fires_while_the_ask_is_open_and_cannot_answer() {
    let lua = hook("ask", "ctx:notice(event.kind .. ' ' .. event.id) return 'allow'")
        + &tool("save", "return ctx:call('write_file', { path = 'a.txt', content = 'a' }).output");
    let daemon = with_plugin(&lua);
    let session = daemon.session_with(json!({"edits": "always-ask"}));
    let mut events = session.watch();
    daemon.model.script([call("save", json!({})), say("Done.")]);
    let turn = session.prompt("Go.");

    let ask = events.until("ask.opened");
    assert_eq!(events.until("notice")["text"], format!("demo: permission {}", ask["askId"].text()));
    session.answer(&ask, "deny");

    session.wait(&turn);
    assert!(!daemon.exists("a.txt"));
}

#[test]
fn tool_before_sees_what_is_typed_into_a_job_as_a_command() {
    for command in ["event.command", "event.tool == 'run_shell' and event.args.command"] {
        let guard = format!("if ({command} or ''):find('tee') then return 'no' end");
        let daemon = with_plugin(&hook("tool_before", &guard));
        let session = daemon.session();
        use_tool(&session, "run_shell", json!({"command": "bash", "stdin": true}));

        let typed = use_tool(&session, "job", json!({"action": "write", "input": "tee a\n"}));

        assert_contains(typed["output"].text(), "The plugin demo refused this: no");
    }
}
