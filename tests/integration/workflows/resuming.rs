//! The journal: no finished agent is paid for twice.

use super::*;

const FOUR: &str = r#"log("start"); let first = agent("a");
let rest = parallel([#{ prompt: "b" }, #{ prompt: "hang" }]);
[first.output, rest[0].output, rest[1].output, agent("d").output]"#;

/// Returns when two agents have finished and one hangs. From then on the model answers all.
fn until_halfway(session: &Session) {
    until_sent(session.daemon, "hang");
    until_agents_ended(session, 2);
    session.daemon.model.respond(|request| say(&format!("re {}", task_of(request))));
}

#[track_caller]
fn assert_paid_once(session: &Session, run: &Value) {
    assert_eq!(run["result"], json!(["re a", "re b", "re hang", "re d"]), "{run}");
    assert_eq!(tasks_sent(session.daemon), ["a", "b", "d", "hang", "hang"]);
    assert_eq!(session.events("workflow.progress").len(), 1, "a replay shows nothing again");
}

#[test]
fn a_run_goes_on_by_itself_after_the_daemon_is_killed() {
    let daemon = start_echoing();
    let session = daemon.session();
    begin(&session, FOUR);
    until_halfway(&session);

    daemon.crash_and_restart();

    until_sent(&daemon, "d");
    assert_paid_once(&session, &ended(&session));
}

#[test]
fn the_command_outlasts_a_kill() {
    let daemon = start_echoing();
    let session = daemon.session();
    write_demo(&daemon, FOUR);
    let mut client = daemon.spawn_cxagent(&["workflows", "run", "demo", "--session", &session.id]);
    until_halfway(&session);

    daemon.kill();

    assert_eq!(client.finish().exits(0).json(), json!(["re a", "re b", "re hang", "re d"]));
}

#[test]
fn kills_at_any_moment_repeat_no_agent_whose_end_was_seen() {
    let daemon = start_echoing();
    let body = "let all = []; for round in 0..10 {
        all += parallel([0, 1, 2].map(|it| #{ prompt: `${round * 3 + it}` })).map(|it| it.output);
    } all";
    let expected: Vec<_> = (0..30).map(|number| format!("re {number}")).collect();
    for seed in 0..2 {
        let (session, mut random) = (daemon.session(), fastrand::Rng::with_seed(seed));
        begin(&session, body);
        let mut settled = Vec::new();
        for _ in 0..3 {
            let (seq, mut seen) = (session.get()["head"].number() + random.u64(..12), Vec::new());
            session.watch().until_match(|event| {
                seen.extend((event["outcome"] == "completed").then(|| event["label"].clone()));
                event["seq"] == seq || event["run"]["status"] == "completed"
            });
            daemon.kill();
            settled.push((seen, daemon.model.requests().len()));
            daemon.launch();
        }

        assert_eq!(ended(&session)["result"], json!(expected), "seed {seed}");
        for (seen, sent) in settled {
            let again = daemon.model.requests()[sent..]
                .iter()
                .map(task_of)
                .find(|it| seen.contains(&json!(it)));
            assert_eq!(again, None, "seed {seed}");
        }
    }
}

#[test]
fn a_stopped_or_interrupted_run_waits_to_be_resumed() {
    let stop: fn(&Session) = |session| _ = session.command("/workflows stop");
    let restart: fn(&Session) = |session| session.daemon.restart();
    for (cut, status) in [(stop, "stopped"), (restart, "interrupted")] {
        let daemon = start_echoing();
        let session = daemon.session();
        begin(&session, FOUR);
        until_halfway(&session);
        assert_contains(session.refused("workflow/resume", json!({})).message, "is running");

        cut(&session);

        assert_eq!(ended(&session)["status"], status);
        assert_paid_once(&session, &resume(&session));
        assert_contains(session.refused("workflow/resume", json!({})).message, "has completed");
    }
}

#[test]
fn a_mended_script_goes_on_but_may_not_change_what_was_asked() {
    let daemon = start_echoing();
    let session = daemon.session();
    assert_eq!(run(&session, r#"agent("a").outptu.len"#)["status"], "failed");

    write_demo(&daemon, r#"agent("other").output"#);
    assert_contains(
        resume(&session)["error"].text(),
        "demo.rhai:2: agent: agent 1 (a) is asked for something else",
    );
    write_demo(&daemon, r#"agent("a", #{ label: "New" }).output"#);

    assert_eq!(resume(&session)["result"], "re a");
    assert_eq!(tasks_sent(&daemon), ["a"]);
}

#[test]
fn a_damaged_journal_fails_that_run_alone() {
    let daemon = start_echoing();
    let session = daemon.session();
    run(&session, r#"agent("a"); throw "later""#);
    let child = session.events("workflow.agent")[0]["childId"].text().to_owned();
    daemon.stop();
    let database = rusqlite::Connection::open(daemon.paths.state_dir.join("cxagent.db")).unwrap();
    let damage =
        "UPDATE events SET json = '{' WHERE session = (SELECT key FROM sessions WHERE id = ?)";
    assert!(database.execute(damage, [child]).unwrap() > 0);
    daemon.launch();

    assert_contains(resume(&session)["error"].text(), "the journal is damaged at agent 1");
    assert_eq!(run(&session, r#"agent("b").output"#)["result"], "re b");
}

#[test]
fn a_project_script_that_was_edited_is_not_taken_up() {
    let daemon = start_echoing();
    let session = daemon.session();
    daemon.write(".cxagent/workflows/demo.rhai", script(r#"agent("hang")"#));
    let digest = session.command("/workflows show demo")["data"]["digest"].clone();
    session.command(&format!("/workflows approve demo {}", digest.text()));
    session.command("/workflows run demo");
    until_sent(&daemon, "hang");

    daemon.write(".cxagent/workflows/demo.rhai", script(r#"agent("hang"); agent("more")"#));
    daemon.crash_and_restart();

    assert_contains(ended(&session)["error"].text(), "is new or was edited");
    assert_contains(session.refused("workflow/resume", json!({})).message, "is new or was edited");
}

#[test]
fn a_run_is_taken_up_after_three_crashes_and_no_more() {
    let daemon = start_echoing();
    let session = daemon.session();
    begin(&session, r#"agent("hang")"#);
    for attempt in 0..4 {
        daemon.model.request(attempt);
        daemon.crash_and_restart();
    }
    assert_contains(ended(&session)["error"].text(), "taken up 3 times");
}

#[test]
fn a_full_disk_fails_the_run_and_it_can_be_resumed() {
    let daemon = start_echoing();
    let (session, gate) = (daemon.session(), Gate::default());
    daemon.model.script([say("re a"), say("lost").after(&gate)]);
    begin(&session, r#"[agent("a").output, agent("b").output]"#);
    until_sent(&daemon, "b");
    let mut watch = session.watch();

    daemon.set_disk_full(true);
    gate.open();
    watch.until_error();
    daemon.set_disk_full(false);

    assert_eq!(ended(&session)["status"], "failed");
    assert_eq!(resume(&session)["result"], json!(["re a", "re b"]));
}

#[test]
fn a_restart_keeps_a_runs_agents_and_is_no_crash() {
    let daemon = start_echoing();
    let session = daemon.session();
    begin(&session, FOUR);
    until_sent(&daemon, "hang");
    until_agents_ended(&session, 2);
    for sent in 3..7 {
        daemon.cxagent(&["daemon", "restart"]).exits(0);
        daemon.model.request(sent);
    }
    daemon.model.respond(|request| say(&format!("re {}", task_of(request))));

    daemon.cxagent(&["daemon", "restart"]).exits(0);

    assert_eq!(ended(&session)["result"], json!(["re a", "re b", "re hang", "re d"]));
    let started = session.events("workflow.agent").into_iter().filter(|it| it["outcome"].is_null());
    assert_eq!(started.count(), 4);
}
