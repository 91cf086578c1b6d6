//! The `cxagent` program, as a script and a person use it.

mod asks;
mod config;
mod examples;
mod input;
mod life_cycle;
mod output;
mod recovery;
mod remote;
mod run;
mod sessions;
mod systemd;
mod terminal;
mod usage;

use std::path::Path;
use std::process::Command;

use crate::support::*;

const CXAGENT: &str = env!("CARGO_BIN_EXE_cxagent");

/// Any program, with `cxagent` on its `PATH`.
fn command(daemon: &Daemon, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let folder = Path::new(CXAGENT).parent().unwrap().display();
    let mut command = daemon.command(program);
    command.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    command
}

#[track_caller]
fn shell(daemon: &Daemon, script: &str) -> Finished {
    Program::spawn(command(daemon, "bash").args(["-o", "pipefail", "-c", script])).finish()
}

/// Starts a turn with `run --detach` and these arguments.
#[track_caller]
fn detach<'a>(daemon: &'a Daemon, arguments: &[&str]) -> Session<'a> {
    let started = daemon.cxagent(&[&["run", "--detach"], arguments].concat()).exits(0);
    Session { daemon, id: started.stdout.trim().into() }
}

fn named<'a>(daemon: &'a Daemon, name: &str) -> Session<'a> {
    Session { daemon, id: name.into() }
}

/// A reply that needs approval in an untrusted folder.
fn write(path: &str) -> Reply {
    call("write_file", json!({"path": path, "content": "new\n"}))
}

fn rows(listing: &Finished) -> Vec<Vec<&str>> {
    listing.stdout.lines().map(|row| row.split('\t').collect()).collect()
}
