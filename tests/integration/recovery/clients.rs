//! Clients notice only a pause when the daemon hands over.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, thread};

use crate::editors::with_asking_command;
use crate::support::*;

#[test]
fn a_request_ends_first_and_a_wait_is_told_to_come_again() {
    let daemon = Daemon::start();
    let (waited_for, session) = (daemon.session(), daemon.session());
    waited_for.start_hanging("Go.");
    daemon.model.script([say("Done.")]);
    let mut client = daemon.connect();
    client.send("session/wait", waited_for.params(json!({})));
    let line = "!echo $$ > pid; until [ -e go ]; do sleep 0.02; done; echo out";
    let command = client.send("session/command", session.params(json!({"line": line})));
    daemon.pid_in("pid");

    let mut restart = daemon.begin_upgrade();
    daemon.write("go", "");

    assert_has(&client.receive(), json!({"id": command, "result": {"text": "out\n"}}));
    assert_eq!(client.receive()["method"], "daemon/handedOver");
    assert_eq!(client.receive_line(), None);
    drop(client);
    restart.finish().exits(0);
}

#[test]
fn commands_that_meet_a_restart_succeed_and_take_effect_once() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    let is_over = AtomicBool::new(false);
    let run_until_over = || {
        let mut runs = 0;
        while !is_over.load(Relaxed) {
            let run = daemon.cxagent(&["run", "--quiet", "go"]).exits(0);
            assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("Done.\n", ""));
            runs += 1;
        }
        runs
    };

    let runs: usize = thread::scope(|scope| {
        let users = [scope.spawn(run_until_over), scope.spawn(run_until_over)];
        let restarts = scope.spawn(|| (0..4).for_each(|_| daemon.upgrade(&[]))).join();
        is_over.store(true, Relaxed);
        restarts.unwrap();
        users.into_iter().map(|user| user.join().unwrap()).sum()
    });

    assert_eq!(daemon.call("session/list", json!({}))["sessions"].list().len(), runs);
}

#[test]
fn a_stop_that_waits_is_for_the_next_daemon_too() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    daemon.session().start_hanging("Go.");
    daemon.model.script([say("Done.").after(&gate)]);
    let mut stop = daemon.spawn_cxagent(&["daemon", "stop", "--when-idle"]);
    stop.until_stderr("Waiting for this work");

    daemon.upgrade(&[]);
    gate.open();

    assert_contains(stop.finish().exits(0).stderr, "has stopped");
    assert_eq!(daemon.pid(), None);
}

#[test]
fn a_review_ends_first() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    let read = call("read_file", json!({"path": "a"})).after(&gate);
    let write = call("write_file", json!({"path": "a", "content": "a"}));
    daemon.model.script([write, say("Done."), read, say("All is well.")]);
    let session = daemon.session();
    session.run("Write it.");
    let mut review = daemon.spawn_cxagent(&["run", "--resume", &session.id, "/review"]);
    daemon.model.request(2);

    let mut restart = daemon.begin_upgrade();
    gate.open();

    assert_contains(review.finish().exits(0).stdout, "All is well.");
    restart.finish().exits(0);
}

#[test]
fn a_program_that_was_replaced_on_the_disk_hands_over_to_the_new_file() {
    let daemon = Daemon::prepare();
    let program = daemon.root.join("cxagentd");
    let install = || {
        let mut copy = daemon.command("cp");
        copy.args(["--remove-destination", env!("CARGO_BIN_EXE_cxagentd")]).arg(&program);
        Program::spawn(&mut copy).finish().exits(0);
    };
    install();
    daemon.launch_with(&mut daemon.command(&program));
    let session = daemon.session();
    let turn = session.start_hanging("Go.");
    daemon.model.script([shell("echo once >> ran"), say("Done.")]);
    install();

    daemon.call("daemon/restart", json!({}));

    daemon.exited().exits(0);
    assert_eq!(session.wait(&turn)["outcome"], "completed");
    assert_eq!(daemon.read("ran"), "once\n");
    assert_eq!(fs::read_link(format!("/proc/{}/exe", daemon.pid().unwrap())).unwrap(), program);
}

#[test]
fn an_interrupt_cancels_a_command_that_was_sent_again() {
    let daemon = with_asking_command();
    let session = daemon.session_with(json!({"edits": "always-ask", "onAsk": "wait"}));
    let relay = Relay::withholding(&daemon, "session/command");
    let socket = relay.socket.to_str().unwrap();
    let mut run = daemon.spawn_cxagent(&[
        "--socket",
        socket,
        "run",
        "--resume",
        &session.id,
        "--on-ask",
        "wait",
        "/save a.txt",
    ]);
    relay.until_sent("session/command");
    daemon.upgrade(&[]);
    session.watch().until("ask.opened");

    run.signal(Signal::SIGINT);

    run.finish().exits(130);
    assert_ne!(relay.count("command/cancel"), 0);
    assert_eq!(session.watch().until("ask.closed")["decision"], "withdrawn");
}

#[test]
fn an_unsaved_file_is_guarded_before_its_editor_is_back() {
    let daemon = Daemon::start();
    let session = daemon.session();
    let turn = session.start_hanging("Go.");
    let write = |path: &str| call("write_file", json!({"path": path, "content": "new"}));
    daemon.model.script([write("a"), say("Refused."), write("a"), say("Written.")]);
    let mut editor = daemon.connect();
    editor.call("session/provide", session.params(json!({"unsaved": ["a"]})));

    daemon.upgrade(&[]);

    session.wait(&turn);
    assert_contains(daemon.model.request(2).last_text(), "unsaved changes");
    let mut editor = daemon.connect();
    editor.call("session/provide", session.params(json!({"unsaved": ["a"]})));
    editor.call("session/provide", session.params(json!({})));
    session.run("It is saved now.");
    assert_eq!(daemon.read("a"), "new");
}
