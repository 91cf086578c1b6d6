//! Workflows.

mod calling;
mod commands;
mod faults;
mod guide;
mod resuming;
mod running;
mod tool;

use crate::support::*;

fn start() -> Daemon {
    Daemon::start_with(json!({"experimental": {"workflows": true}}))
}

/// Its model answers `a` with `re a`, and never answers `hang`.
fn start_echoing() -> Daemon {
    let daemon = start();
    daemon.model.respond(echo);
    daemon
}

fn echo(request: &Request) -> Reply {
    match task_of(request).as_str() {
        "hang" => say("So far").hang(),
        task => say(&format!("re {task}")),
    }
}

/// The first line of what an agent was asked.
fn task_of(request: &Request) -> String {
    request.texts("user")[0].lines().next().unwrap_or_default().into()
}

/// Sorted, since agents work side by side.
fn tasks_sent(daemon: &Daemon) -> Vec<String> {
    let mut tasks: Vec<_> = daemon.model.requests().iter().map(task_of).collect();
    tasks.sort();
    tasks
}

#[track_caller]
fn until_sent(daemon: &Daemon, task: &str) {
    eventually(&format!("the model gets {task:?}"), || tasks_sent(daemon).contains(&task.into()));
}

/// The body starts on line 2.
fn script(body: &str) -> String {
    format!("let meta = #{{ name: \"demo\", description: \"A test\" }};\n{body}\n")
}

fn write_personal(daemon: &Daemon, name: &str, text: &str) {
    daemon.write(daemon.paths.config_dir.join(format!("workflows/{name}.rhai")), text);
}

fn write_demo(daemon: &Daemon, body: &str) {
    write_personal(daemon, "demo", &script(body));
}

/// The session is not prompted with the result.
#[track_caller]
fn begin(session: &Session, body: &str) -> Value {
    write_demo(session.daemon, body);
    session.call("workflow/start", json!({"name": "demo", "handOver": false}))
}

#[track_caller]
fn ended(session: &Session) -> Value {
    session.call("workflow/wait", json!({}))
}

#[track_caller]
fn run(session: &Session, body: &str) -> Value {
    begin(session, body);
    ended(session)
}

#[track_caller]
fn resume(session: &Session) -> Value {
    session.call("workflow/resume", json!({}));
    ended(session)
}

#[track_caller]
fn until_agents_ended(session: &Session, count: u64) {
    let ended = || session.call("workflow/get", json!({}))["run"]["agentsEnded"].number();
    eventually(&format!("{count} agents have ended"), || ended() >= count);
}
