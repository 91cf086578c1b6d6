//! The check: a command of the user's that must pass before a turn is completed.

use crate::support::*;

/// This check hangs the first time, and passes the second.
const HANGS_ONCE: &str = "[ -e pid ] || { echo $$ > pid; echo waiting; exec sleep 600; }";

fn until(command: &str) -> Value {
    json!({"until": {"command": command}})
}

fn write(path: &str) -> Reply {
    call("write_file", json!({"path": path, "content": "x"}))
}

#[test]
fn the_model_goes_on_until_the_check_passes() {
    let daemon = Daemon::start();
    daemon.model.script([say("It works."), write("fixed"), say("Now it does.")]);
    let check = "seq 100000; [ -e fixed ] || { echo 2 tests FAILED; exit 7; }";

    let run = daemon.cxagent(&["run", "--trust", "--until", check, "Fix it."]).exits(0);

    assert_eq!(run.stdout, "Now it does.\n");
    for shown in ["Check seq", "failed with exit code 7", "(try 2 of 5)", "the check passed"] {
        assert_contains(&run.stderr, shown);
    }
    assert_contains(daemon.model.request(0).last_text(), check);
    let told = daemon.model.request(1).last_text();
    assert_contains(&told, "100000\n2 tests FAILED");
    assert!(told.len() < 9000 && !told.contains("\n1\n2\n"), "{told}");
}

#[test]
fn a_check_that_keeps_failing_caps_the_turn() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    for (flags, tries) in [(&[][..], 5), (&["--tries", "2"], 2)] {
        let arguments = [&["run", "--json", "--until", "echo no; exit 3", "Go."], flags].concat();

        let events = daemon.cxagent(&arguments).exits(4).json_lines();

        let check = json!({"command": "echo no; exit 3", "exitCode": 3, "output": "no\n"});
        let ended = json!({"outcome": "capped", "limit": "until", "check": check, "text": "Done."});
        assert_has(events.last().unwrap(), ended);
        assert_eq!(of_type(&events, "check.finished").len(), tries);
        assert_eq!(of_type(&events, "assistant.message").len(), tries);
    }
}

#[test]
fn the_check_asks_nobody_and_needs_no_tool() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    let session = daemon.session_with(json!({"trust": false, "edits": "always-ask", "tools": []}));

    let ended = session.run_with("Go.", until("echo > ran"));

    assert_has(&ended, json!({"outcome": "completed", "check": {"exitCode": 0}, "limit": null}));
    assert!(daemon.exists("ran") && session.events("ask.opened").is_empty());
}

#[test]
fn the_check_is_sandboxed_where_the_agents_commands_are() {
    if !can_contain() {
        return;
    }
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    let outside = daemon.root.join("home/outside");
    let command = format!("echo > inside; echo > {}; true", outside.display());
    for (settings, is_sandboxed) in [
        (json!({"edits": "contained", "trust": true}), true),
        (json!({"sandbox": {"mode": "always"}}), true),
        (json!({"edits": "accept-edits"}), false),
    ] {
        let session = daemon.session_with(settings.clone());

        assert_eq!(session.run_with("Go.", until(&command))["outcome"], "completed");

        assert_eq!(outside.exists(), !is_sandboxed, "{settings}");
        std::fs::remove_file(daemon.workspace.join("inside")).unwrap();
    }
}

#[test]
fn what_the_check_changes_is_recorded_and_undone() {
    let daemon = Daemon::start();
    let file = daemon.write("a.txt", "old\n");
    daemon.model.script([say("Done.")]);
    let session = daemon.session_with(json!({"sandbox": {"mode": "always"}}));

    let ended = session.run_with("Go.", until("echo formatted > a.txt"));

    assert_eq!(ended["changedFiles"], json!([file]));
    session.command("/undo");
    assert_eq!(daemon.read("a.txt"), "old\n");
}

