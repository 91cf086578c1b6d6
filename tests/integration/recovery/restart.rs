//! `cxagent daemon restart`, which hands the work over to a new process.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// It notes each of its runs, and ends once the file `go` exists.
const SLOW: &str =
    "echo slow >> ran; echo $$ > pid; until [ -e go ]; do sleep 0.02; done; echo out";

fn asking_session(daemon: &Daemon) -> Session<'_> {
    daemon.session_with(json!({"trust": true, "edits": "always-ask"}))
}

fn write_a() -> Reply {
    call("write_file", json!({"path": "a.txt", "content": "a"}))
}

#[test]
fn turns_go_on_under_their_ids_and_keep_their_environments() {
    let daemon = Daemon::start();
    let path = std::env::var("PATH").unwrap();
    let env = |who: &str| json!({"env": {"WHO": who, "PATH": path}});
    let session =
        daemon.session_with(patched(env("secret-1"), json!({"trust": true, "onAsk": "allow"})));
    let note = || shell("printf %s \"$WHO\" | tail -c 1 >> who");
    daemon.model.script([say("Hel").hang()]);
    daemon.model.script([note(), say("One."), note(), say("Two."), note(), say("Three.")]);
    let mut watch = session.watch();
    let first = session.prompt_with("First.", env("secret-2"));
    let second = session.prompt_with("Second.", env("secret-3"));
    watch.until("assistant.delta");

    daemon.upgrade(&[]);

    assert_has(&session.wait(&first), json!({"outcome": "completed", "text": "One."}));
    assert_has(&session.wait(&second), json!({"outcome": "completed", "text": "Two."}));
    daemon.upgrade(&[]);
    session.run("Third.");
    assert_eq!(daemon.read("who"), "231");
    assert_eq!(session.events("turn.started").len(), 3);
    assert_eq!(daemon.model.request(1).all_text(), daemon.model.request(0).all_text());
    assert_settled(&session.log());
    let mut grep = daemon.command("grep");
    Program::spawn(grep.args(["-r", "secret-[123]"]).arg(&daemon.root)).finish().exits(1);
}

#[test]
fn a_running_command_ends_first_and_run_notices_only_a_pause() {
    let daemon = Daemon::start();
    let calls = shell(SLOW).call("run_shell", json!({"command": "echo next >> ran"}));
    daemon.model.script([calls, say("Done.")]);
    let mut run = daemon.spawn_cxagent(&["run", "--trust", "--yes", "go"]);
    daemon.pid_in("pid");

    let mut restart = daemon.begin_upgrade();
    daemon.write("go", "");

    restart.finish().exits(0);
    let finished = run.finish().exits(0);
    assert_eq!(finished.stdout, "Done.\n");
    assert!(!finished.stderr.contains("daemon"), "{}", finished.stderr);
    assert_eq!(daemon.read("ran"), "slow\nnext\n");
    assert_contains(&daemon.model.request(1).texts("tool")[0], "out");
}

#[test]
fn a_command_that_outlasts_the_grace_and_can_be_no_job_is_ended_and_not_run_again() {
    let daemon = Daemon::start();
    daemon.model.script([shell(SLOW), say("Done.")]);
    let session =
        daemon.session_with(json!({"trust": true, "onAsk": "allow", "tools": ["run_shell"]}));
    let turn = session.prompt("Go.");
    let command = daemon.pid_in("pid");

    daemon.upgrade(&["--grace", "0"]);

    assert_eq!(session.wait(&turn)["outcome"], "completed");
    eventually("the command is gone", || !is_running(command));
    assert_eq!(daemon.read("ran"), "slow\n");
    assert_contains(&daemon.model.request(1).texts("tool")[0], "outcome unknown");
}

#[test]
fn a_withdrawn_restart_lets_the_work_go_on() {
    let daemon = Daemon::start();
    daemon.model.script([shell(SLOW), say("Done.")]);
    let (session, pid) = (daemon.session(), daemon.pid());
    let turn = session.prompt("Go.");
    daemon.pid_in("pid");
    let mut restart = daemon.begin_upgrade();

    restart.signal(Signal::SIGTERM);
    restart.finish();
    eventually("the restart is withdrawn", || daemon.log().contains("withdrawn"));
    daemon.write("go", "");

    assert_eq!(session.wait(&turn)["outcome"], "completed");
    assert_eq!(daemon.pid(), pid);
}

#[test]
fn an_ask_and_a_question_keep_their_ids() {
    let daemon = Daemon::start();
    let question = json!({"questions": [{"question": "Which?", "options": [{"label": "That"}]}]});
    daemon.model.script([write_a(), call("ask_user", question), say("Done.")]);
    let session = asking_session(&daemon);
    let turn = session.prompt("Go.");
    let ask = session.watch().until("ask.opened");

    daemon.upgrade(&[]);
    daemon.upgrade(&[]);
    session.answer(&ask, "allow");
    let question = session.watch().until_match(|event| event["kind"] == "question");
    daemon.upgrade(&[]);
    session.call("session/answer", json!({"askId": question["askId"], "answers": [["That"]]}));

    assert_eq!(session.wait(&turn)["outcome"], "completed");
    assert_eq!(daemon.read("a.txt"), "a");
    assert_contains(daemon.model.last_request().last_text(), "That");
    assert_eq!(session.events("ask.opened").len(), 2);
    assert_settled(&session.log());
}

