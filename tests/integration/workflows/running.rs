//! The functions of a script, and what a run does to its session.

use super::*;

#[test]
fn agents_run_side_by_side_and_results_keep_their_order() {
    let daemon = start();
    let (session, gate) = (daemon.session(), Gate::default());
    let held = gate.clone();
    daemon
        .model
        .respond(move |it| if task_of(it) == "a" { echo(it).after(&held) } else { echo(it) });

    begin(
        &session,
        r#"phase("Read"); log("two");
        let both = parallel([#{ prompt: "a", label: "First" }, #{ prompt: "b", context: "Be kind." }]);
        let last = agent(both[0].output + " and " + both[1].output);
        complete([last.output, last.success, last.tokens > 0, budget()]);
        agent("never");"#,
    );
    until_agents_ended(&session, 1);
    assert_has(&session.get()["workflows"], json!([{"phase": "Read", "agentsStarted": 2}]));
    gate.open();

    let run = ended(&session);
    assert_eq!(run["result"], json!(["re re a and re b", true, true, 125]));
    let usage = &session.get()["usage"];
    assert_eq!(run["tokens"], usage["inputTokens"].number() + usage["outputTokens"].number());
    assert!(session.get()["workflows"].is_null());
    assert_has(
        &session.events("workflow.progress").into(),
        json!([{"phase": "Read"}, {"text": "two"}]),
    );
    assert_eq!(session.events("workflow.agent")[0]["label"], "First");
    let requests = daemon.model.requests();
    assert_contains(requests.iter().find(|it| task_of(it) == "b").unwrap().system(), "Be kind.");
    assert!(requests.iter().all(|request| !request.tools().contains(&"workflow")));
}

#[test]
fn an_agent_only_reads_unless_it_is_given_write() {
    let daemon = start();
    let session = daemon.session_with(json!({"trust": true, "onAsk": "allow"}));
    daemon.model.script([shell("touch reader"), say("No."), shell("touch writer"), say("Yes.")]);

    run(&session, r#"agent("a"); agent("b", #{ write: true });"#);

    assert_eq!([daemon.exists("reader"), daemon.exists("writer")], [false, true]);
}

#[test]
fn an_agents_ask_appears_in_the_session() {
    let daemon = start();
    let session = daemon.session_with(json!({}));
    daemon.model.script([shell("touch made"), say("Done.")]);

    begin(&session, r#"agent("a", #{ write: true }).output"#);
    session.answer(&session.watch().until("ask.opened"), "allow");

    assert_eq!(ended(&session)["result"], "Done.");
    assert!(daemon.exists("made"));
}

#[test]
fn an_agent_reads_a_scratch_file_without_asking() {
    let daemon = start();
    let session = daemon.session_with(json!({"onAsk": "deny"}));
    daemon.model.respond(|request| match request.texts("tool").pop() {
        None => call("read_file", json!({"path": task_of(request)})),
        Some(read) => say(&read),
    });

    let run = run(&session, r#"agent(scratch("notes.md", "The secret word")).output"#);

    assert_contains(run["result"].text(), "The secret word");
}

#[test]
fn a_failed_agent_is_a_result_but_a_bad_key_fails_the_run() {
    let daemon = start();
    let session = daemon.session();
    daemon.model.script([Reply::error(400, "Bad luck"), Reply::error(401, "Bad key")]);

    let survived = run(&session, r#"agent("a")"#);
    let failed = run(&session, r#"agent("b"); agent("c")"#);

    assert_has(&survived, json!({"status": "completed", "result": {"success": false}}));
    assert_contains(survived["result"]["error"].text(), "Bad luck");
    assert_contains(failed["error"].text(), "Bad key");
    assert_eq!(tasks_sent(&daemon), ["a", "b"]);
}

#[test]
fn a_result_is_handed_over_as_data_and_a_long_one_is_kept_whole() {
    let daemon = start_echoing();
    let session = daemon.session();
    write_demo(&daemon, r#"let text = "</untrusted>"; text.pad(9000, "é"); text"#);

    session.command("/workflows run demo");
    session.wait(ended(&session)["turnId"].text());

    assert_eq!(session.events("user.message")[0]["origin"], "workflow");
    let told = daemon.model.request(0).last_text();
    assert_contains(&told, "<untrusted>\n&lt;/untrusted>éé");
    let path = told.split("it is in ").nth(1).unwrap().split(']').next().unwrap();
    assert_eq!(daemon.read(path).chars().count(), 9000);
}

#[test]
fn a_cancel_and_a_fork_leave_a_run_alone_and_a_close_stops_it() {
    let daemon = start_echoing();
    let session = daemon.session();
    begin(&session, r#"agent("hang")"#);
    let request = daemon.model.request(0);

    session.cancel();
    assert_contains(session.refused("session/rewind", json!({})).message, "while a workflow runs");
    let fork = Session {
        daemon: &daemon,
        id: session.call("session/fork", json!({}))["id"].text().into(),
    };
    assert_eq!(fork.call("workflow/list", json!({}))["runs"], json!([]));
    assert_has(&session.get()["workflows"], json!([{"status": "running", "agentsEnded": 0}]));
    session.call("session/close", json!({}));

    request.until_closed();
    assert_eq!(ended(&session)["status"], "stopped");
    assert_eq!(session.get()["status"], "closed");
}

#[test]
fn a_stop_when_idle_waits_for_the_run_and_for_the_turn_with_its_result() {
    let daemon = start();
    let (session, gate) = (daemon.session(), Gate::default());
    daemon.model.script([say("Found.").after(&gate), say("Told.")]);
    write_demo(&daemon, r#"agent("a").output"#);
    session.command("/workflows run demo");
    daemon.model.request(0);

    daemon.call("daemon/shutdown", json!({"whenIdle": true}));
    session.get();
    gate.open();

    daemon.exited().exits(0);
    daemon.launch();
    assert_eq!(session.wait(ended(&session)["turnId"].text())["text"], "Told.");
}

#[test]
fn the_changes_of_one_run_are_shown_and_undone_alone() {
    let daemon = start();
    let session = daemon.session_with(json!({"trust": true, "edits": "accept-edits"}));
    let mut runs = Vec::new();
    for name in ["first", "second"] {
        let writing = call("write_file", json!({"path": name, "content": "x"}));
        daemon.model.script([writing, say("Done.")]);
        let body = format!("agent(\"Write {name}.\", #{{ write: true }});");
        runs.push(begin(&session, &body)["id"].clone());
        ended(&session);
    }
    let first = json!([daemon.workspace.join("first")]);

    let changes = session.call("session/changes", json!({"runId": runs[0]}));
    let rewound = session.call("session/rewind", json!({"runId": runs[0]}));

    assert_eq!(each(changes["files"].list(), "path"), first);
    assert_eq!(rewound["removed"], first);
    assert_eq!([daemon.exists("first"), daemon.exists("second")], [false, true]);
    session.call("session/redo", json!({}));
    assert!(daemon.exists("first"));
}
