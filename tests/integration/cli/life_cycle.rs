//! Starting, finding and stopping the daemon.

use std::fs;

use super::*;

fn pid(daemon: &Daemon) -> Value {
    daemon.cxagent(&["daemon", "status", "--json"]).exits(0).json()["pid"].take()
}

#[test]
fn the_daemon_starts_restarts_and_stops() {
    let daemon = Daemon::prepare();
    daemon.cxagent(&["daemon", "status"]).exits(5);
    daemon.cxagent(&["daemon", "stop"]).exits(0);
    let socket = daemon.cxagent(&["daemon", "socket"]).exits(0).stdout;
    assert_eq!(daemon.pid(), None);

    daemon.cxagent(&["daemon", "start"]).exits(0);
    let first = pid(&daemon);
    assert_contains(daemon.cxagent(&["daemon", "status"]).stdout, &socket);
    daemon.cxagent(&["daemon", "start"]).exits(0);
    assert_eq!(pid(&daemon), first);

    daemon.cxagent(&["daemon", "restart"]).exits(0);
    assert_ne!(pid(&daemon), first);
    daemon.cxagent(&["daemon", "stop"]).exits(0);
    assert_eq!(daemon.pid(), None);
}

#[test]
fn stopping_when_idle_lets_the_turn_end() {
    let daemon = Daemon::start();
    let gate = Gate::default();
    daemon.model.script([say("Done.").after(&gate)]);
    let mut run = daemon.spawn_cxagent(&["run", "go"]);
    daemon.model.request(0);
    let mut stop = daemon.spawn_cxagent(&["daemon", "stop", "--when-idle"]);
    stop.until_stderr("Waiting");

    gate.open();

    assert_eq!(run.finish().exits(0).stdout, "Done.\n");
    stop.finish().exits(0);
    assert_eq!(daemon.pid(), None);
}

#[test]
fn twenty_clients_at_once_share_one_daemon_despite_a_stale_socket() {
    let daemon = Daemon::start();
    daemon.kill();

    let clients: Vec<_> =
        (0..20).map(|_| daemon.spawn_cxagent(&["rpc", "daemon/status"])).collect();

    for mut client in clients {
        assert_eq!(client.finish().exits(0).json()["pid"], daemon.pid().unwrap());
    }
}

#[test]
fn a_started_daemon_holds_nothing_of_its_starter() {
    let daemon = Daemon::prepare();
    daemon.model.script([say("Done.")]);

    let captured = shell(&daemon, "out=$(cxagent run -q go 2>&1 7>&1); echo \"$out\"").exits(0);

    assert_eq!(captured.stdout, "Done.\n");
    let pid = nix::unistd::Pid::from_raw(daemon.pid().unwrap() as i32);
    assert_eq!(fs::read_link(format!("/proc/{pid}/cwd")).unwrap(), Path::new("/"));
    assert_eq!(nix::unistd::getsid(Some(pid)), Ok(pid));
}

#[test]
fn a_deleted_socket_comes_back() {
    let daemon = Daemon::start();
    let first = pid(&daemon);

    fs::remove_file(&daemon.paths.socket).unwrap();
    assert_eq!(pid(&daemon), first);

    fs::remove_file(&daemon.paths.socket).unwrap();
    daemon.cxagent(&["daemon", "stop"]).exits(0);
    daemon.exited().exits(0);
}

#[test]
fn a_long_config_path_works() {
    let daemon = Daemon::prepare().with_config_dir(&"long".repeat(30));
    daemon.model.script([say("Done.")]);
    assert_eq!(daemon.cxagent(&["run", "go"]).exits(0).stdout, "Done.\n");
    daemon.cxagent(&["daemon", "stop"]).exits(0);
}

#[test]
fn a_daemon_on_another_socket_is_found() {
    let daemon = Daemon::prepare();
    daemon.cxagent(&["daemon", "start", "--socket", "../own/d.sock"]).exits(0);

    assert_contains(daemon.cxagent(&["daemon", "socket"]).stdout, "own/d.sock");
    assert_eq!(pid(&daemon), daemon.pid().unwrap());
}

#[test]
fn a_daemon_that_cannot_start_says_why() {
    let daemon = Daemon::prepare();
    fs::write(&daemon.paths.state_dir, "a file in the way").unwrap();

    assert_contains(daemon.cxagent(&["sessions"]).exits(5).stderr, "config/state");
    assert_contains(daemon.cxagent(&["doctor"]).exits(5).stdout, "config/state");
}

#[test]
fn a_replaced_daemon_is_mentioned_once() {
    let daemon = Daemon::prepare();
    // A child makes the copy, so that no other test's fork holds it open for writing.
    let install = format!("rm -f cxagentd; cp '{}' cxagentd", env!("CARGO_BIN_EXE_cxagentd"));
    shell(&daemon, &install).exits(0);
    daemon.launch_with(&mut daemon.command(daemon.workspace.join("cxagentd")));
    assert_eq!(daemon.cxagent(&["sessions"]).exits(0).stderr, "");

    shell(&daemon, &install).exits(0);

    assert_contains(daemon.cxagent(&["sessions"]).exits(0).stderr, "cxagent daemon restart");
    assert_eq!(daemon.cxagent(&["sessions"]).exits(0).stderr, "");
}

#[test]
fn logs_shows_the_last_lines_and_follows_a_rotation() {
    let daemon = Daemon::prepare();
    let log = daemon.write(daemon.paths.log_file(), "one\ntwo\nthree\n");
    assert_eq!(daemon.cxagent(&["daemon", "logs", "-n", "2"]).stdout, "two\nthree\n");
    let follower = daemon.spawn_cxagent(&["daemon", "logs", "-n", "1", "--follow"]);
    follower.until_stdout("three");

    fs::write(log.with_extension("new"), "four\n").unwrap();
    fs::rename(log.with_extension("new"), log).unwrap();

    assert_eq!(follower.until_stdout("four"), "three\nfour\n");
}

#[test]
fn an_interrupted_wait_for_idleness_names_its_reason_and_withdraws_the_stop() {
    let daemon = Daemon::start();
    daemon.model.script([write("a.txt"), say("Done."), say("Still here.")]);
    let session = detach(&daemon, &["--session", "busy", "port the parser"]);
    let ask = session.watch().until("ask.opened");
    let pid = daemon.pid();
    let mut restart = daemon.spawn_cxagent(&["daemon", "restart", "--when-idle"]);
    let waiting = restart.until_stderr("cxagent asks");
    assert_contains(waiting, "busy: a turn of \"port the parser\", an answer to");

    // SIGINT ends it in the same way, but a shell's background job inherits that signal as ignored.
    restart.signal(Signal::SIGTERM);
    restart.finish();
    eventually("the stop is withdrawn", || daemon.log().contains("withdrawn"));
    session.answer(&ask, "allow");
    session.call("session/wait", json!({}));

    assert_eq!(session.run("And now?")["text"], "Still here.");
    assert_eq!(daemon.pid(), pid);
}
