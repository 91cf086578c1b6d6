//! Which sessions share a process, what it is started with, and when it ends.

use super::*;

/// The server behind a script that also leaves a child of its own.
fn wrapped() -> Value {
    let server = format!("python3 '{FOLDER}/server.py' s.log");
    shell_server(&format!(
        "echo $$ >wrapper; setsid sleep 600 & echo $! >child; {server}; sleep 600"
    ))
}

fn tree(daemon: &Daemon) -> Vec<u32> {
    [pids(daemon, "s"), vec![daemon.pid_in("wrapper"), daemon.pid_in("child")]].concat()
}

#[test]
fn sessions_share_one_process_which_ends_when_none_is_left() {
    let config = json!({"mcp": {"s": wrapped()}, "sessions": {"mcpIdleSeconds": 0.05}});
    let daemon = trusting(config);
    let first = daemon.session();
    let _attached = first.watch();
    assert!(!offered(&first).is_empty());

    for _ in 0..8 {
        let session = daemon.session();
        assert!(!offered(&session).is_empty());
        assert_eq!(notices(&session), "");
        session.call("session/close", json!({}));
    }

    let tree = tree(&daemon);
    assert!(tree.len() == 3 && tree.iter().all(|pid| is_running(*pid)), "{tree:?}");
    assert_eq!(noted(&daemon, "s", "initialize").len(), 1);
    first.call("session/close", json!({}));
    eventually("the whole tree is gone", || !tree.iter().any(|pid| is_running(*pid)));
    assert_eq!(noted(&daemon, "s", "end").len(), 1, "its stdin is closed first");
    assert!(!offered(&first).is_empty());
}

#[test]
fn no_server_survives_the_daemon() {
    let daemon = daemon_with(wrapped());
    info(&daemon, "s");
    let stopped = tree(&daemon);
    daemon.restart();
    assert!(!stopped.into_iter().any(is_running));

    info(&daemon, "s");
    let killed = tree(&daemon);
    daemon.kill();
    eventually("the whole tree is gone", || !killed.iter().any(|pid| is_running(*pid)));
}

#[test]
fn a_server_gets_little_of_the_environment_and_only_that_sets_it_apart() {
    let server = with(server("s", &[]), "env", json!({"KEY": "${MY_KEY}"}));
    let daemon = daemon_with(with(server, "cwd", json!("sub")));
    daemon.write("sub/file", "");
    let path = std::env::var("PATH").unwrap();
    let certificates = json!({"SSL_CERT_FILE": "/ca.pem", "NODE_EXTRA_CA_CERTS": "/ca.pem"});
    let seen_with = |key: &str, terminal: &str| {
        let env = json!({"PATH": path, "no_proxy": "a", "MY_KEY": key, "TERMINAL": terminal});
        let env = patched(env, certificates.clone());
        let session = daemon.session_with(json!({"trust": true, "onAsk": "allow", "env": env}));
        let [seen] = results(&session, [("s_env", json!({}))]);
        serde_json::from_str::<Value>(seen["output"].text()).unwrap()
    };

    let env = json!({"KEY": "one", "no_proxy": "a", "MY_KEY": null, "TERMINAL": null});
    let env = patched(env, certificates.clone());
    assert_has(&seen_with("one", "1"), json!({"cwd": daemon.workspace.join("sub"), "env": env}));
    seen_with("one", "2");
    assert_eq!(pids(&daemon, "sub/s").len(), 1);
    assert_eq!(seen_with("two", "2")["env"]["KEY"], "two");
    assert_eq!(pids(&daemon, "sub/s").len(), 2);
}

#[test]
fn a_session_has_its_own_servers_until_the_daemon_restarts() {
    let daemon = trusting(json!({"mcp": {"off": server("off", &[])}}));
    let own = with(server("s", &[]), "env", json!({"TOKEN": "${literal-secret}"}));
    let mcp = json!({"s": own, "off": {"enabled": false}});
    let session = daemon.session_with(json!({"trust": true, "onAsk": "allow", "mcp": mcp}));

    let request = json!({"name": "s", "tool": "env"});
    assert_contains(session.call("mcp/call", request)["text"].text(), "${literal-secret}");
    assert!(!offered(&session).is_empty());
    assert!(pids(&daemon, "off").is_empty());
    assert!(offered(&daemon.session()).is_empty());

    daemon.restart();
    let stored = std::fs::read(daemon.paths.state_dir.join("cxagent.db")).unwrap();
    assert_lacks(String::from_utf8_lossy(&stored), "literal-secret");
    daemon.model.expect_rebuilds(2);
    assert!(offered(&session).is_empty());
    assert_contains(notices(&session), "own MCP servers are no longer in memory");
    session.call("session/configure", json!({"mcp": mcp}));
    assert!(!offered(&session).is_empty());
}

#[test]
fn a_malformed_server_makes_no_session() {
    let daemon = Daemon::start();
    for (server, problem) in [
        (json!({}), "give it a command"),
        (json!({"command": []}), "give it a command"),
        (json!({"command": ["a"], "url": "http://127.0.0.1"}), "or a url"),
        (json!({"command": ["a"], "timeoutMs": 0}), "timeoutMs must be"),
        (json!({"command": ["a"], "env": {"A=": ""}}), "env can't hold"),
        (json!({"command": ["a"], "args": []}), "unknown field `args`"),
    ] {
        let params = json!({"cwd": daemon.workspace, "mcp": {"s": server}});
        assert_contains(daemon.refused("session/create", params).message, problem);
    }
    assert_eq!(daemon.call("session/list", json!({}))["sessions"], json!([]));
}

#[test]
fn a_sub_agent_uses_the_servers_of_its_parent_and_does_not_keep_them() {
    let daemon = trusting(json!({"sessions": {"mcpIdleSeconds": 0.05}}));
    let mcp = json!({"s": server("s", &[])});
    let session = daemon.session_with(json!({"trust": true, "onAsk": "allow", "mcp": mcp}));
    let task = call("agent", json!({"description": "Echo", "prompt": "Echo."}));
    let _attached = session.watch();
    daemon.model.script([task, call("s_echo", json!({})), say("Echoed."), say("Done.")]);

    session.run("Go.");

    assert_eq!((noted(&daemon, "s", "tools/call").len(), pids(&daemon, "s").len()), (1, 1));
    session.call("session/close", json!({}));
    eventually("it is gone", || !is_running(pids(&daemon, "s")[0]));
}
