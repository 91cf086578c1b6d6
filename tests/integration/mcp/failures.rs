//! Servers that are missing, slow, noisy or dying.

use super::*;

#[test]
fn broken_servers_are_listed_with_their_reasons_and_stop_nothing() {
    let (_socket, deaf) = deaf_address();
    let leaking = with(shell_server("echo bad key $K >&2; exit 3"), "env", json!({"K": "${PAT}"}));
    check_broken(&[
        ("missing", json!({"command": ["no-such-program"]}), "cannot start no-such-program", None),
        ("homeless", json!({"command": ["sh"], "cwd": "gone"}), "gone does not exist", None),
        ("unset", json!({"command": ["${NOT_SET}"]}), "${NOT_SET}, which is not set", None),
        ("dying", leaking, "exited with code 3", Some("bad key [hidden]")),
        ("junk", shell_server("echo Usage: junk"), "exited with code 0", Some("Usage: junk")),
        ("shouting", shell_server("yes no >&2"), "flooded", Some("no\nno")),
        (
            "deaf",
            json!({"url": format!("http://{deaf}/?key=${{PAT}}")}),
            "Connection refused",
            None,
        ),
    ]);
}

#[test]
#[ignore = "slow: each start of the server takes 100,000 lines"]
fn a_server_that_floods_its_stdout_stops_nothing() {
    check_broken(&[("flood", shell_server("yes"), "flooded", Some("y\ny"))]);
}

/// Each server comes with its name, and with a part of its reason and of its stderr.
fn check_broken(broken: &[(&str, Value, &str, Option<&str>)]) {
    let daemon = Daemon::prepare().with_env("PAT", "sesame-1234");
    daemon.configure(json!({"mcp": {"s": server("s", &["noisy"])}}));
    broken.iter().for_each(|(name, server, ..)| daemon.configure(json!({"mcp": {*name: server}})));
    let daemon = daemon.started();
    daemon.cxagent(&["trust"]).exits(0);
    let session = daemon.session();

    let [echoed] = results(&session, [("s_echo", json!({}))]);

    assert_eq!(echoed["output"], "{}");
    for &(name, _, reason, stderr) in broken {
        let info = info(&daemon, name);
        assert_eq!(info["status"], "failed", "{info}");
        assert_contains(info["reason"].text(), reason);
        assert_contains(info["stderr"].as_str().unwrap_or_default(), stderr.unwrap_or_default());
        assert_contains(notices(&session), &format!("MCP server {name}: "));
    }
    assert_lacks(notices(&session) + &daemon.log(), "sesame");
}

#[test]
fn a_wait_for_a_server_shows_and_can_be_cancelled() {
    let daemon = daemon_with(server("s", &["held"]));
    let session = daemon.session();
    let turn = session.prompt("Go.");

    assert_eq!(session.watch().until("notice")["text"], "Waiting for MCP servers: s.");
    session.cancel();

    assert_eq!(session.wait(&turn)["outcome"], "cancelled");
    daemon.write("release", "");
    assert!(!offered(&session).is_empty());
    assert_eq!(pids(&daemon, "s").len(), 1);
}

#[test]
fn a_server_that_is_past_its_timeout_joins_a_later_turn() {
    let daemon = trusting(json!({"mcp": {
        "s": with(server("s", &["held"]), "timeoutMs", json!(100)),
        "mute": with(shell_server("sleep 600"), "timeoutMs", json!(100)),
        "prompt": server("prompt", &[]),
    }}));
    let session = daemon.session();

    assert!(offered(&session).is_empty());
    assert!(daemon.model.last_request().tools().contains(&"prompt_echo"));
    assert_contains(notices(&session), "MCP server mute: it gave no answer within 0.1 s");

    daemon.write("release", "");
    eventually("it is ready", || info(&daemon, "s")["status"] == "ready");
    daemon.model.expect_rebuild();
    assert!(!offered(&session).is_empty());
}

#[test]
fn a_crash_fails_one_call_which_is_not_repeated() {
    let daemon = daemon_with(server("s", &[]));
    let session = daemon.session();
    let (exit, echo) = (("s_exit", json!({})), |n: u32| ("s_echo", json!({"n": n})));

    let finished = results(&session, [exit.clone(), echo(1), echo(2), exit.clone(), echo(3), exit]);

    assert_eq!(each(&finished, "isError"), json!([true, false, false, true, false, true]));
    assert_contains(finished[0]["output"].text(), "exited with code 1");
    assert_contains(finished[0]["output"].text(), "out of cheese");
    assert_eq!((noted(&daemon, "s", "tools/call").len(), pids(&daemon, "s").len()), (6, 3));
    // The scripted model checks that the prompt is the same as before.
    assert!(!offered(&session).is_empty());
}

#[test]
fn a_server_that_keeps_failing_is_started_ever_less_often() {
    let daemon = daemon_with(shell_server("echo >>starts; exit 1"));

    for _ in 0..100 {
        assert_eq!(info(&daemon, "s")["status"], "failed");
    }

    // Each try starts it twice, once for each era. Twelve tries would take minutes.
    assert!(daemon.read("starts").len() < 24, "{}", daemon.read("starts").len());
}
