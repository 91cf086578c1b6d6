//! `cxagent forward`.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn get(url: &str) -> std::io::Result<String> {
    let mut stream = TcpStream::connect(url.trim().trim_start_matches("http://"))?;
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
    std::io::read_to_string(stream)
}

#[test]
fn a_forward_can_come_before_its_server_and_ends_with_the_session() {
    if !can_contain() {
        return;
    }
    for_each_user(|daemon| {
        let daemon = daemon.started();
        let session = contained(&daemon, None, json!({}));
        let early = daemon.cxagent(&["forward", &session.id, "3000"]).exits(0);
        assert!(early.stdout.starts_with("http://127.0.0.1:"), "{}", early.stdout);
        assert_contains(&early.stderr, "Nothing listens");

        start_dev_server(&session, "127.0.0.1", "page");
        assert_contains(get(&early.stdout).unwrap(), "page");
        let again = daemon.cxagent(&["forward", &session.id, "3000"]).exits(0);
        assert_eq!((&again.stdout, again.stderr.as_str()), (&early.stdout, ""));

        session.call("session/close", json!({}));
        let address = early.stdout.trim().trim_start_matches("http://");
        eventually("the port is closed", || TcpStream::connect(address).is_err());
        let closed = daemon.cxagent(&["forward", &session.id, "3000"]).exits(2);
        assert_contains(closed.stderr, "is closed");
    });
}

#[test]
fn a_forward_finds_a_server_on_ipv6_and_can_be_stopped() {
    if !can_contain() {
        return;
    }
    let daemon = Daemon::start();
    let session = contained(&daemon, None, json!({}));
    let address = if TcpListener::bind("[::1]:0").is_ok() { "::1" } else { "127.0.0.1" };
    start_dev_server(&session, address, "page");
    let forwarded = session.call("session/forward", json!({"port": 3000}));
    assert_eq!(forwarded["listening"], true);
    let url = forwarded["url"].text();
    assert_contains(get(url).unwrap(), "page");

    daemon.cxagent(&["forward", &session.id, "3000", "--stop"]).exits(0);
    assert!(get(url).is_err());
    let twice = daemon.cxagent(&["forward", &session.id, "3000", "--stop"]).exits(2);
    assert_contains(twice.stderr, "is not forwarded");
}

#[test]
fn what_cannot_be_forwarded_is_explained() {
    if !can_contain() {
        return;
    }
    let (daemon, taken) = (Daemon::start(), Server::start());
    let plain = daemon.cxagent(&["forward", &daemon.session().id, "3000"]).exits(2);
    assert_contains(plain.stderr, "its server is at http://localhost:3000");

    let session = contained(&daemon, None, json!({}));
    let refusal =
        session.refused("session/forward", json!({"port": 3000, "localPort": taken.port}));
    assert_contains(refusal.message, "choose another");
    assert_contains(session.refused("session/forward", json!({"port": 0})).message, "1 to 65535");
}

#[test]
fn a_server_its_forward_and_a_jobs_proxy_outlast_a_restart() {
    if !can_contain() {
        return;
    }
    for_each_user(|daemon| {
        let (daemon, upstream) = (daemon.started(), Server::start());
        let session = contained(&daemon, Some(&upstream), json!({}));
        start_dev_server(&session, "127.0.0.1", "page");
        let forwarded = session.call("session/forward", json!({"port": 3000}));
        let command = "echo started; until [ -e go ]; do sleep 0.02; done
            python3 fetch.py http://a.test http://b.test > fetching; mv fetching fetched";
        let job = call("run_shell", json!({"command": command, "background": true}));
        daemon.model.script([job, say("Done.")]);
        let overrides = json!({"onAsk": "deny", "sandbox": {"domains": ["a.test"]}});
        session.run_with("Go.", json!({"overrides": overrides}));

        daemon.upgrade(&[]);
        daemon.upgrade(&[]);

        assert_contains(get(forwarded["url"].text()).unwrap(), "page");
        assert_contains(fetch(&session, "direct://127.0.0.1:3000"), "200 page");
        daemon.write("go", "");
        eventually("the job has fetched", || daemon.exists("fetched"));
        assert_contains(daemon.read("fetched"), "200 from outside\n403 ");
        assert_eq!(upstream.seen(), ["GET http://a.test/"]);
    });
}

#[test]
fn a_port_that_is_taken_during_a_restart_is_reported_and_the_other_forwards_stay() {
    if !can_contain() {
        return;
    }
    let daemon = Daemon::start();
    let session = contained(&daemon, None, json!({}));
    start_dev_server(&session, "127.0.0.1", "page");
    let kept = session.call("session/forward", json!({"port": 3000}));
    let lost = session.call("session/forward", json!({"port": 3001}));
    let script = format!(
        "#!/usr/bin/env python3
import os, socket, sys
taken = socket.create_server(('127.0.0.1', {}))
taken.set_inheritable(True)
os.execv({:?}, sys.argv)
",
        lost["localPort"],
        env!("CARGO_BIN_EXE_cxagentd"),
    );
    let program = daemon.write("../taker", script);
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    let before = daemon.pid();

    daemon.cxagent(&["rpc", "daemon/restart", &json!({"program": program}).to_string()]).exits(0);
    eventually("the next daemon runs", || daemon.pid().is_some_and(|pid| Some(pid) != before));

    let id = json!({"sessionId": session.id}).to_string();
    let log = daemon.cxagent(&["rpc", "session/events", &id]).exits(0).stdout;
    assert_contains(log, "Port 3001 is no longer forwarded");
    assert_contains(get(kept["url"].text()).unwrap(), "page");
}
