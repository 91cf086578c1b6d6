//! Nothing of one client reaches the work of another, and no key reaches a command or the model.

mod clients;
mod hidden_keys;
mod keys;
mod reach;

use crate::support::*;

/// Runs a shell line in which `cxagent` is the real client.
#[track_caller]
fn in_shell(daemon: &Daemon, line: &str) -> Finished {
    let line = format!("cxagent() {{ \"$0\" \"$@\"; }}; {line}");
    let mut command = daemon.command("bash");
    Program::spawn(command.args(["-c", &line, env!("CARGO_BIN_EXE_cxagent")])).finish()
}

fn instance(keys: Value) -> Value {
    json!({"providers": {"test": keys}})
}
