//! `cxagent run`: its input, its output, its flags and its exit codes.

use super::*;

#[test]
fn stdout_has_the_answer_alone_and_the_session_is_closed() {
    let daemon = Daemon::prepare();
    daemon.write("a.txt", "one\n");
    daemon.model.script([say("Looking.").call("read_file", json!({"path": "a.txt"})), say("One.")]);

    let run = daemon.cxagent(&["run", "What is in a.txt?"]).exits(0);

    assert_eq!(run.stdout, "One.\n");
    assert_contains(&run.stderr, "a.txt");
    assert_lacks(&run.stderr, "\x1b");
    assert_has(&daemon.cxagent(&["sessions", "--json"]).json(), json!([{"status": "closed"}]));
}

#[test]
fn json_prints_only_the_events_of_this_turn() {
    let daemon = Daemon::start();
    daemon.model.script([say("First."), say("Second.")]);
    let quiet = daemon.cxagent(&["run", "--quiet", "--session", "s", "one"]).exits(0);
    assert_eq!(quiet.stderr, "");

    let events = daemon.cxagent(&["run", "--json", "--session", "s", "two"]).exits(0).json_lines();

    let (last, session) = (events.last().unwrap(), named(&daemon, "s").get());
    assert_has(last, json!({"type": "turn.ended", "text": "Second."}));
    for event in &events {
        assert_has(event, json!({"sessionId": session["id"], "turnId": last["turnId"]}));
    }
    assert_eq!(session["status"], "idle");
    assert_contains(daemon.model.request(1).all_text(), "First.");
}

#[test]
fn prompts_and_files_come_from_arguments_stdin_and_pipes() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    daemon.write("notes.txt", "from a file");
    daemon.write("sub/notes.txt", "from the wrong folder");
    for (script, sent) in [
        ("echo 'from stdin' | cxagent run", "from stdin"),
        (r"printf '\xef\xbb\xbfmarked\r\n' | cxagent run -", "marked"),
        ("echo 'a diff' | cxagent run --file - review", "a diff"),
        ("cxagent run --file <(echo substituted) review", "substituted"),
        ("cxagent run --cwd sub --file notes.txt review", "from a file"),
        ("yes | cxagent run --no-stdin 'not stdin'; [ ${PIPESTATUS[1]} = 0 ]", "not stdin"),
    ] {
        daemon.model.expect_rebuild();
        shell(&daemon, script).exits(0);
        let text = daemon.model.last_request().last_text();
        assert_contains(&text, sent);
        assert_lacks(&text, "\u{feff}");
    }
}

#[test]
fn a_refused_prompt_leaves_no_session() {
    let daemon = Daemon::start();
    for (flags, cause) in
        [(["--model", "nope"], "nope"), (["--allow", "run_shell(ls"], "run_shell")]
    {
        let run = daemon.cxagent(&["run", flags[0], flags[1], "hi"]).exits(2);
        assert_contains(run.stderr, cause);
    }
    assert_eq!(daemon.cxagent(&["sessions", "all"]).exits(0).stdout, "");
}

#[test]
fn a_name_belongs_to_one_folder_but_resumes_anywhere() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    daemon.write("sub/a", "");
    daemon.cxagent(&["run", "--session", "s", "--cwd", "sub", "one"]).exits(0);

    let taken = daemon.cxagent(&["run", "--session", "s", "two"]).exits(2);

    assert_contains(taken.stderr, "workspace/sub");
    daemon.cxagent(&["run", "--resume", "s", "two"]).exits(0);
    daemon.cxagent(&["run", "--resume", "other", "two"]).exits(2);
}

#[test]
fn asks_are_denied_unless_a_flag_of_this_turn_allows() {
    let daemon = Daemon::start();
    let cases: [(&[&str], i32, bool); 7] = [
        (&["--trust"], 0, true),
        (&["--yes"], 0, true),
        (&["--on-ask", "allow"], 0, true),
        (&["--allow", "write_file(*.txt)"], 0, true),
        (&["--yes", "--deny", "write_file(*.txt)"], 0, false),
        (&["--trust", "--edits", "always-ask"], 3, false),
        (&[], 3, false),
    ];
    for (index, (flags, code, is_written)) in cases.into_iter().enumerate() {
        let file = format!("{index}.txt");
        daemon.model.script([write(&file), say("Done.")]);
        daemon.model.expect_rebuild();
        daemon.cxagent(&[&["run", "--session", "s", "write"], flags].concat()).exits(code);
        assert_eq!(daemon.exists(file), is_written, "{flags:?}");
    }
    assert_has(&named(&daemon, "s").get(), json!({"trusted": false, "edits": "accept-edits"}));
}

#[test]
fn settings_stay_only_with_a_new_session() {
    let daemon = Daemon::start();
    let run = ["run", "--session", "s", "hi"];
    daemon.cxagent(&[&run[..], &["--mock", "--mode", "single", "--yes"]].concat()).exits(0);
    assert!(daemon.model.requests().is_empty());
    daemon.model.script([say("Real.")]);
    daemon.model.expect_rebuilds(1);

    let real = daemon.cxagent(&[&run[..], &["--model", "test"]].concat()).exits(0);

    assert_eq!(real.stdout, "Real.\n");
    assert_has(&named(&daemon, "s").get(), json!({"provider": "mock", "delegation": "single"}));
}

