//! Sessions, prompts and updates over ACP.

use super::*;

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

#[test]
fn initialize_needs_no_daemon_and_the_commands_follow_the_new_session() {
    let daemon = Daemon::prepare();
    let mut editor = Editor::start(&daemon);
    let capabilities = json!({"loadSession": true, "sessionCapabilities": {"resume": {}}});
    let expected = json!({"protocolVersion": 1, "agentCapabilities": capabilities});
    assert_has(&editor.seen[0]["result"], expected);
    assert_eq!(daemon.pid(), None);
    assert_eq!(editor.call("initialize", json!({"protocolVersion": 2}))["protocolVersion"], 1);

    editor.new_session();

    assert_eq!(editor.seen.len(), 3, "nothing may come before the reply");
    let commands = editor.until_update("available_commands_update")["availableCommands"].take();
    let rename = commands.list().iter().find(|command| command["name"] == "rename").unwrap();
    assert_eq!(rename["input"]["hint"], "NAME");
}

#[test]
fn a_turn_streams_text_thoughts_calls_diffs_and_usage() {
    let daemon = Daemon::start();
    let file = daemon.write("a.txt", "one\ntwo\n");
    daemon.cxagent(&["trust"]).exits(0);
    daemon.model.script([
        think("Hm.")
            .say("Let me ")
            .say("see.")
            .call("read_file", json!({"path": "a.txt", "offset": 2})),
        call("replace_in_file", json!({"path": "a.txt", "pattern": "two", "replacement": "2"})),
        call("read_file", json!({"path": "missing"})),
        say(" Done.").usage(1000, 10),
    ]);
    let mut editor = Editor::start(&daemon);
    editor.new_session();

    assert_eq!(editor.run("Edit it"), "end_turn");

    assert_eq!(text_of(editor.updates("agent_message_chunk")), "Let me see. Done.");
    assert_eq!(text_of(editor.updates("agent_thought_chunk")), "Hm.");
    assert_eq!(text_of(editor.updates("user_message_chunk")), "");
    let read = json!({"kind": "read", "locations": [{"path": file, "line": 2}]});
    assert_has(&json!(editor.updates("tool_call")), json!([read, {"kind": "edit"}, {}]));
    let diff =
        json!({"type": "diff", "path": file, "oldText": "one\ntwo\n", "newText": "one\n2\n"});
    let edited = json!({"status": "completed", "content": [diff], "locations": [{"line": 2}]});
    let (running, failed) = (json!({"status": "in_progress"}), json!({"status": "failed"}));
    let expected = json!([running, {"status": "completed"}, running, edited, running, failed]);
    assert_has(&json!(editor.updates("tool_call_update")), expected);
    assert_has(
        editor.updates("usage_update").last().unwrap(),
        json!({"used": 1010, "size": 200_000}),
    );
    assert_eq!(editor.updates("session_info_update")[0]["title"], "Edit it");
}

#[test]
fn a_patch_shows_a_diff_for_each_of_its_files() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"model": "gpt-5.1"}}}));
    let (changed, deleted) = (daemon.write("a", "one\n"), daemon.write("c", "gone\n"));
    daemon.cxagent(&["trust"]).exits(0);
    let patch = "*** Begin Patch\n*** Delete File: c\n*** Update File: a\n-one\n+two\n\
                 *** Add File: b\n+new\n*** End Patch";
    daemon.model.script([call("apply_patch", json!({"input": patch})), say("Done.")]);
    let mut editor = Editor::start(&daemon);
    editor.new_session();

    assert_eq!(editor.run("Edit them"), "end_turn");

    let diffs = json!([
        {"type": "diff", "path": changed, "oldText": "one\n", "newText": "two\n"},
        {"type": "diff", "path": daemon.workspace.join("b"), "oldText": null, "newText": "new\n"},
        {"type": "diff", "path": deleted, "oldText": "gone\n", "newText": ""},
    ]);
    let finished = json!({"status": "completed", "content": diffs});
    assert_has(editor.updates("tool_call_update").last().unwrap(), finished);
}

