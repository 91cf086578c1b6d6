//! The systemd units, checked by systemd's own tools, and what the daemon tells systemd.

use std::os::unix::net::UnixDatagram;

use super::*;

#[test]
#[ignore = "needs systemd"]
fn installed_units_pass_verification_and_keep_edits() {
    let daemon = Daemon::prepare().with_config_dir("50% of $HOME");
    daemon.cxagent(&["daemon", "install"]).exits(0);
    let units = daemon.root.join("home/.config/systemd/user");
    let (service, socket) = (units.join("cxagent.service"), units.join("cxagent.socket"));

    let mut verify = daemon.command("systemd-analyze");
    verify
        .env("XDG_RUNTIME_DIR", &daemon.root)
        .args(["--user", "verify"])
        .args([&service, &socket]);

    assert_lacks(Program::spawn(&mut verify).finish().exits(0).stderr, "cxagent.s");
    assert_contains(daemon.read(&service), "/50%% of $HOME\"\n");
    assert_contains(daemon.read(&socket), "/50%% of $HOME/state/daemon.sock\n");

    daemon.cxagent(&["daemon", "install"]).exits(0);
    daemon.write(&service, "edited");
    daemon.cxagent(&["daemon", "install"]).exits(2);
    assert_eq!(daemon.read(&service), "edited");
    daemon.cxagent(&["daemon", "install", "--force"]).exits(0);
    assert_contains(daemon.read(&service), "Type=notify");
}

#[test]
#[ignore = "needs systemd"]
fn the_first_client_activates_the_daemon() {
    let daemon = Daemon::prepare();
    daemon.model.script([say("Done.")]);
    std::fs::create_dir(&daemon.paths.state_dir).unwrap();
    let manager = UnixDatagram::bind(daemon.root.join("notify")).unwrap();
    manager.set_read_timeout(Some(DEADLINE)).unwrap();
    let mut activate = daemon.command("systemd-socket-activate");
    activate.arg("--listen").arg(&daemon.paths.socket);
    activate.arg(format!("--setenv=NOTIFY_SOCKET={}/notify", daemon.root.display()));
    activate.args([env!("CARGO_BIN_EXE_cxagentd"), "--config-dir"]).arg(&daemon.paths.config_dir);
    let mut activated = Program::spawn(&mut activate);
    activated.until_stderr("Listening");
    assert_eq!(daemon.pid(), None);

    assert_eq!(daemon.cxagent(&["run", "go"]).exits(0).stdout, "Done.\n");

    assert_eq!(daemon.pid(), Some(activated.pid()));
    let mut message = [0; 256];
    let length = manager.recv(&mut message).unwrap();
    assert_contains(String::from_utf8_lossy(&message[..length]), "READY=1");
    daemon.cxagent(&["daemon", "stop"]).exits(0);
    activated.finish().exits(0);
    assert!(daemon.paths.socket.exists(), "the socket is systemd's to remove");
}

/// At a stop, systemd waits for a main process only if that was its own child when it was named.
#[test]
fn a_restart_names_the_next_daemon_once_that_has_lost_its_parent() {
    let daemon = Daemon::prepare();
    let address = daemon.root.join("notify");
    let manager = UnixDatagram::bind(&address).unwrap();
    manager.set_read_timeout(Some(DEADLINE)).unwrap();
    let next_message = || loop {
        let mut message = [0; 256];
        let length = manager.recv(&mut message).unwrap();
        if length > 0 {
            break String::from_utf8_lossy(&message[..length]).trim().to_owned();
        }
    };
    let mut service = daemon.command(env!("CARGO_BIN_EXE_cxagentd"));
    daemon.launch_with(service.env("NOTIFY_SOCKET", &address));
    assert_eq!(next_message(), "READY=1");
    let first = daemon.pid().unwrap();
    // A full queue keeps the main process from ending until its message is read.
    let fill = || {
        let sender = UnixDatagram::unbound()?;
        sender.set_nonblocking(true)?;
        sender.send_to(b"", &address)
    };
    while fill().is_ok() {}

    daemon.upgrade(&[]);

    let second = daemon.pid().unwrap();
    let read_parent = |pid: u32| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:\t")?.parse::<u32>().ok())
    };
    let is_below_first =
        || std::iter::successors(Some(second), |pid| read_parent(*pid)).any(|pid| pid == first);
    eventually("it has lost its parent", || !is_below_first());
    assert!(is_running(first));
    assert_eq!(next_message(), format!("MAINPID={second}"));
    daemon.exited().exits(0);
    daemon.cxagent(&["daemon", "stop"]).exits(0);
    assert_eq!(next_message(), "STOPPING=1");
}
