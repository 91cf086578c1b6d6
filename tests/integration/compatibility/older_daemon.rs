//! After an upgrade, the new client meets the daemon that still runs.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::{fs, thread};

use crate::support::*;

#[test]
fn a_request_that_an_older_daemon_lacks_fails_with_the_way_out() {
    let daemon = Daemon::prepare();
    fs::create_dir_all(daemon.paths.socket.parent().unwrap()).unwrap();
    let listener = UnixListener::bind(&daemon.paths.socket).unwrap();
    thread::spawn(move || listener.incoming().for_each(|stream| serve(&stream.unwrap())));

    for command in ["sessions", "project"] {
        let refused = daemon.cxagent(&[command]).exits(2);
        assert_contains(refused.stderr, "older than this client; run `cxagent daemon restart");
    }
    assert_lacks(daemon.cxagent(&["fork", "demo"]).exits(2).stderr, "older");
}

/// The errors are in the words of release 0.1.0.
fn serve(mut stream: &UnixStream) {
    let error = |code: i32, message: &str| json!({"error": {"code": code, "message": message}});
    for line in BufReader::new(stream).lines().map_while(Result::ok) {
        let request: Value = line.parse().unwrap();
        let daemon = json!({"version": "0.1.0", "pid": 1, "outdated": false});
        let answer = match request["method"].text() {
            "initialize" => {
                json!({"result": {"protocolVersion": 1, "daemon": daemon, "capabilities": []}})
            }
            "session/list" => error(-32602, "invalid params: worktrees: unknown field `worktrees`"),
            "session/fork" => error(-32602, "a session's name has at most 100 characters"),
            method => error(-32601, &format!("there is no method {method}")),
        };
        let reply = patched(answer, json!({"jsonrpc": "2.0", "id": request["id"]}));
        writeln!(stream, "{reply}").unwrap();
    }
}
