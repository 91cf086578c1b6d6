//! An agent's own commands can change nothing through the socket.

use super::*;

/// Sends each line of `requests` to the socket that it is given, and prints the replies.
const CALLER: &str = r#"
import socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(open("socket-path").read())
replies = connection.makefile()
for line in open("requests"):
    connection.sendall(line.encode())
    print(replies.readline(), end="")
"#;

fn prepare_caller(daemon: &Daemon, requests: &[Value]) {
    daemon.write("call.py", CALLER);
    daemon.write("socket-path", daemon.paths.live_socket().to_str().unwrap());
    daemon.write("requests", requests.iter().map(|line| format!("{line}\n")).collect::<String>());
}

fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

fn replies(output: &str) -> Vec<Value> {
    output.lines().map(|line| serde_json::from_str(line).expect(output)).collect()
}

#[test]
fn a_command_cannot_answer_an_ask_or_change_anything() {
    let daemon = Daemon::start();
    let waiting = trusted(&daemon);
    daemon.model.script([call("run_shell", json!({"command": "tee m"}))]);
    waiting.prompt("Go.");
    let ask = waiting.watch().until("ask.opened");
    let answer = waiting.params(json!({"askId": ask["askId"], "decision": "allow"}));
    let trust = request("folder/trust", json!({"path": daemon.workspace, "trusted": true}));
    prepare_caller(
        &daemon,
        &[
            request("daemon/status", json!({})),
            json!([trust]),
            trust,
            request("session/answer", answer),
            request("session/subscribe", waiting.params(json!({}))),
            request("daemon/shutdown", json!({})),
        ],
    );

    // The second is an orphan in a session of its own.
    for command in ["python3 call.py", "(setsid sh -c 'sleep 0.1; python3 call.py' &) | cat"] {
        let replies = replies(&shell(&daemon.session(), command).succeeds());
        assert_eq!(replies[0]["result"]["pid"], daemon.pid().unwrap());
        assert_eq!(replies[1][0]["error"]["code"], -32007);
        let codes: Vec<_> = replies[2..].iter().map(|reply| &reply["error"]["code"]).collect();
        assert_eq!(codes, [-32007; 4]);
    }
    assert_eq!(waiting.get()["status"], "asking");
    assert!(daemon.call("folder/get", json!({"path": daemon.workspace}))["trusted"].is_null());
}

#[test]
fn the_user_is_not_locked_out_while_a_command_runs() {
    let daemon = Daemon::start();
    let job = json!({"command": "sleep 600", "background": true});
    attempt(&daemon.session(), "run_shell", job, "deny").succeeds();
    let trust = json!({"path": daemon.workspace, "trusted": true});
    prepare_caller(&daemon, &[request("folder/trust", trust)]);
    assert_eq!(replies(&as_user(&daemon, "python3 call.py"))[0]["result"]["trusted"], true);
}
