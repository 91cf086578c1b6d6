//! Bad input to the ACP bridge, and a daemon that goes away under it.

use super::*;

#[test]
fn malformed_messages_get_errors_and_the_bridge_works_on() {
    let daemon = Daemon::start();
    daemon.model.script([say("Still here.")]);
    let mut editor = Editor::start(&daemon);
    editor.new_session();
    let too_long = vec![b'x'; cxagent_protocol::MAX_LINE_BYTES + 1];
    let lines: [(&[u8], i64); 6] = [
        (b"{not json", -32700),
        (b"\xff\xfe\xfd", -32700),
        (b"[]", -32600),
        (&too_long, -32600),
        (br#"{"jsonrpc":"2.0","id":"a","method":"session/prompt","params":{}}"#, -32602),
        (b"\r\n\xef\xbb\xbf{\"jsonrpc\":\"2.0\",\"id\":\"b\",\"method\":\"nothing\"}\r", -32601),
    ];
    for (line, code) in lines {
        editor.wire.send_line(line);
        assert_eq!(editor.until(|message| message.get("error").is_some())["error"]["code"], code);
    }

    let audio = json!({"type": "audio", "mimeType": "audio/wav", "data": ""});
    let sse = json!({"type": "sse", "name": "old", "url": daemon.model.url, "headers": []});
    let requests = [
        ("session/prompt", json!({"prompt": []}), "the prompt is empty"),
        ("session/prompt", json!({"prompt": [audio]}), "no audio"),
        ("session/new", json!({"cwd": "here", "mcpServers": []}), "give an absolute path"),
        ("session/new", json!({"cwd": daemon.workspace, "mcpServers": [sse]}), "streamable HTTP"),
        ("session/set_config_option", json!({"configId": "hue", "value": "red"}), "no option hue"),
    ];
    for (method, params, cause) in requests {
        let error = editor.refused(method, params);
        assert_eq!(error["code"], -32602, "{error}");
        assert_contains(error["message"].text(), cause);
    }
    assert_eq!(editor.run("Hello"), "end_turn");
}

#[test]
fn an_unknown_or_deleted_session_is_named() {
    let daemon = Daemon::start();
    let mut editor = Editor::start(&daemon);
    editor.session_id = "nowhere".into();
    editor.cancel();
    for method in ["session/load", "session/resume", "session/prompt", "session/close"] {
        let params = json!({"cwd": daemon.workspace, "mcpServers": [], "prompt": []});
        let error = editor.refused(method, params);
        assert_eq!(error["code"], -32002);
        assert_contains(error["message"].text(), "nowhere");
    }

    let session = editor.new_session();
    editor.until_update("available_commands_update");
    session.call("session/delete", json!({}));
    editor.until_text("deleted");
    let prompt = editor.prompt("Hello");
    assert_eq!(editor.error(prompt)["code"], -32002);
}

#[test]
fn a_daemon_that_dies_during_a_prompt_gives_an_error_and_the_next_prompt_works() {
    for (end, cause) in [(Daemon::kill as fn(&Daemon), "crashed"), (Daemon::stop, "stopped")] {
        let daemon = Daemon::start();
        daemon.model.script([say("Hel").hang(), say("Back.")]);
        let mut editor = Editor::start(&daemon);
        editor.new_session();
        let prompt = editor.prompt("Remember me");
        editor.until_update("agent_message_chunk");

        end(&daemon);

        assert_contains(editor.error(prompt)["message"].text(), cause);
        assert_eq!(editor.run("Go on"), "end_turn");
        assert_contains(daemon.model.request(1).all_text(), "Remember me");
        assert_eq!(text_of(editor.updates("agent_message_chunk")).matches("Hel").count(), 1);
    }
}

#[test]
fn a_stopped_daemon_stays_stopped_and_is_followed_again_when_it_returns() {
    let daemon = Daemon::start();
    daemon.model.script([say("From a script.")]);
    let mut editor = Editor::start(&daemon);
    let session = editor.new_session();
    editor.until_update("available_commands_update");

    daemon.stop();
    editor.until_text("the daemon was stopped");
    assert_eq!(daemon.pid(), None);
    daemon.launch();
    session.run("Hello");

    editor.until_text("From a script.");
}

#[test]
fn a_failed_turn_is_an_error_and_a_capped_one_a_stop_reason() {
    let daemon = Daemon::start();
    let look = call("glob", json!({"pattern": "*"}));
    daemon.model.script([Reply::error(401, "bad key"), look, say("Out of steps.")]);
    let mut editor = Editor::with(&daemon, json!({"session": {"notices": {}}}));
    let session = editor.new_session();

    let prompt = editor.prompt("Hello");
    assert_contains(editor.error(prompt)["message"].text(), "bad key");

    session.call("session/configure", json!({"maxTurns": 1}));
    assert_eq!(editor.run("Again"), "max_turn_requests");
    assert_contains(editor.updates("notice").last().unwrap()["title"].text(), "Capped");
}

#[test]
fn a_prompt_and_its_ask_go_on_across_restarts() {
    let daemon = Daemon::start();
    daemon.model.script([say("Hel").hang(), write("a.txt"), say("Done.")]);
    let mut editor = Editor::with(&daemon, json!({"session": {"notices": {}}}));
    editor.new_session();
    let prompt = editor.prompt("Write");
    editor.until_update("agent_message_chunk");

    daemon.upgrade(&[]);
    let request = editor.until_method("session/request_permission");
    daemon.upgrade(&[]);
    editor.choose(&request, "allow");

    assert_eq!(editor.result(prompt)["stopReason"], "end_turn");
    assert_eq!(daemon.read("a.txt"), "new\n");
    assert_eq!(text_of(editor.updates("agent_message_chunk")), "HelDone.");
    assert_eq!(editor.updates("tool_call").len(), 1);
    let notices = json!([{"title": "Trying again: the daemon was restarted"}]);
    assert_has(&json!(editor.updates("notice")), notices);
    assert_eq!(editor.seen.iter().filter(|seen| seen["method"] == request["method"]).count(), 1);
}

#[test]
fn a_command_that_is_cancelled_during_a_restart_is_not_sent_again() {
    let daemon = with_asking_command();
    let relay = Relay::withholding(&daemon, "session/command");
    let mut editor = Editor::through(&daemon, &relay);
    editor.new_session();
    let prompt = editor.prompt("/save a.txt");
    relay.until_sent("session/command");
    editor.cancel();
    relay.until_sent("command/cancel");

    daemon.upgrade(&[]);

    assert_eq!(editor.result(prompt)["stopReason"], "cancelled");
    assert_eq!(relay.count("session/command"), 1);
}
