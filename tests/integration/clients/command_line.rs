//! The flags and commands for programs, containers and CI.

use std::fs;
use std::path::PathBuf;

use super::*;

#[test]
fn labelled_sessions_are_listed_and_searched() {
    let daemon = Daemon::start();
    daemon.model.script([say("A quokka."), say("A wombat."), say("Again.")]);
    let run = ["run", "--session", "one", "--label", "pr=7", "--instructions", "Be brief.", "Go."];
    daemon.cxagent(&run).exits(0);
    daemon.cxagent(&["run", "--session", "two", "Go."]).exits(0);
    daemon.cxagent(&["run", "--session", "two", "--label", "pr=8", "Go."]).exits(0);

    let names = |words: &[&str]| each(daemon.cxagent(words).exits(0).json().list(), "name");
    assert_eq!(names(&["sessions", "--json", "--label", "pr=8"]), json!(["two"]));
    assert_eq!(names(&["search", "--json", "QUOKKA"]), json!(["one"]));
    assert_contains(daemon.cxagent(&["search", "wombat"]).stdout, "\tA wombat.\n");
    assert_eq!(daemon.model.request(0).all_text().matches("Be brief.").count(), 1);
    daemon.cxagent(&["sessions", "--label", "pr"]).exits(2);
}

#[test]
fn wait_takes_several_sessions_and_gives_the_first_failure() {
    let daemon = Daemon::start();
    let [done, cancelled] = [daemon.session(), daemon.session()];
    daemon.model.script([say("First.")]);
    done.run("Go.");
    cancelled.start_hanging("Go.");
    cancelled.cancel();

    let waited = daemon.cxagent(&["wait", &cancelled.id, &done.id]).exits(130);

    assert_eq!(waited.stdout, "So far\nFirst.\n");
    assert_eq!(daemon.cxagent(&["wait", &done.id, "missing"]).exits(2).stdout, "");
}

#[test]
fn a_state_directory_keeps_everything_out_of_the_config_directory() {
    let daemon = Daemon::prepare();
    let state = daemon.root.join("elsewhere");
    let with_state = |words: &[&str]| {
        daemon.cxagent(&[&["--state-dir", state.to_str().unwrap()], words].concat())
    };
    daemon.model.script([say("Done.")]);

    let run = with_state(&["run", "Go."]);
    with_state(&["daemon", "stop"]).exits(0);

    assert_eq!(run.exits(0).stdout, "Done.\n");
    assert!(state.join("cxagent.db").exists());
    assert_eq!(fs::read_dir(&daemon.paths.config_dir).unwrap().count(), 1);
    daemon.write("tmp/mine", "");
    let refused = daemon.cxagent(&["--state-dir", ".", "sessions"]).exits(2);
    assert_contains(refused.stderr, "a new or empty folder");
}

/// A daemon that is not running, and the folder that takes its clients' temporary files.
fn with_temp_dir() -> (Daemon, PathBuf) {
    let daemon = Daemon::prepare();
    let temp = daemon.root.join("temp");
    fs::create_dir(&temp).unwrap();
    (daemon.with_env("TMPDIR", &temp), temp)
}

#[test]
fn an_ephemeral_run_has_the_stored_decisions_and_leaves_no_state() {
    let (daemon, temp) = with_temp_dir();
    let daemon = daemon.started();
    daemon.cxagent(&["trust"]).exits(0);
    let rule = json!({"path": daemon.workspace, "effect": "deny", "rule": "write_file(b)"});
    daemon.call("rule/add", rule);
    daemon.model.script([write("a", "x"), write("b", "x"), say("Done.")]);

    let run = daemon.cxagent(&["run", "--ephemeral", "Go."]).exits(0);

    assert_eq!(run.stdout, "Done.\n");
    assert_eq!([daemon.exists("a"), daemon.exists("b")], [true, false]);
    assert_eq!(daemon.call("session/list", json!({}))["sessions"], json!([]));
    assert_eq!(fs::read_dir(temp).unwrap().count(), 0);
}

#[test]
fn an_ephemeral_run_guards_the_lasting_state() {
    let daemon = Daemon::prepare();
    let state = daemon.root.join("lasting");
    let planted = state.join("folders.json");
    daemon.model.script([write(planted.to_str().unwrap(), "{}"), say("Done.")]);

    let state = state.to_str().unwrap();
    daemon.cxagent(&["--state-dir", state, "run", "--ephemeral", "--yes", "Go."]).exits(3);

    assert!(!planted.exists());
}

#[test]
fn an_ephemeral_daemon_ends_with_a_client_that_is_killed() {
    let (daemon, temp) = with_temp_dir();
    daemon.model.script([say("So far").hang()]);
    let run = daemon.spawn_cxagent(&["run", "--ephemeral", "Go."]);
    let request = daemon.model.request(0);
    assert_eq!(fs::read_dir(&temp).unwrap().count(), 1);

    run.signal(Signal::SIGKILL);

    request.until_closed();
    eventually("the state is gone", || fs::read_dir(&temp).unwrap().count() == 0);
}
