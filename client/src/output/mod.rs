//! The only way to stdout and stderr, so that no control character reaches a terminal raw.
//!
//! Data goes to stdout, and everything else to stderr.

mod code;
mod layout;
mod line;
mod table;

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::Serialize;
use tokio::sync::mpsc::UnboundedSender;

pub use code::{CodeBlock, Tokens};
pub use line::{BOLD, CYAN, CodeLine, DIM, GREEN, Line, PLAIN, RED, YELLOW, is_unsafe};
pub use table::{COLUMN_GAP, Table, table_row};

static STDOUT_HAS_COLOR: LazyLock<bool> =
    LazyLock::new(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);
static STDERR_HAS_COLOR: LazyLock<bool> =
    LazyLock::new(|| AutoStream::choice(&io::stderr()) != ColorChoice::Never);
static NOTE_SENDER: OnceLock<UnboundedSender<Line>> = OnceLock::new();
static STATUS_IS_SHOWN: AtomicBool = AtomicBool::new(false);

const ERASE_LINE: &str = "\r\x1b[K";
const WRAPPING_OFF: &str = "\x1b[?7l";
const WRAPPING_ON: &str = "\x1b[?7h";

/// Whoever reads stdout has had enough, as `head` does. The program ends quietly.
#[derive(Debug, thiserror::Error)]
#[error("stdout was closed")]
pub struct ClosedPipe;

/// Whether a person reads stdout, rather than a program.
pub fn is_terminal() -> bool {
    static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());
    *IS_TERMINAL
}

pub fn has_color() -> bool {
    *STDOUT_HAS_COLOR
}

/// Prints data that is meant for people.
pub fn print(lines: impl IntoIterator<Item = Line>) -> Result<()> {
    write_stdout(&paint(lines, *STDOUT_HAS_COLOR))
}

/// Prints text exactly, unless it goes to a terminal, and ends its last line.
pub fn text(text: &str) -> Result<()> {
    if is_terminal() {
        return print(Line::each(PLAIN, text));
    }
    let newline = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    write_stdout(&format!("{text}{newline}"))
}

/// Prints a value indented for a terminal, and otherwise on one line.
pub fn json(value: &impl Serialize) -> Result<()> {
    if is_terminal() {
        json_line(&serde_json::to_string_pretty(value)?)
    } else {
        json_line(&serde_json::to_string(value)?)
    }
}

/// Prints JSON text, escaping also those control characters that JSON allows in a string.
pub fn json_line(json: &str) -> Result<()> {
    let mut line = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        if character > '~' && is_unsafe(character) {
            write!(line, "\\u{:04x}", u32::from(character))?;
        } else {
            line.push(character);
        }
    }
    line.push('\n');
    write_stdout(&line)
}

/// Tells the user something that is not data.
pub fn note(line: impl Into<Line>) {
    notes([line.into()]);
}

pub fn notes(lines: impl IntoIterator<Item = Line>) {
    match NOTE_SENDER.get() {
        Some(sender) if !sender.is_closed() => {
            for line in lines {
                let _ = sender.send(line);
            }
        }
        _ => write_stderr(&paint(lines, *STDERR_HAS_COLOR)),
    }
}

/// Hands notes to whoever draws on the terminal, for as long as that one listens.
pub fn redirect_notes(sender: UnboundedSender<Line>) {
    NOTE_SENDER.get_or_init(|| sender);
}

/// Leaves the cursor after the question.
pub fn prompt(question: &str) {
    write_stderr(&Line::new(BOLD, format!("{question} ")).paint(*STDERR_HAS_COLOR));
}

pub fn has_status_line() -> bool {
    *STDERR_HAS_COLOR && io::stderr().is_terminal()
}

/// Shows a line until anything else is printed. It needs [`has_status_line`].
pub fn status(line: &Line) {
    // A line that wrapped could not be erased as one.
    write_stderr(&format!("{WRAPPING_OFF}{}{WRAPPING_ON}", line.paint(true)));
    STATUS_IS_SHOWN.store(true, Ordering::Relaxed);
}

/// Ends the program when stdout's reader leaves, for commands that may not write again for hours.
pub fn exit_when_stdout_closes() {
    std::thread::spawn(|| {
        let stdout = io::stdout();
        // With no events asked for, only an error or a hang-up ends the wait.
        let mut watched = [PollFd::new(stdout.as_fd(), PollFlags::empty())];
        if poll(&mut watched, PollTimeout::NONE).is_ok() {
            std::process::exit(0);
        }
    });
}

/// Turns the result of a write to stdout into [`ClosedPipe`] where that is what happened.
pub fn unless_closed(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        other => other.context("can't write to stdout"),
    }
}

fn paint(lines: impl IntoIterator<Item = Line>, color: bool) -> String {
    lines.into_iter().map(|line| line.paint(color) + "\n").collect()
}

fn write_stdout(text: &str) -> Result<()> {
    write_stderr(&take_status());
    unless_closed(io::stdout().write_all(text.as_bytes()))
}

fn write_stderr(text: &str) {
    if !text.is_empty() {
        // If stderr is gone there is nowhere to say so, and the data on stdout is still wanted.
        let _ = io::stderr().write_all((take_status() + text).as_bytes());
    }
}

/// What erases the status line, if one is shown.
fn take_status() -> String {
    if STATUS_IS_SHOWN.swap(false, Ordering::Relaxed) { ERASE_LINE.into() } else { String::new() }
}
