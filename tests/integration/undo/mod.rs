//! Rewinds, forks and worktrees.

mod changes;
mod commands;
mod conversation;
mod files;
mod filters;
mod fork;
mod merge;
mod merge_guards;
mod preparing;
mod random;
mod recording;
mod redo;
mod revert;
mod series;
mod worktree;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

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

/// Runs a turn with one command, and returns its `turn.ended`.
#[track_caller]
fn command(session: &Session, line: &str) -> Value {
    session.daemon.model.script([shell(line), say("Ran.")]);
    let ended = session.run("Run.");
    assert_eq!(
        session.events("tool.finished").last().unwrap()["isError"],
        false,
        "{:?}",
        session.log()
    );
    ended
}

/// Runs a command as the user, and returns its output.
#[track_caller]
fn by_hand(daemon: &Daemon, line: &str) -> String {
    let line = format!(
        "git() {{ command git -c user.name=T -c user.email=t@example.com \"$@\"; }}; {line}"
    );
    let mut shell = daemon.command("sh");
    Program::spawn(shell.args(["-ec", &line]).current_dir(&daemon.workspace))
        .finish()
        .exits(0)
        .stdout
}

/// The type, mode and content of all that is in a folder, apart from `.git`.
fn snapshot(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut found = BTreeMap::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let content = if path.ends_with(".git") {
                continue;
            } else if metadata.is_dir() {
                folders.push(path.clone());
                Vec::new()
            } else if metadata.is_symlink() {
                fs::read_link(&path).unwrap().into_os_string().into_encoded_bytes()
            } else {
                fs::read(&path).unwrap()
            };
            found.insert(path.strip_prefix(root).unwrap().into(), (metadata.mode(), content));
        }
    }
    found
}

#[track_caller]
fn redo(session: &Session) -> Value {
    session.daemon.model.expect_rebuild();
    session.call("session/redo", json!({}))
}
