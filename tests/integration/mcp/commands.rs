//! `/mcp`, `cxagent mcp`, and the doctor.

use super::*;

fn one_of_each() -> Daemon {
    trusting(json!({"mcp": {
        "s": server("s", &[]),
        "dying": shell_server("printf 'no \\033[31mdatabase\\n' >&2; exit 3"),
        "off": {"enabled": false},
    }}))
}

/// A session with the variables that the command line has, so that the two share their servers.
fn session_like_the_client(daemon: &Daemon) -> Session<'_> {
    let mut env = json!({});
    for (name, value) in daemon.command("env").get_envs() {
        env[name.to_str().unwrap()] = value.unwrap().to_str().into();
    }
    daemon.session_with(json!({"env": env}))
}

#[test]
fn the_listings_show_each_server() {
    let daemon = one_of_each();

    let listed = daemon.cxagent(&["mcp"]).exits(0);

    let rows = "dying\tfailed\t0\tit exited with code 3\noff\tdisabled\t0\t\ns\tready\t9\t\n";
    assert_eq!(listed.stdout, rows);
    assert_contains(&listed.stderr, "database");
    assert_lacks(&listed.stderr, "\x1b");
    assert_contains(daemon.cxagent(&["mcp", "s"]).exits(0).stdout, "echo\ts_echo\t");
    let tools = &daemon.cxagent(&["mcp", "list", "s", "--json"]).json()[0]["tools"];
    assert_has(&tools[0], json!({"name": "big", "inputSchema": {"type": "object"}}));

    let session = session_like_the_client(&daemon);
    let overview = session.command("/mcp");
    assert_contains(overview["text"].text(), "s      ready     9 tools");
    assert_eq!(each(overview["data"]["servers"].list(), "name"), json!(["dying", "off", "s"]));
    assert_contains(session.command("/mcp s")["text"].text(), "s_echo");
    assert_eq!(pids(&daemon, "s").len(), 1);
}

#[test]
fn a_call_by_hand_prints_the_result_or_what_is_wrong() {
    let daemon = one_of_each();
    let refusal = r#"{"content": [{"type": "text", "text": "No."}], "isError": true}"#;
    let cases: [(&[&str], _, _); 9] = [
        (&["s", "echo", r#"{"a":1}"#], 0, r#"{"a": 1}"#),
        (&["s", "s_echo", "--json"], 0, r#""content":[{"type":"text","text":"{}"}]"#),
        (&["s", "reply", refusal], 1, "No."),
        (&["s", "echo", "[1]"], 2, "must be an object"),
        (&["s", "echo", "{"], 2, "can't read the arguments as JSON"),
        (&["s", "nope"], 2, "`cxagent mcp s` lists its tools"),
        (&["nope", "echo"], 2, "choose one of dying, off, s"),
        (&["off", "echo"], 2, "switched off"),
        (&["dying", "echo"], 1, "exited with code 3"),
    ];
    for (args, code, text) in cases {
        let called = daemon.cxagent(&[&["mcp", "call"], args].concat()).exits(code);
        assert_contains(called.stdout + &called.stderr, text);
    }
}

#[test]
fn a_reload_applies_the_config_and_leaves_the_rest_running() {
    let daemon = trusting(json!({"mcp": {
        "s": server("s", &[]),
        "old": server("old", &[]),
        "mended": {"command": ["sh", "mended.sh"], "timeoutMs": 60_000},
    }}));
    let session = session_like_the_client(&daemon);
    offered(&session);
    daemon.write("mended.sh", format!("python3 '{FOLDER}/server.py' mended.log"));
    daemon.configure(json!({"mcp": {"old": null, "new": server("new", &[])}}));

    let reloaded = daemon.cxagent(&["mcp", "reload", "--json"]).exits(0).json();

    assert_eq!(each(reloaded.list(), "name"), json!(["mended", "new", "s"]));
    assert_eq!(each(reloaded.list(), "status"), json!(["ready", "ready", "ready"]));
    assert!(!is_running(pids(&daemon, "old")[0]));
    assert_eq!(pids(&daemon, "s").len(), 1);

    session.command("/mcp reload s");
    let listed = session.call("mcp/list", json!({"name": "s"}));
    assert_eq!(listed["servers"][0]["pid"], pids(&daemon, "s")[1]);
    eventually("the first is gone", || !is_running(pids(&daemon, "s")[0]));

    daemon.configure(json!({"mcp": {"new": {"command": 5}}}));
    let refused = daemon.cxagent(&["mcp", "reload"]).exits(2);
    assert_contains(refused.stderr, "mcp.new.command must be a list of a program");
}

#[test]
fn the_doctor_checks_each_server() {
    let daemon = one_of_each();
    daemon.configure(json!({"providers": {"test": {"kind": "mock"}}}));

    let report = daemon.cxagent(&["doctor"]).exits(1).stdout;

    assert_contains(&report, "ok       mcp s: it answers; tools: 9");
    assert_contains(&report, "failed   mcp dying: it exited with code 3");
    assert_contains(&report, "database");
}
