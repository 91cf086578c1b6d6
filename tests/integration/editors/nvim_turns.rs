//! Starting and watching turns in Neovim.

use super::nvim::nvim;
use super::*;

#[test]
#[ignore = "needs nvim"]
fn the_prompt_buffer_sends_lines_and_files_and_keeps_a_refused_draft() {
    let daemon = Daemon::start();
    daemon.write("a b.txt", "one\ntwo\nthree\n");
    daemon.write("notes.md", "Some notes.\n");
    daemon.model.script([say("Read.")]);

    nvim(&daemon, "composes").finish().exits(0);

    let sent = daemon.model.request(0).last_text();
    assert_contains(&sent, "lines=\"2-3\">\ntwo\nthree\n<");
    assert_contains(&sent, "Some notes.");
}

#[test]
#[ignore = "needs nvim"]
fn reasoning_todos_and_output_are_folds_and_the_status_follows_the_turn() {
    let daemon = Daemon::start();
    let todos = json!([{"text": "Look", "status": "completed"}, {"text": "Build"}]);
    daemon.model.script([
        think("Let me\nthink.").call("todowrite", json!({"todos": todos})),
        shell("seq 30; until [ -e go ]; do sleep 0.02; done"),
        say("Built."),
    ]);
    daemon.session();

    nvim(&daemon, "folds").finish().exits(0);
}

#[test]
#[ignore = "needs nvim"]
fn the_agent_gets_diagnostics_but_nothing_of_a_secret_file() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "one\ntwo\n");
    let of = |path: &str| call("diagnostics", json!({"path": path}));
    let all = call("diagnostics", json!({}));
    daemon.model.script([
        all,
        of(".env"),
        of("../x"),
        of("closed.txt"),
        say("Seen."),
        say("Fixed."),
    ]);
    let session = daemon.session_with(json!({}));

    nvim(&daemon, "diagnoses").finish().exits(0);

    let finished = session.events("tool.finished");
    assert_eq!(finished[0]["output"], "a.txt:2:1: error: bad word [lint]\na.txt:1:1: warning: odd");
    assert_eq!(each(&finished, "isError"), json!([false, true, true, false]));
    assert_contains(finished[3]["output"].text(), "not open");
    assert_contains(daemon.model.last_request().last_text(), "a.txt:2:1: error: bad word");
    assert_lacks(daemon.model.last_request().all_text(), "hunter2");
}

#[test]
#[ignore = "needs nvim"]
fn an_unsaved_buffer_is_protected_in_another_clients_turn_until_it_is_saved() {
    let daemon = Daemon::start();
    daemon.write("a.txt", "on disk\n");
    let edit = || call("read_file", json!({"path": "a.txt"}));
    daemon.model.script([edit(), write("a.txt"), say("First.")]);
    daemon.model.script([edit(), write("a.txt"), say("Second.")]);
    let session = daemon.session();
    let mut editor = nvim(&daemon, "protects");

    editor.until_stdout("modified");
    session.run("From a terminal");
    assert_contains(session.events("tool.finished")[1]["output"].text(), "unsaved changes");
    editor.until_stdout("saved");
    session.run("Again");

    editor.finish().exits(0);
    assert_eq!(daemon.read("a.txt"), "new\n");
}

#[test]
#[ignore = "needs nvim"]
fn a_plan_is_approved_a_check_runs_and_an_outage_shows_as_parked() {
    let daemon = Daemon::prepare();
    daemon.configure(json!({"providers": {"other": daemon.model.provider()}}));
    let limit = json!({"error": {"message": "Rate limit reached. Please try again in 7m12s."}});
    daemon.model.script([say("1. Wave."), say("1. Greet."), say("Greeted.")]);
    daemon.model.script([Reply::sse([]).say("Half").event(limit)]);

    nvim(&daemon, "plans").finish().exits(0);

    let listed = daemon.call("session/list", json!({}));
    let chosen =
        json!({"provider": "other", "effort": "low", "work": "build", "edits": "always-ask"});
    assert_has(&listed["sessions"][0], chosen);
    assert_contains(daemon.model.request(1).all_text(), "Use words");
}
