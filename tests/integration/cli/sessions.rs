//! The commands on sessions.

use super::*;

#[test]
fn sessions_lists_this_folder_or_all_in_rows() {
    let daemon = Daemon::start_with(json!({"sessions": {"retentionDays": 30}}));
    daemon.model.respond(|_| say("Done."));
    daemon.write("sub/a", "");
    daemon.session_with(json!({"cwd": daemon.workspace.join("sub")}));
    let session = daemon.session_with(json!({"name": "here"}));
    session.run("a title");
    daemon.cxagent(&["close", "here"]).exits(0);

    let listing = daemon.cxagent(&["sessions"]).exits(0);

    let [row] = &rows(&listing)[..] else { panic!("{listing:?}") };
    assert_eq!([row[0], row[1], row[2], row[4]], [&session.id, "here", "closed", "a title"]);
    assert!(row[6] > row[3], "it is deleted after its last activity: {row:?}");
    assert_eq!(daemon.cxagent(&["sessions", "all", "--json"]).json().list().len(), 2);
}

#[test]
fn rm_goes_on_after_a_bad_name() {
    let daemon = Daemon::start();
    let session = daemon.session();

    let removed = daemon.cxagent(&["rm", "nope", &session.id[..6]]).exits(2);

    assert_contains(removed.stderr, "nope");
    assert_eq!(daemon.cxagent(&["sessions", "--json"]).json(), json!([]));
}

#[test]
fn wait_prints_the_newest_turn_or_a_named_one() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    daemon.model.script([say("First.").after(&gate), say("Second.")]);
    let first = daemon.cxagent(&["run", "--detach", "--json", "--session", "s", "one"]).json();
    detach(&daemon, &["--session", "s", "two"]);
    let mut waiting = daemon.spawn_cxagent(&["wait", "s"]);
    waiting.until_stderr("Queued");

    gate.open();

    assert_eq!(waiting.finish().exits(0).stdout, "Second.\n");
    assert_eq!(daemon.cxagent(&["wait", "s"]).exits(0).stdout, "Second.\n");
    let earlier = daemon.cxagent(&["wait", "s", "--turn", first["turnId"].text()]);
    assert_eq!(earlier.exits(0).stdout, "First.\n");
    daemon.cxagent(&["wait", "s", "--turn", "nope"]).exits(2);
    daemon.cxagent(&["wait", &daemon.session().id]).exits(2);
}

#[test]
fn cancel_gives_back_what_was_not_sent() {
    let daemon = Daemon::start();
    daemon.model.script([say("Hel").hang()]);
    detach(&daemon, &["--session", "s", "one"]);
    daemon.model.request(0);
    detach(&daemon, &["--session", "s", "two"]);

    assert_eq!(daemon.cxagent(&["cancel", "s", "--json"]).json(), json!({"unsent": ["two"]}));
    daemon.cxagent(&["wait", "s"]).exits(130);
}

#[test]
fn log_and_export_hold_the_whole_conversation_once() {
    let daemon = Daemon::start();
    daemon.write("a.md", "```\ninside\n```\n");
    let answer = say("One li").say("ne.\nAnother").say(" line.");
    daemon.model.script([call("read_file", json!({"path": "a.md"})), answer]);
    let session = daemon.session();
    session.run("the prompt");

    for command in [&["log", "--full"][..], &["export"]] {
        let text = daemon.cxagent(&[command, &[&session.id]].concat()).exits(0).stdout;
        assert_contains(&text, "inside");
        assert_contains(&text, "the prompt");
        assert_eq!(text.matches("One line.\nAnother line.\n").count(), 1, "{text}");
    }
    assert_contains(daemon.cxagent(&["export", &session.id]).stdout, "````text\n");
    let stored: Vec<_> = session.log().into_iter().map(|event| session.params(event)).collect();
    assert_eq!(daemon.cxagent(&["export", &session.id, "--format", "jsonl"]).json_lines(), stored);
    assert_eq!(
        daemon.cxagent(&["log", &session.id, "--json", "--after", "2"]).json_lines(),
        stored[2..]
    );
}

#[test]
fn rpc_prints_a_result_or_the_error() {
    let daemon = Daemon::prepare();
    assert_eq!(daemon.cxagent(&["rpc", "daemon/status"]).json()["pid"], daemon.pid().unwrap());

    let missing = shell(&daemon, r#"echo '{"sessionId": "nope"}' | cxagent rpc session/get -"#);

    assert_contains(missing.exits(2).stderr, "-32001");
    assert_eq!(daemon.cxagent(&["rpc", "no/method"]).exits(2).stdout, "");
}

#[test]
fn proxy_answers_after_stdin_ends_and_ends_with_the_daemon() {
    let daemon = Daemon::prepare();
    let request = "{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"daemon/status\"}\n";
    let reply = daemon.spawn_cxagent(&["proxy"]).input(request).finish().exits(0).json();
    assert_has(&reply, json!({"id": 7, "result": {"pid": daemon.pid()}}));

    let mut proxy = daemon.spawn_cxagent(&["proxy"]);
    proxy.input(request).until_stdout("pid");
    daemon.kill();

    eventually("the proxy exits", || proxy.has_exited());
    proxy.finish().exits(1);
}
