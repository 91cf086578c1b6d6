//! Rewinds, forks and worktrees.

mod conversation;
mod files;
mod fork;
mod series;
mod worktree;

use crate::support::*;

const INVALID: i64 = -32602;
const NOT_FOUND: i64 = -32001;
const TURN_RUNNING: i64 = -32003;
const NAME_TAKEN: i64 = -32011;

/// Runs a turn that writes these files, and returns its id.
#[track_caller]
fn write(session: &Session, files: &[(&str, &str)]) -> String {
    let calls = files.iter().fold(Reply::chat(), |reply, (path, content)| {
        let reply = if session.daemon.exists(path) {
            reply.call("read_file", json!({"path": path}))
        } else {
            reply
        };
        reply.call("write_file", json!({"path": path, "content": content}))
    });
    session.daemon.model.script([calls, say("Written.")]);
    session.run("Write.")["turnId"].text().into()
}

/// Runs a turn without tools, and returns its id.
#[track_caller]
fn chat(session: &Session, text: &str) -> String {
    session.daemon.model.script([say(&format!("You said {text}."))]);
    session.run(text)["turnId"].text().into()
}

/// Going back gives a past that is not the newest that the model has seen.
#[track_caller]
fn rewind(session: &Session, params: Value) -> Value {
    session.daemon.model.expect_rebuild();
    session.call("session/rewind", params)
}

/// What the user has said in the conversation that the next request carries.
#[track_caller]
fn heard(session: &Session) -> Vec<String> {
    chat(session, "next");
    session.daemon.model.last_request().texts("user")
}

fn paths(daemon: &Daemon, names: &[&str]) -> Value {
    json!(Vec::from_iter(names.iter().map(|name| daemon.workspace.join(name))))
}