#[test]
fn a_check_that_cannot_run_is_refused_before_any_work() {
    let daemon = Daemon::start();
    let session = daemon.session_with(json!({"deny": ["run_shell(make *)"]}));
    for bad in [json!({"command": " "}), json!({"command": "true", "tries": 0})] {
        let refusal = session.refused("session/prompt", json!({"text": "Go.", "until": bad}));
        assert_eq!(refusal.code, -32602);
    }

    let ended = session.run_with("Go.", until("make test"));

    assert_has(&ended, json!({"outcome": "failed", "error": {"kind": "config"}}));
    assert!(daemon.model.requests().is_empty());
}

#[test]
fn a_sessions_check_lasts_until_it_is_turned_off() {
    let daemon = Daemon::start();
    daemon.model.respond(|_| say("Done."));
    let session = daemon.session();

    session.command("/until echo of the session");
    daemon.restart();

    assert_eq!(session.get()["until"], "echo of the session");
    assert_eq!(session.run("One.")["check"]["output"], "of the session\n");
    assert_eq!(session.run_with("Two.", until("echo own"))["check"]["output"], "own\n");
    session.command("/until off");
    assert_has(&session.run("Three."), json!({"outcome": "completed", "check": null}));
}

#[test]
fn a_check_that_hangs_is_ended_and_counts_as_failed() {
    let daemon = Daemon::start_with(json!({"shell": {"timeoutSeconds": 0.2}}));
    daemon.model.respond(|_| say("Done."));

    let ended =
        daemon.session().run_with("Go.", json!({"until": {"command": "sleep 600", "tries": 1}}));

    assert_has(&ended, json!({"outcome": "capped", "limit": "until", "check": {"exitCode": null}}));
    assert_contains(ended["check"]["output"].text(), "Timed out");
}

#[test]
fn a_cancel_ends_the_check() {
    let daemon = Daemon::start();
    daemon.model.script([say("Done.")]);
    let session = daemon.session();
    let turn = session.prompt_with("Go.", until(HANGS_ONCE));
    session.watch().until("tool.output");

    session.cancel();

    assert_has(&session.wait(&turn), json!({"outcome": "cancelled", "check": {"stopped": true}}));
    assert!(!is_running(daemon.pid_in("pid")));
    assert_eq!(session.events("check.finished").len(), 1);
}

#[test]
fn a_check_that_the_daemons_end_cut_off_runs_again_on_the_same_answer() {
    for end in [Daemon::crash_and_restart, Daemon::restart] {
        let daemon = Daemon::start();
        daemon.model.script([say("The answer.")]);
        let session = daemon.session();
        let turn = session.prompt_with("Go.", until(HANGS_ONCE));
        session.watch().until("tool.output");

        end(&daemon);

        assert_has(
            &session.wait(&turn),
            json!({"outcome": "interrupted", "check": {"stopped": true}}),
        );
        let continued = daemon.cxagent(&["continue", &session.id]).exits(0);
        assert_eq!(continued.stdout, "The answer.\n");
        assert_contains(continued.stderr, "the check passed");
        assert_eq!(daemon.model.requests().len(), 1);
    }
}

#[test]
fn a_steering_text_during_the_check_is_answered_and_checked_too() {
    let daemon = Daemon::start();
    daemon.model.script([say("First."), say("Second.")]);
    let session = daemon.session();
    let turn = session.prompt_with("Go.", until("until [ -e go ]; do sleep 0.02; done"));
    session.watch().until("check.started");
    let other = json!({"text": "No.", "delivery": "steer", "until": {"command": "false"}});
    assert_eq!(session.refused("session/prompt", other).code, -32003);

    assert_eq!(session.prompt_with("More.", json!({"delivery": "steer"})), turn);
    daemon.write("go", "");

    assert_has(&session.wait(&turn), json!({"outcome": "completed", "text": "Second."}));
    assert_eq!(each(&session.events("check.finished"), "exitCode"), json!([0, 0]));
}
