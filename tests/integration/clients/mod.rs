//! What a program that builds on the daemon needs of it.

mod amending;
mod command_line;
mod finding;
mod settings;
mod tools;
mod who;

use crate::support::*;

/// A connection that has introduced itself, and its id.
fn introduced(daemon: &Daemon, name: &str) -> (Client, Value) {
    let mut client = daemon.connect();
    let hello = json!({"protocolVersion": 1, "client": {"name": name, "label": "window 1"}});
    let id = client.call("initialize", hello)["clientId"].take();
    assert!(id.is_string());
    (client, id)
}

fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({"path": path, "content": content}))
}