#[test]
fn answers_that_come_while_a_restart_waits_hold() {
    let daemon = Daemon::start();
    daemon.model.script([shell(SLOW), write_a(), say("The plan.")]);
    daemon.model.respond(|_| say("Done."));
    let slow = daemon.session();
    slow.prompt("Go.");
    daemon.pid_in("pid");
    let writer = asking_session(&daemon);
    let writing = writer.prompt("Write.");
    let permission = writer.watch().until("ask.opened");
    let planner = daemon.session_with(json!({"trust": true, "work": "plan"}));
    let planning = planner.prompt("Plan.");
    let plan = planner.watch().until("ask.opened");

    let mut restart = daemon.begin_upgrade();
    writer.answer(&permission, "allow");
    planner.answer(&plan, "allow");
    assert!(!daemon.exists("a.txt"));
    daemon.write("go", "");
    restart.finish().exits(0);

    assert_eq!(writer.wait(&writing)["outcome"], "completed");
    assert_eq!(daemon.read("a.txt"), "a");
    assert_has(&planner.wait(&planning), json!({"outcome": "completed", "text": "Done."}));
    for session in [writer, planner] {
        assert_eq!(session.events("ask.opened").len(), 1);
    }
}

#[test]
fn a_sub_agent_goes_on_in_mid_turn() {
    let daemon = Daemon::start();
    let delegate = call("agent", json!({"description": "Write", "prompt": "Write a.txt."}));
    daemon.model.script([delegate, write_a(), say("Written."), say("Done.")]);
    let session = asking_session(&daemon);
    let turn = session.prompt("Go.");
    let ask = session.watch().until("ask.opened");

    daemon.upgrade(&[]);
    session.answer(&ask, "allow");

    assert_has(&session.wait(&turn), json!({"outcome": "completed", "text": "Done."}));
    assert_contains(daemon.model.last_request().last_text(), "Written.");
    assert_eq!(daemon.read("a.txt"), "a");
    assert_eq!(daemon.model.requests().len(), 4);
}

#[test]
fn a_check_runs_once() {
    let daemon = Daemon::start();
    daemon.model.script([say("Done.")]);
    let session = daemon.session();
    let turn = session.prompt_with("Go.", json!({"until": {"command": SLOW}}));
    daemon.pid_in("pid");

    let mut restart = daemon.begin_upgrade();
    daemon.write("go", "");
    restart.finish().exits(0);

    assert_eq!(session.wait(&turn)["outcome"], "completed");
    assert_eq!(daemon.read("ran"), "slow\n");
}

#[test]
fn a_turn_does_not_go_on_with_other_rights() {
    let daemon = Daemon::start_with(json!({"permissions": {"deny": ["run_shell(make *)"]}}));
    let session = daemon.session();
    let turn = session.start_hanging("Go.");
    daemon.configure(json!({"permissions": null}));

    daemon.upgrade(&[]);

    assert_has(&session.wait(&turn), json!({"outcome": "interrupted", "reason": "stopped"}));
    assert_contains(daemon.cxagent(&["sessions"]).stderr, "rights or sandbox have changed");
    assert_eq!(daemon.model.requests().len(), 1);
}

#[test]
fn the_old_program_goes_on_if_the_new_one_fails() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let job = json!({"command": "echo $$ > pid; echo started; sleep 600", "background": true});
    daemon.model.script([call("run_shell", job), say("Started.")]);
    session.run("Start it.");
    let turn = session.start_hanging("Go.");
    daemon.model.script([say("Done.")]);
    let broken = daemon.write("../cxagentd", "#!/bin/sh\necho 'no such library' >&2\nexit 127\n");
    assert_contains(
        daemon.refused("daemon/restart", json!({"program": broken})).message,
        "program",
    );
    fs::set_permissions(&broken, fs::Permissions::from_mode(0o755)).unwrap();
    let client = daemon.root.join("cxagent");
    Program::spawn(daemon.command("cp").arg(env!("CARGO_BIN_EXE_cxagent")).arg(&client))
        .finish()
        .exits(0);

    let restart = Program::spawn(daemon.command(client).args(["daemon", "restart"])).finish();

    assert_contains(restart.exits(5).stderr, "no such library");
    assert_eq!(session.command("/jobs")["data"]["jobs"].list().len(), 1);
    assert!(is_running(daemon.pid_in("pid")));
    assert_has(&session.wait(&turn), json!({"outcome": "completed", "text": "Done."}));
}

#[test]
fn a_hook_in_the_background_ends_first() {
    let hook = json!({"type": "command", "command": format!("{SLOW} >> ran"), "async": true});
    let daemon = Daemon::start_with(json!({"hooks": {"Stop": [{"hooks": [hook]}]}}));
    daemon.model.script([say("Done.")]);
    daemon.session().run("Go.");
    daemon.pid_in("pid");
    let before = daemon.pid().unwrap();

    let mut restart = daemon.begin_upgrade();
    // The old daemon still answers.
    assert_eq!(daemon.call("daemon/status", json!({}))["pid"], before);
    daemon.write("go", "");

    restart.finish().exits(0);
    assert_eq!(daemon.read("ran"), "slow\nout\n");
}
