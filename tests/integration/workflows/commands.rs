//! `cxagent workflows`.

use nix::sys::signal::Signal;

use super::*;

#[test]
fn run_prints_the_result_and_closes_its_own_session() {
    let daemon = start_echoing();
    write_demo(&daemon, r#"phase("Ask\x1b[2J"); agent(args.word, #{ label: "Only" }).output"#);

    let ran = daemon.cxagent(&["workflows", "run", "demo", r#"{"word": "a"}"#]).exits(0);

    assert_eq!(ran.stdout, "re a\n");
    for part in ["Workflow demo running", "◇ Ask", "✓ 1. Only", "Workflow demo completed"] {
        assert_contains(&ran.stderr, part);
    }
    assert_lacks(&ran.stderr, "\x1b");
    assert_has(&daemon.call("session/list", json!({}))["sessions"], json!([{"status": "closed"}]));
    assert_eq!(tasks_sent(&daemon), ["a"]);
}

#[test]
fn json_ends_with_the_run_whether_or_not_it_was_followed() {
    let daemon = start_echoing();
    write_demo(&daemon, r#"agent("a").output"#);

    let last = daemon
        .cxagent(&["workflows", "run", "demo", "--json"])
        .exits(0)
        .json_lines()
        .pop()
        .unwrap();
    let later =
        daemon.cxagent(&["workflows", "wait", "--json", "--session", last["sessionId"].text()]);

    assert_has(&last, json!({"type": "workflow.updated", "run": {"result": "re a"}}));
    assert_eq!(later.exits(0).json_lines().pop().unwrap()["run"], last["run"]);
}

#[test]
fn exit_codes_say_how_it_went() {
    let daemon = start_echoing();
    let run = |body, flags: &[&str]| {
        write_demo(&daemon, body);
        daemon.cxagent(&[&["workflows", "run", "demo"], flags].concat())
    };
    assert_contains(run("let", &[]).exits(2).stderr, "demo.rhai:");
    assert_contains(run("1", &["{oops"]).exits(2).stderr, "JSON");
    assert_eq!(daemon.call("session/list", json!({}))["sessions"], json!([]));
    assert_contains(run(r#"throw "Too bad""#, &["-q"]).exits(1).stderr, "demo.rhai:2: Too bad");

    let writer = r#"agent("a", #{ write: true })"#;
    daemon.model.script([shell("touch made"), say("Denied."), shell("touch made")]);
    assert_contains(run(writer, &[]).exits(3).stderr, "touch made");
    run(writer, &["--yes"]).exits(0);
    assert!(daemon.exists("made"));
    run(r#"agent("hang")"#, &["--timeout", "0.5"]).exits(124);
}

#[test]
fn an_interrupt_stops_the_run_and_names_the_way_to_resume() {
    let daemon = start_echoing();
    write_demo(&daemon, r#"agent("hang").output"#);
    let mut client = daemon.spawn_cxagent(&["workflows", "run", "demo"]);
    let request = daemon.model.request(0);

    client.signal(Signal::SIGINT);

    let stderr = client.finish().exits(130).stderr;
    request.until_closed();
    daemon.model.script([say("At last.")]);
    let advice = stderr.split("with `cxagent ").nth(1).unwrap().split('`').next().unwrap();
    assert_eq!(
        daemon.cxagent(&advice.split(' ').collect::<Vec<_>>()).exits(0).stdout,
        "At last.\n"
    );
}

#[test]
fn a_detached_run_can_be_listed_watched_and_stopped() {
    let daemon = start_echoing();
    write_demo(&daemon, r#"phase("Wait"); log("Patience"); agent("hang")"#);
    let on =
        |words: &[&str]| daemon.cxagent(&[&["workflows"], words, &["--session", "night"]].concat());

    on(&["run", "demo", "--detach"]).exits(0);
    until_sent(&daemon, "hang");

    assert_contains(on(&["wait", "--timeout", "0.5"]).exits(124).stderr, "The run goes on");
    assert_contains(on(&["runs"]).exits(0).stdout, "Wait, 0 of 1 agent");
    assert_contains(on(&["status"]).exits(0).stdout, "Patience");
    assert_contains(on(&["stop", "absent"]).exits(2).stderr, "no workflow run \"absent\"");
    assert_contains(on(&["stop"]).exits(0).stderr, "stopped");
}