#[test]
fn limits_and_failures_have_their_exit_codes() {
    let daemon = Daemon::start();
    let glob = || call("glob", json!({"pattern": "*"})).usage(900, 100);
    daemon.model.respond(move |request| if request.allows_tools() { glob() } else { say("Out.") });
    daemon.model.expect_rebuilds(2);
    daemon.cxagent(&["run", "--max-turns", "1", "go"]).exits(4);
    daemon.cxagent(&["run", "--max-tokens", "500", "go"]).exits(4);

    daemon.model.script([Reply::error(401, "bad key")]);
    assert_contains(daemon.cxagent(&["run", "go"]).exits(1).stderr, "bad key");

    daemon.configure(json!({"providers": null, "defaultProvider": null}));
    daemon.restart();
    assert_contains(daemon.cxagent(&["run", "go"]).exits(2).stderr, "cxagent setup");
}

#[test]
fn an_output_schema_makes_the_answer_json() {
    let daemon = Daemon::start();
    daemon.write("schema.json", "\u{feff}{\"type\": \"object\", \"required\": [\"n\"]}\r\n");
    daemon.model.respond(|_| say("{\"n\": 3}"));

    let run = daemon.cxagent(&["run", "--output-schema", "schema.json", "count"]).exits(0);

    assert_eq!(run.stdout, "{\"n\":3}\n");
}

#[test]
fn a_signal_cancels_the_turn() {
    let daemon = Daemon::start();
    for (index, signal) in [Signal::SIGINT, Signal::SIGTERM].into_iter().enumerate() {
        daemon.model.script([say("Hel").hang()]);
        let mut run = daemon.spawn_cxagent(&["run", "--json", "go"]);
        run.until_stdout("assistant.delta");

        run.signal(signal);

        assert_eq!(run.finish().exits(130).json_lines().last().unwrap()["outcome"], "cancelled");
        daemon.model.request(index).until_closed();
    }
}

#[test]
fn the_deadline_cancels_this_turn_and_no_other() {
    let daemon = Daemon::start();
    daemon.model.script([say("Hel").hang()]);
    let session = detach(&daemon, &["first"]);
    daemon.model.request(0);

    let late = daemon.cxagent(&["run", "--resume", &session.id, "--timeout", "1", "second"]);
    assert_contains(late.exits(124).stderr, "Timed out");
    daemon.cxagent(&["wait", &session.id, "--timeout", "0.2"]).exits(124);

    assert_has(&session.get(), json!({"status": "running", "queue": []}));
    let log = daemon.cxagent(&["log", &session.id]).exits(0).stdout;
    assert_contains(&log, "Not sent: second");
    assert_lacks(&log, "Cancelled");
}

#[test]
fn steering_joins_a_turn_and_never_cancels_it() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    daemon.model.script([write("a.txt").after(&gate), say("Both.")]);
    let session = detach(&daemon, &["--on-ask", "deny", "first"]);
    daemon.model.request(0);
    let steer = |text| {
        let run = daemon.spawn_cxagent(&["run", "--resume", &session.id, "--steer", "--yes", text]);
        run.until_stderr("Joined");
        run
    };
    let (mut impatient, mut patient) = (steer("also this"), steer("and that"));

    impatient.signal(Signal::SIGINT);
    impatient.finish().exits(130);
    gate.open();

    assert_eq!(patient.finish().exits(3).stdout, "Both.\n");
    assert_contains(daemon.model.request(1).all_text(), "also this");
    assert!(!daemon.exists("a.txt"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say(&"a long answer\n".repeat(20_000)));
    for command in ["run --json --session s go", "run -q go", "log s", "log s -f", "export s"] {
        let piped = shell(&daemon, &format!("cxagent {command} | head -c 1")).exits(0);
        assert_eq!(piped.stderr, "", "{command}");
    }
}

#[test]
fn what_is_piped_in_is_judged_as_a_file_is() {
    let daemon = Daemon::start();
    daemon.write("dot.gif", b"GIF89a\x01\0\x01\0\0\0\0;");
    daemon.model.script([say("A dot.")]);

    shell(&daemon, "cxagent run --file - look < dot.gif").exits(0);
    let refused = shell(&daemon, "cxagent run --file <(printf 'a\\0b') look").exits(2);

    assert_contains(json!(daemon.model.request(0).messages()).to_string(), "data:image/gif;base64");
    assert_contains(refused.stderr, "it is a binary file");
}

#[test]
fn a_writable_folder_must_exist() {
    let daemon = Daemon::start();
    let refused = daemon.cxagent(&["run", "--writable", "cahce", "go"]).exits(2);
    assert_contains(refused.stderr, "cahce: No such file");
}
