//! Slash commands.

use super::*;

#[test]
fn a_command_is_listed_for_every_client_and_gives_text_data_or_a_turn() {
    let lua = command("echo", "return '<' .. argument .. '>'")
        + &command("go", "return { text = 'Going', data = { n = 1 }, prompt = 'Do ' .. argument }")
        + &command("no", "return nil, 'name a file'")
        + &command("typo", "return { promt = 'x' }");
    let daemon = with_plugin(&lua);
    let session = daemon.session();

    for listing in [daemon.call("command/list", json!({})), session.call("command/list", json!({}))]
    {
        let echo = listing["commands"].list().iter().find(|it| it["name"] == "echo").unwrap();
        assert_eq!(echo["description"], "Mine");
    }
    assert_eq!(session.command("/echo  a \"b\" "), json!({"text": "<a \"b\">"}));
    assert_eq!(failure(&session, "/no"), "/no: name a file");
    assert_contains(failure(&session, "/typo"), "but not promt");

    daemon.model.script([say("Done.")]);
    let output = session.command("/go it");
    assert_has(&output, json!({"text": "Going", "data": {"n": 1}}));
    session.wait(output["turnId"].text());
    assert_has(&session.events("user.message")[0], json!({"text": "Do it", "origin": "command"}));
}

#[test]
fn a_command_whose_name_is_taken_is_reported_and_not_run() {
    let daemon = with_plugin(&(command("help", "return 'mine'") + &command("same", "return 'a'")));
    install(&daemon, "later/init.lua", &command("same", "return 'b'"));
    let session = daemon.session();

    let help = session.command("/help");

    assert_eq!(session.command("/same")["text"], "a");
    assert_eq!(help["data"]["skipped"].list().len(), 2);
    assert_contains(help["text"].text(), "/help is taken");
}

#[test]
fn a_commands_call_passes_the_gate_and_ends_with_the_session() {
    let body = "return ctx:call('run_shell', { command = 'echo $$ > pid; sleep 600' }).output";
    let daemon = with_plugin(&command("wait", body));
    let session = daemon.session_with(json!({"edits": "always-ask"}));
    let (mut events, mut client) = (session.watch(), daemon.connect());
    let request = client.send("session/command", session.params(json!({"line": "/wait"})));

    session.answer(&events.until("ask.opened"), "allow");
    let pid = daemon.pid_in("pid");
    session.call("session/close", json!({}));

    client.reply(request).unwrap();
    eventually("all has ended", || !is_running(pid) && processes(&daemon).is_empty());
    assert_settled(&session.log());
}

#[test]
fn the_daemon_stops_while_a_command_waits_for_an_answer() {
    let body = "return ctx:call('write_file', { path = 'a.txt', content = 'a' }).output";
    let daemon = with_plugin(&command("save", body));
    let session = daemon.session_with(json!({"edits": "always-ask"}));
    let mut client = daemon.connect();
    client.send("session/command", session.params(json!({"line": "/save"})));
    session.watch().until("ask.opened");

    daemon.restart();

    assert_eq!(session.events("ask.closed")[0]["decision"], "withdrawn");
    assert_lacks(daemon.log(), "didn't stop in time");
    assert!(!daemon.exists("a.txt"));
}

#[test]
fn a_cancelled_command_starts_no_turn_and_the_next_one_runs() {
    let body = "ctx:call('write_file', { path = 'a.txt', content = 'a' }) return { prompt = 'Go' }";
    let daemon = with_plugin(&(command("save", body) + &command("hello", "return 'Hello'")));
    let session = daemon.session_with(json!({"edits": "always-ask"}));
    let mut client = daemon.connect();
    let request = client.send("session/command", session.params(json!({"line": "/save"})));
    assert_eq!(session.watch().until("ask.opened")["plugin"], "demo");

    session.call("command/cancel", json!({}));

    assert_eq!(client.reply(request).unwrap(), json!({"text": "Cancelled."}));
    assert_eq!(session.command("/hello")["text"], "Hello");
    assert_settled(&session.log());
    assert!(!daemon.exists("a.txt"));
}

#[test]
fn a_crash_withdraws_a_commands_ask_and_closes_its_sub_agent() {
    let body = "return ctx:call('agent', { description = 'Save', prompt = 'Save.' }).output";
    let daemon = with_plugin(&command("save", body));
    let session = daemon.session_with(json!({"edits": "always-ask"}));
    daemon.model.script([call("write_file", json!({"path": "a.txt", "content": "a"}))]);
    let mut client = daemon.connect();
    client.send("session/command", session.params(json!({"line": "/save"})));
    let child = session.watch().until("ask.opened")["childId"].clone();

    daemon.crash_and_restart();

    assert_eq!(session.events("ask.closed")[0]["decision"], "withdrawn");
    assert_eq!(session.get()["status"], "idle");
    assert_ne!(daemon.call("session/get", json!({"sessionId": child}))["status"], "running");
}

#[test]
fn a_command_keeps_its_place_among_the_requests_for_its_session() {
    let daemon = with_plugin(&command("go", "return { prompt = argument }"));
    let session = daemon.session_with(json!({"name": "mine"}));
    daemon.model.script([say("1"), say("2"), say("3")]);
    let mut client = daemon.connect();

    client.send("session/command", json!({"sessionId": "mine", "line": "/go First."}));
    client.send("session/prompt", session.params(json!({"text": "Second."})));
    client.send("session/command", session.params(json!({"line": "/go Third."})));
    let wait = client.send("session/wait", json!({"sessionId": "mine"}));

    assert_eq!(client.reply(wait).unwrap()["text"], "3");
    assert_eq!(
        each(&session.events("user.message"), "text"),
        json!(["First.", "Second.", "Third."])
    );
}

#[test]
fn a_cancel_right_behind_a_command_reaches_it_past_a_waiting_prompt() {
    let body = "ctx:call('run_shell', { command = 'sleep 600' }) return { prompt = 'Never.' }";
    let daemon = with_plugin(&command("wait", body));
    let session = daemon.session();
    daemon.model.script([say("Done.")]);
    let mut client = daemon.connect();

    let command = client.send("session/command", session.params(json!({"line": "/wait"})));
    let prompt = client.send("session/prompt", session.params(json!({"text": "Next."})));
    client.send("command/cancel", session.params(json!({})));

    assert_eq!(client.reply(command).unwrap()["text"], "Cancelled.");
    assert_eq!(session.wait(client.reply(prompt).unwrap()["turnId"].text())["text"], "Done.");
}