#[test]
fn images_and_context_reach_the_model() {
    let daemon = Daemon::start();
    daemon.model.script([say("Seen.")]);
    let mut editor = Editor::start(&daemon);
    editor.new_session();
    let prompt = json!([
        {"type": "text", "text": "/etc is like "},
        {"type": "resource", "resource": {"uri": "file:///p/a%20b.rs#L3:4", "text": "fn unsaved()"}},
        {"type": "resource_link", "name": "src", "uri": "file:///p/src"},
        {"type": "resource", "resource": {"uri": "file:///p/c.txt", "blob": "aW4gYSBibG9i"}},
        {"type": "image", "mimeType": "image/png", "data": PIXEL},
    ]);

    editor.call("session/prompt", json!({"prompt": prompt}));

    let sent = daemon.model.request(0).last_text();
    assert_contains(&sent, "/etc is like @/p/a b.rs:3-4 @/p/src @/p/c.txt");
    assert_contains(&sent, "path=\"/p/a b.rs\" lines=\"3-4\">\nfn unsaved()");
    assert_contains(&sent, "in a blob");
    assert_contains(&sent, PIXEL);
}

#[test]
fn prompt_cancel_prompt_at_once_ends_the_first_and_runs_the_second() {
    let daemon = Daemon::start();
    daemon.model.script([say("First").hang(), say("Second")]);
    let mut editor = Editor::start(&daemon);
    editor.new_session();
    let first = editor.prompt("one");
    editor.until_update("agent_message_chunk");

    editor.cancel();
    let second = editor.prompt("two");

    assert_eq!(editor.result(first)["stopReason"], "cancelled");
    assert_eq!(text_of(editor.updates("agent_message_chunk")), "First");
    editor.seen.clear();
    assert_eq!(editor.result(second)["stopReason"], "end_turn");
    assert_eq!(text_of(editor.updates("agent_message_chunk")), "Second");
}

#[test]
fn a_cancel_right_behind_its_prompt_spares_another_clients_turn() {
    let daemon = Daemon::start();
    let mut editor = Editor::start(&daemon);
    let (session, gate) = (editor.new_session(), Gate::default());
    let theirs = session.start_held("from a script", &gate);

    let ours = editor.prompt("queued");
    editor.cancel();

    assert_eq!(editor.result(ours)["stopReason"], "cancelled");
    gate.open();
    assert_eq!(session.wait(&theirs)["outcome"], "completed");
    editor.until_text("so good");
    assert_eq!(text_of(editor.updates("user_message_chunk")), "from a script");
}

#[test]
fn closing_the_editor_loses_nothing_and_load_replays_it_before_the_reply() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    let look = say("Looking. ").call("glob", json!({"pattern": "*"}));
    daemon.model.script([look, say("So far").hold(&gate).say(", so good.")]);
    let mut editor = Editor::start(&daemon);
    let session = editor.new_session();
    editor.prompt("Look");
    editor.quit();
    session.watch().until_match(|event| event["text"] == "So far");

    let mut editor = Editor::start(&daemon);
    editor.join("session/load", &session);

    assert_eq!(text_of(editor.updates("user_message_chunk")), "Look");
    assert_eq!(text_of(editor.updates("agent_message_chunk")), "Looking. So far");
    assert_eq!(editor.updates("tool_call_update").last().unwrap()["status"], "completed");
    gate.open();
    editor.until_text("so good");
    editor.seen.clear();
    editor.join("session/load", &session);
    assert_eq!(text_of(editor.updates("agent_message_chunk")), "Looking. So far, so good.");
}

#[test]
fn sessions_are_listed_resumed_closed_and_deleted() {
    let daemon = Daemon::start();
    daemon.model.script([say("One."), say("Two.").hang()]);
    let session = daemon.session_with(json!({"name": "work"}));
    session.run("Hello");
    let mut editor = Editor::start(&daemon);

    let listed = editor.call("session/list", json!({"cwd": daemon.workspace}));
    let row = json!({"sessionId": session.id, "cwd": daemon.workspace, "title": "work"});
    assert_has(&listed, json!({"sessions": [row]}));
    assert_eq!(editor.call("session/list", json!({"cwd": daemon.root}))["sessions"], json!([]));

    editor.join("session/resume", &session);
    let prompt = editor.prompt("Again");
    assert_eq!(editor.until_update("agent_message_chunk")["content"]["text"], "Two.");
    let close = editor.send("session/close", json!({}));
    assert_eq!(editor.result(prompt)["stopReason"], "cancelled");
    editor.result(close);
    assert_eq!(session.get()["status"], "closed");

    editor.call("session/delete", json!({}));
    assert_eq!(editor.call("session/list", json!({}))["sessions"], json!([]));
}

