//! The interactive terminal, as people use it.

mod cards;
mod composing;
mod conversation;
mod drafting;
mod habits;
mod history;
mod hostile;
mod lifted_guards;
mod pty;
mod returning;
mod sharing;
mod shell_commands;
mod starting;
mod top;
mod top_merging;

use crate::support::*;
use pty::Terminal;

const ESC: &str = "\x1b";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const ALT_ENTER: &str = "\x1b\r";
const CTRL_D: &str = "\x04";
const F3: &str = "\x1bOR";
const CTRL_O: &str = "\x0f";

/// The composer's placeholder while no turn runs.
const IDLE: &str = "Ask, or say what to do";
/// The first choice of a permission request, once it takes keys.
const ARMED: &str = "› 1. Yes";

/// A session with the name `s`, in a folder that is not trusted.
fn session(daemon: &Daemon) -> Session<'_> {
    daemon.session_with(json!({"name": "s", "trust": false}))
}

#[track_caller]
fn attach(daemon: &Daemon) -> Terminal {
    let terminal = Terminal::open(daemon, &["attach", "s"]);
    terminal.shows("context ");
    terminal
}

/// A reply that needs approval.
fn write(path: &str) -> Reply {
    call("write_file", json!({"path": path, "content": "new line\n"}))
}

#[track_caller]
fn assert_once(terminal: &Terminal, parts: &[&str]) {
    let everything = terminal.everything();
    for part in parts {
        assert_eq!(everything.matches(part).count(), 1, "{part:?} in:\n{everything}");
    }
}
