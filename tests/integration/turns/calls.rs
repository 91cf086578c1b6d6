//! Tool calls as models really make them.

use crate::support::*;

/// Runs a turn of one step in a folder with `a.txt` and `b.txt`. Returns its `tool.finished` events.
fn results_of(daemon: &Daemon, reply: Reply) -> Vec<Value> {
    daemon.write("a.txt", "alpha\n");
    daemon.write("b.txt", "beta\ngamma\n");
    daemon.model.script([reply, say("Done.")]);
    let session = daemon.session();
    assert_eq!(session.run("Go.")["outcome"], "completed");
    assert_settled(&session.log());
    session.events("tool.finished")
}

#[test]
fn calls_that_only_read_run_side_by_side_and_are_answered_in_call_order() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "alpha\n");
    let pipe = daemon.workspace.join("pipe");
    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    daemon
        .model
        .script([shell("cat pipe").call("read_file", json!({"path": "a.txt"})), say("Done.")]);
    let session = daemon.session();
    let turn = session.prompt("Go.");

    assert_contains(session.watch().until("tool.finished")["output"].text(), "alpha");
    std::fs::write(pipe, "late\n").unwrap();

    session.wait(&turn);
    let results = daemon.model.request(1).texts("tool");
    assert_contains(&results[0], "late");
    assert_contains(&results[1], "alpha");
}

#[test]
fn other_calls_run_one_at_a_time_in_order() {
    let daemon = Daemon::start();
    let reply = call("read_file", json!({"path": "a.txt"}))
        .call("run_shell", json!({"command": "echo second >> a.txt"}))
        .call(
            "replace_in_file",
            json!({"path": "a.txt", "pattern": "second", "replacement": "third"}),
        )
        .call("grep", json!({"pattern": "third"}));
    daemon.write("a.txt", "first\n");
    daemon.model.script([reply, say("Done.")]);
    let session = daemon.session();

    session.run("Go.");

    let mut log = session.log();
    log.retain(|event| event["type"] == "tool.started" || event["type"] == "tool.finished");
    assert_eq!(each(&log, "type"), json!(["tool.started", "tool.finished"].repeat(4)));
    let results = daemon.model.request(1).texts("tool");
    assert_lacks(&results[0], "second");
    assert_contains(&results[3], "a.txt\n2:third");
}