#[test]
fn close_leaves_a_session_that_another_client_uses() {
    let daemon = Daemon::start();
    let mut editor = Editor::start(&daemon);
    let session = editor.new_session();
    session.start_hanging("from a script");

    editor.call("session/close", json!({}));

    assert_eq!(session.get()["status"], "running");
}

#[test]
fn close_leaves_a_session_in_which_an_automation_is_armed() {
    let daemon = Daemon::prepare();
    daemon.configure(json!({"experimental": {"automations": true}}));
    let script = r#"let meta = #{ name: "stay", description: "", triggers: ["idle"] };"#;
    daemon.write(daemon.paths.config_dir.join("automations/stay.rhai"), script);
    let mut editor = Editor::start(&daemon);
    let session = editor.new_session();
    session.command("/automations arm stay");

    editor.call("session/close", json!({}));

    assert_has(&session.get(), json!({"status": "idle", "automations": ["stay"]}));
}

#[test]
fn modes_and_models_stay_in_step_with_other_clients() {
    let daemon = Daemon::prepare();
    daemon.configure(json!({"providers": {"other": daemon.model.provider()}}));
    let mut editor = Editor::start(&daemon);
    let session = editor.new_session();
    let current =
        |mode, model| json!([{"currentValue": mode}, {"currentValue": model}, {}, {}, {}]);
    assert_has(&editor.seen[1]["result"]["configOptions"], current("accept-edits", "test"));

    let set =
        editor.call("session/set_config_option", json!({"configId": "model", "value": "other"}));
    assert_has(&set["configOptions"], current("accept-edits", "other"));
    editor.until_update("config_option_update");
    editor.call("session/set_mode", json!({"modeId": "always-ask"}));
    assert_has(&session.get(), json!({"provider": "other", "edits": "always-ask"}));
    assert_eq!(editor.until_update("current_mode_update")["currentModeId"], "always-ask");
    editor.until_update("config_option_update");

    session.command("/model test");
    let changed = editor.until_update("config_option_update");
    assert_has(&changed["configOptions"], current("always-ask", "test"));
    let refusal = editor.refused("session/set_mode", json!({"modeId": "reckless"}));
    assert_contains(refusal["message"].text(), "expected one of `always-ask`");
}

#[test]
fn slash_commands_run_in_the_daemon() {
    let daemon = Daemon::start();
    daemon.model.script([say("Written.")]);
    let mut editor = Editor::start(&daemon);
    let session = editor.new_session();

    assert_eq!(editor.run("/rename review"), "end_turn");
    assert_eq!(session.get()["name"], "review");
    assert_eq!(editor.run("/init"), "end_turn");

    let said = text_of(editor.updates("agent_message_chunk"));
    assert!(said.starts_with("This session is now called") && said.ends_with("Written."), "{said}");
    assert_eq!(daemon.model.requests().len(), 1);
}

#[test]
fn undo_restores_a_file_and_fork_says_that_the_thread_stays() {
    let daemon = Daemon::start();
    daemon.cxagent(&["trust"]).exits(0);
    daemon.model.script([write("a.txt"), say("Done.")]);
    let mut editor = Editor::start(&daemon);
    editor.new_session();
    editor.run("Write");
    assert!(daemon.exists("a.txt"));

    assert_eq!([editor.run("/fork"), editor.run("/undo")], ["end_turn"; 2]);

    assert!(!daemon.exists("a.txt"));
    assert_contains(text_of(editor.updates("agent_message_chunk")), "This thread stays");
    let prompt = editor.prompt("/undo");
    assert_has(
        &editor.error(prompt),
        json!({"code": -32602, "message": "no turn is left to undo"}),
    );
}

