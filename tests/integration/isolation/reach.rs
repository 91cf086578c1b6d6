use std::fs;

use super::*;

#[test]
fn clients_reach_the_daemon_after_a_logout_has_removed_the_runtime_folder() {
    let daemon = Daemon::prepare();
    let runtime = daemon.root.join("run");
    let socket = runtime.join("cxagent/daemon.sock");
    let daemon = daemon.with_env("XDG_RUNTIME_DIR", &runtime).with_env("CXAGENT_SOCKET", &socket);
    fs::create_dir(&runtime).unwrap();
    daemon.launch();
    assert_eq!(daemon.paths.live_socket(), socket);
    let pid = daemon.pid();

    fs::remove_dir_all(&runtime).unwrap();

    let spare = daemon.paths.spare_socket();
    assert_eq!(daemon.cxagent(&["daemon", "socket"]).stdout.trim(), spare.to_str().unwrap());
    let status = daemon.cxagent(&["rpc", "daemon/status"]).exits(0).json();
    assert_has(&status, json!({"pid": pid, "socket": spare}));
    daemon.cxagent(&["daemon", "restart"]).exits(0);
    assert_eq!(daemon.paths.live_socket(), spare);
    assert!(!runtime.exists());
}

#[test]
fn a_deleted_socket_comes_back_for_a_client_that_cannot_ask_for_it() {
    let daemon = Daemon::start();

    fs::remove_file(&daemon.paths.socket).unwrap();

    eventually("it listens again", || Client::connect(&daemon.paths.socket).is_ok());
}

#[test]
fn a_daemon_that_nobody_can_reach_stops_and_leaves_its_successor_alone() {
    let daemon = Daemon::start();
    fs::remove_dir_all(&daemon.paths.state_dir).unwrap();
    daemon.cxagent(&["daemon", "start"]).exits(0);

    daemon.exited();

    assert_eq!(daemon.call("daemon/status", json!({}))["pid"], json!(daemon.pid()));
}