#[test]
fn an_exact_repeat_of_a_call_is_dropped() {
    let daemon = Daemon::start();
    let twice = Reply::chat()
        .raw_call(Some("same"), "run_shell", r#"{"command": "echo ran >> count"}"#)
        .raw_call(Some("same"), "run_shell", r#"{"command": "echo ran >> count"}"#);

    assert_eq!(results_of(&daemon, twice).len(), 1);
    assert_eq!(daemon.read("count"), "ran\n");
}

#[test]
fn missing_and_repeated_ids_are_replaced() {
    for id in [None, Some(""), Some("same")] {
        let daemon = Daemon::start();
        let reply = Reply::chat().raw_call(id, "read_file", r#"{"path": "a.txt"}"#).raw_call(
            id,
            "read_file",
            r#"{"path": "b.txt"}"#,
        );

        assert_eq!(results_of(&daemon, reply).len(), 2, "with the id {id:?}");
        let results = daemon.model.request(1).texts("tool");
        assert_contains(&results[0], "alpha");
        assert_contains(&results[1], "beta");
    }
}

#[test]
fn an_id_from_an_earlier_step_is_replaced_also_after_a_restart() {
    let daemon = Daemon::start();
    let count =
        Reply::chat().raw_call(Some("call_0"), "run_shell", r#"{"command": "echo >> count"}"#);
    daemon.model.script([count.clone(), count.clone(), say("Two."), count, say("Three.")]);
    let session = daemon.session();

    session.run("Count twice.");
    daemon.restart();
    session.run("Once more.");

    assert_eq!(daemon.read("count"), "\n\n\n");
    assert_settled(&session.log());
}

#[test]
fn a_wrong_call_comes_back_as_an_error_that_says_how_to_get_it_right() {
    let daemon = Daemon::start();
    for (name, arguments, hints) in [
        ("read_file", r#"{"path": "a.txt"#, &["JSON"][..]),
        ("read_file", "a.txt", &["JSON"]),
        ("read_file", r#"["a.txt"]"#, &["object"]),
        ("read_file", "", &["path"]),
        ("read_file", r#"{"path": {"name": "a.txt"}}"#, &["path", "string"]),
        ("read_file", r#"{"path": "a.txt", "limit": "many"}"#, &["limit"]),
        ("open_sesame", "{}", &["open_sesame", "read_file", "run_shell"]),
    ] {
        let results = results_of(&daemon, Reply::chat().raw_call(Some("c1"), name, arguments));

        assert_has(&results.into(), json!([{"isError": true}]));
        for hint in hints {
            assert_contains(daemon.model.last_request().last_text(), hint);
        }
    }
}

#[test]
fn sloppy_but_clear_arguments_are_accepted() {
    let daemon = Daemon::start();

    let results = results_of(
        &daemon,
        call("read_file", json!({"path": "b.txt", "offset": "2", "limit": null})),
    );

    assert_contains(results[0]["output"].text(), "gamma");
    assert_lacks(results[0]["output"].text(), "beta");
}

#[test]
fn a_call_that_was_cut_by_the_output_limit_never_runs() {
    for arguments in
        [r#"{"path": "new.txt", "content": "half"#, r#"{"path": "new.txt", "content": "half""#]
    {
        let daemon = Daemon::start();
        let cut = call("read_file", json!({"path": "a.txt"})).raw_call(
            Some("cut"),
            "write_file",
            arguments,
        );

        results_of(&daemon, cut.finish("length"));

        assert!(!daemon.exists("new.txt"));
        let results = daemon.model.request(1).texts("tool");
        assert_contains(&results[0], "alpha");
        assert_contains(&results[1], "cut");
    }
}

#[test]
fn a_call_that_smollm3_writes_as_text_is_pointed_out_a_bounded_number_of_times() {
    let call_as_json =
        r#"{"name": "write_file", "arguments": {"path": "new.txt", "content": "x"}}"#;
    for (text, correction) in [
        (call_as_json.replace('"', "'"), "lacks the XML tags"),
        (format!("<tool_call>\n{call_as_json}\n</tool_call>"), "a real tool call"),
        (format!("```json\n{call_as_json}\n```"), "lacks the XML tags"),
        ("<tool_response>\nCreated new.txt.\n</tool_response>".to_owned(), "a real tool call"),
    ] {
        let daemon = Daemon::start_with(json!({"providers": {"test": {"model": "smollm3"}}}));
        daemon.model.respond(move |_| say(&text));

        let ended = daemon.session().run("Write a file.");

        assert_has(&ended, json!({"outcome": "failed", "error": {"kind": "provider"}}));
        assert!((2..=4).contains(&daemon.model.requests().len()));
        assert_contains(daemon.model.request(1).last_text(), correction);
        assert!(!daemon.exists("new.txt"));
    }
}

#[test]
fn a_reply_that_is_one_bare_call_runs_for_smollm3_alone() {
    let bare = r#"{"name": "read_file", "arguments": {"path": "a.txt"}}"#;
    for (model, answer) in [("smollm3", "Read."), ("qwen3", bare)] {
        let daemon = Daemon::start_with(json!({"providers": {"test": {"model": model}}}));
        daemon.write("a.txt", "alpha\n");
        daemon.model.script([say(bare), say("Read.")]);

        assert_eq!(daemon.session().run("Read a.txt.")["text"], answer);

        assert_eq!(daemon.model.last_request().last_text().contains("alpha"), model == "smollm3");
    }
}

#[test]
fn an_answer_that_merely_holds_json_is_an_answer() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"model": "smollm3"}}}));
    let answer = "```json\n{\"name\": \"left-pad\", \"version\": \"1.0.0\"}\n```";
    daemon.model.script([say(answer)]);

    assert_eq!(daemon.session().run("Show a package.json.")["text"], answer);
}

#[test]
fn an_answer_that_quotes_a_call_is_the_answer() {
    let daemon = Daemon::start_with(json!({"providers": {"test": {"model": "smollm3"}}}));
    for answer in [
        r#"The server got {"name": "grep", "arguments": {}} and refused it."#,
        "It sends:\n\n```json\n{\"name\": \"grep\", \"arguments\": {\"pattern\": \"a\"}}\n```",
        "Qwen writes `<function=grep>`",
    ] {
        daemon.model.script([say(answer)]);

        assert_has(&daemon.session().run("Why?"), json!({"outcome": "completed", "text": answer}));
    }
}
