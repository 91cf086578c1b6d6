//! Automations. Their schedules are tested on an injected clock, beside the daemon's code.

mod calling;
mod commands;
mod faults;
mod guide;
mod life;
mod network;
mod untrusted;

use crate::support::*;

const EVERY_SECOND: &str =
    r#"triggers: [#{ on: "schedule", every: "1s" }], limits: #{ firings_per_hour: 3600 }"#;
const ON_ARMED: &str = r#"triggers: ["armed"]"#;
const ON_IDLE: &str = r#"triggers: ["idle"]"#;

fn prepared() -> Daemon {
    let daemon = Daemon::prepare();
    daemon.configure(json!({"experimental": {"automations": true, "workflows": true}}));
    daemon
}

fn start() -> Daemon {
    prepared().started()
}

/// The body starts on line 2.
fn script(name: &str, header: &str, body: &str) -> String {
    format!("let meta = #{{ name: {name:?}, description: \"A test\", {header} }};\n{body}\n")
}

fn write_personal(daemon: &Daemon, name: &str, text: &str) {
    daemon.write(daemon.paths.config_dir.join(format!("automations/{name}.rhai")), text);
}

#[track_caller]
fn arm(session: &Session, name: &str, header: &str, body: &str) -> Value {
    write_personal(session.daemon, name, &script(name, header, body));
    session.call("automation/arm", json!({"name": name}))
}

#[track_caller]
fn history(session: &Session, name: &str) -> Vec<Value> {
    session.call("automation/history", json!({"name": name, "limit": 1000}))["firings"]
        .list()
        .into()
}

/// Waits for a firing. The first one has the index 0.
#[track_caller]
fn firing(session: &Session, name: &str, index: usize) -> Value {
    eventually(&format!("{name} has firing {index}"), || history(session, name).len() > index);
    history(session, name).remove(index)
}

/// Runs a body once, for real.
#[track_caller]
fn fire_once(session: &Session, header: &str, body: &str) -> Value {
    let earlier = history(session, "once").len();
    arm(session, "once", &format!("{ON_ARMED}, {header}"), body);
    firing(session, "once", earlier)
}

#[track_caller]
fn armed(session: &Session) -> Vec<Value> {
    session.call("automation/list", json!({}))["automations"].list().into()
}

#[track_caller]
fn until_disarmed(session: &Session) {
    eventually("nothing is armed", || session.get()["automations"].is_null());
}

fn notices(session: &Session) -> String {
    session.events("notice").iter().map(|notice| format!("{}\n", notice["text"].text())).collect()
}

fn logged(firing: &Value) -> Value {
    each(firing["actions"].list().iter().filter(|action| action["function"] == "log"), "text")
}

/// Returns once a schedule in another session has fired twice, which takes over a second.
fn let_a_second_pass(daemon: &Daemon) {
    let other = daemon.session();
    arm(&other, "clock", EVERY_SECOND, "");
    firing(&other, "clock", 1);
    other.call("session/close", json!({}));
}

fn database(daemon: &Daemon) -> rusqlite::Connection {
    rusqlite::Connection::open(daemon.paths.state_dir.join("cxagent.db")).unwrap()
}
