//! MCP servers, against those of `server.py` and `web.py`.

mod choosing;
mod commands;
mod failures;
mod http;
mod sharing;
mod tools;
mod untrusted;

use crate::support::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/mcp");

/// The config of a server that notes what it gets in `<name>.log` in its folder.
fn server(name: &str, quirks: &[&str]) -> Value {
    let (script, log) = (format!("{FOLDER}/server.py"), format!("{name}.log"));
    json!({"command": ([&["python3", "-S", &script, &log], quirks].concat()), "timeoutMs": 60_000})
}

fn with(mut server: Value, key: &str, value: Value) -> Value {
    server[key] = value;
    server
}

fn shell_server(script: &str) -> Value {
    json!({"command": ["sh", "-c", script], "timeoutMs": 60_000})
}

/// A daemon that trusts its workspace, so that servers start there.
fn trusting(config: Value) -> Daemon {
    let daemon = Daemon::start_with(config);
    daemon.call("folder/trust", json!({"path": daemon.workspace, "trusted": true}));
    daemon
}

/// A daemon with one server, named `s`.
fn daemon_with(server: Value) -> Daemon {
    trusting(json!({"mcp": {"s": server}}))
}

/// The entries with this method in a server's log.
fn noted(daemon: &Daemon, name: &str, method: &str) -> Vec<Value> {
    let log = std::fs::read_to_string(daemon.workspace.join(format!("{name}.log")));
    let log = log.unwrap_or_default();
    let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    entries.filter(|entry| entry["method"] == method).collect()
}

/// Of each start of a server.
fn pids(daemon: &Daemon, name: &str) -> Vec<u32> {
    noted(daemon, name, "start").iter().map(|start| start["pid"].number() as u32).collect()
}

#[track_caller]
fn info(daemon: &Daemon, name: &str) -> Value {
    daemon.call("mcp/list", json!({"cwd": daemon.workspace, "name": name}))["servers"][0].take()
}

/// Runs a turn that makes these calls one after another, and gives their `tool.finished` events.
#[track_caller]
fn results<const N: usize>(session: &Session, calls: [(&str, Value); N]) -> [Value; N] {
    let replies = calls.into_iter().map(|(name, arguments)| call(name, arguments));
    session.daemon.model.script(replies.chain([say("Done.")]));
    assert_has(&session.run("Go."), json!({"outcome": "completed"}));
    let mut finished = session.events("tool.finished");
    finished.split_off(finished.len() - N).try_into().unwrap()
}

/// Runs a turn, and gives the names of the tools of the server `s` that it offers.
#[track_caller]
fn offered(session: &Session) -> Vec<String> {
    let [] = results(session, []);
    let request = session.daemon.model.last_request();
    request.tools().into_iter().filter(|name| name.starts_with("s_")).map(Into::into).collect()
}

fn notices(session: &Session) -> String {
    session.events("notice").iter().map(|notice| notice["text"].text().to_owned() + "\n").collect()
}
