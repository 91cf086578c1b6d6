//! Lua plugins.

mod commands;
mod guards;
mod guide;
mod hooks;
mod limits;
mod loading;
mod tools;

use crate::support::*;

fn start() -> Daemon {
    Daemon::start_with(json!({"experimental": {"luaPlugins": true}}))
}

/// Writes a personal plugin's file.
fn install(daemon: &Daemon, file: &str, lua: &str) {
    daemon.write(daemon.paths.config_dir.join("plugins").join(file), lua);
}

/// A daemon with the personal plugin `demo`.
fn with_plugin(lua: &str) -> Daemon {
    let daemon = start();
    install(&daemon, "demo/init.lua", lua);
    daemon
}

/// One line of Lua that adds a tool.
fn tool(name: &str, body: &str) -> String {
    let handler = format!("function(args, ctx) {body} end");
    format!("cxagent.tool {{ name = '{name}', description = 'A tool', handler = {handler} }}\n")
}

fn command(name: &str, body: &str) -> String {
    let handler = format!("function(argument, ctx) {body} end");
    format!("cxagent.command {{ name = '{name}', description = 'Mine', handler = {handler} }}\n")
}

fn hook(name: &str, body: &str) -> String {
    format!("cxagent.on('{name}', function(event, ctx) {body} end)\n")
}

/// Has the model make one call, and gives its `tool.finished`.
#[track_caller]
fn use_tool(session: &Session, name: &str, arguments: Value) -> Value {
    session.daemon.model.script([call(name, arguments), say("Done.")]);
    assert_eq!(session.run("Go.")["outcome"], "completed");
    session.events("tool.finished").pop().unwrap()
}

#[track_caller]
fn failure(session: &Session, line: &str) -> String {
    session.refused("session/command", json!({"line": line})).message
}

fn notices(session: &Session) -> String {
    let notices = session.events("notice");
    Vec::from_iter(notices.iter().map(|notice| notice["text"].text())).join("\n")
}

fn listed(daemon: &Daemon, name: &str) -> Value {
    let all = daemon.call("plugin/list", json!({"cwd": daemon.workspace}));
    all["plugins"].list().iter().find(|plugin| plugin["name"] == name).unwrap().clone()
}

/// The daemon's children that run Lua.
fn processes(daemon: &Daemon) -> Vec<u32> {
    let parent = format!("PPid:\t{}\n", daemon.pid().unwrap());
    let holds = |pid: &u32, file: &str, part: &str| {
        std::fs::read_to_string(format!("/proc/{pid}/{file}")).is_ok_and(|it| it.contains(part))
    };
    let all = std::fs::read_dir("/proc").unwrap().flatten();
    all.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|pid| holds(pid, "status", &parent) && holds(pid, "cmdline", "__run-lua"))
        .collect()
}