#[test]
fn a_new_command_is_announced_with_the_next_prompt() {
    let daemon = Daemon::start();
    let mut editor = Editor::start(&daemon);
    editor.new_session();
    editor.run("/jobs");
    daemon.configure(json!({"experimental": {"workflows": true}}));
    daemon.call("config/reload", json!({}));

    editor.run("/jobs");

    let lists = editor.updates("available_commands_update");
    let has_it = lists.iter().map(|list| list.to_string().contains(r#""name":"workflows""#));
    assert_eq!(Vec::from_iter(has_it), [false, true]);
}

#[test]
fn the_todos_are_a_plan_which_a_resume_shows_again() {
    let daemon = Daemon::start();
    let todos = [("Read", "completed"), ("Ask", "cancelled"), ("Fix", "in_progress")];
    let todos = todos.map(|(text, status)| json!({"text": text, "status": status}));
    daemon.model.script([call("todowrite", json!({"todos": todos})), say("Planned.")]);
    let mut editor = Editor::start(&daemon);
    let session = editor.new_session();

    editor.run("Plan");

    let plan = json!({"entries": [
        {"content": "Read", "status": "completed"},
        {"content": "Fix", "status": "in_progress"},
    ]});
    assert_has(&json!(editor.updates("plan")), json!([plan]));
    let mut editor = Editor::start(&daemon);
    editor.join("session/resume", &session);
    assert_has(&editor.until_update("plan"), plan);
}

#[test]
fn the_editors_mcp_servers_are_its_sessions_even_after_a_crash_or_a_restart() {
    let daemon = Daemon::start();
    let mut editor = Editor::start(&daemon);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/mcp/server.py");
    let env = json!([{"name": "TOKEN", "value": "from the editor"}]);
    let args = [script, "server.log"];
    editor.servers =
        vec![json!({"name": "My server", "command": "python3", "args": args, "env": env})];
    let session = editor.new_session();
    session.call("session/configure", json!({"onAsk": "allow"}));
    let mut call_it = || {
        daemon.model.script([call("My_server_env", json!({})), say("Done.")]);
        editor.seen.clear();
        assert_eq!(editor.run("Call it"), "end_turn");
        assert_contains(json!(editor.updates("tool_call_update")).to_string(), "from the editor");
    };

    call_it();
    daemon.kill();
    call_it();

    daemon.model.script([say("Hel").hang(), call("My_server_env", json!({})), say("Done.")]);
    let prompt = editor.prompt("Call it");
    editor.until_update("agent_message_chunk");
    daemon.upgrade(&[]);
    assert_eq!(editor.result(prompt)["stopReason"], "end_turn");
    assert_contains(daemon.model.last_request().last_text(), "from the editor");

    let elsewhere = daemon.call("mcp/list", json!({"cwd": daemon.workspace}));
    assert_eq!(elsewhere["servers"], json!([]));
}

#[test]
fn the_mode_names_the_guards_that_another_client_has_lifted() {
    let daemon = Daemon::start();
    let mut editor = Editor::start(&daemon);
    let session = editor.new_session();

    session.call("session/configure", json!({"onAsk": "allow", "sandbox": {"mode": "off"}}));

    let options = editor.until_update("config_option_update").to_string();
    assert_contains(options, "Accept edits (allows every ask, sandbox off)");
}

#[test]
fn plan_is_a_mode_and_the_efforts_are_the_models_own() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"model": "gpt-5.1"}}}));
    let mut editor = Editor::start(&daemon);
    let session = editor.new_session();
    let options = editor.seen[1]["result"]["configOptions"].clone();
    let listed = daemon.call("model/list", json!({}));
    assert_eq!(each(options[1]["options"].list(), "value"), each(listed["models"].list(), "name"));
    let efforts = each(options[4]["options"].list(), "value");
    assert_eq!(json!(efforts.list()[1..]), listed["models"][0]["efforts"]);

    editor.call("session/set_mode", json!({"modeId": "plan"}));
    assert_eq!(editor.until_update("current_mode_update")["currentModeId"], "plan");
    assert_eq!(session.get()["work"], "plan");
    editor.call("session/set_mode", json!({"modeId": "always-ask"}));
    assert_has(&session.get(), json!({"work": "build", "edits": "always-ask"}));
}
