//! What only this terminal shows: its heading, and the output of its slash commands.

use cxagent_protocol::{CommandInfo, Session};

use super::diff::diff;
use super::markdown;
use super::rows::{INDENT, hints, indented, marked, muted};
use crate::output::{BOLD, Line, PLAIN, table_row};
use crate::render::{home_as_tilde, name_or_id};
use crate::terminal::theme::theme;

const KEYS: [(&str, &str); 17] = [
    ("Enter", "Send, or queue during a turn"),
    ("Alt+Enter", "Steer: join the running turn after its step"),
    ("Ctrl+J", "New line; also Shift+Enter, or \\ and Enter"),
    ("Esc", "Cancel the turn, and what this terminal queued"),
    ("Esc Esc", "Go back to before an earlier turn"),
    ("↑ ↓", "Earlier prompts"),
    ("Ctrl+R", "Search the earlier prompts"),
    ("@", "Attach a file, @a.rs:10-12 or @src/"),
    ("!", "Run a shell command; the model sees it"),
    ("Ctrl+V", "Attach the clipboard's image"),
    ("Ctrl+G", "Edit the draft in $EDITOR"),
    ("Shift+Tab", "Next edit mode"),
    ("Ctrl+O", "The whole transcript, with reasoning; / searches it"),
    ("F3", "Spend, todos, skills, MCP servers and rules"),
    ("Ctrl+L", "Draw the screen again"),
    ("Ctrl+C", "Empty the composer, else cancel"),
    ("Ctrl+D", "Detach; the session goes on"),
];

pub fn heading(session: &Session, width: usize) -> Vec<Line> {
    let version = env!("CARGO_PKG_VERSION");
    let folder = home_as_tilde(&session.cwd);
    let title = Line::new(theme().accent.bold(), "cxagent")
        .join(muted(format!(" {version} · ")))
        .then(PLAIN, folder)
        .join(muted(format!(" · session {}", name_or_id(session))));
    let keys =
        [("/help", "keys and commands"), ("@", "files"), ("F3", "session"), ("Ctrl+D", "detach")];
    let mut rows = marked(theme().accent, '◆', &title, width);
    rows.push(hints(&keys, width).fit(width));
    rows
}

/// A command's line and its output. `own` are the commands that the daemon doesn't know.
pub fn command(line: &str, output: &str, own: &[CommandInfo], width: usize) -> Vec<Line> {
    let bar = Line::new(theme().border, "▌ ");
    let mut rows = Line::new(BOLD, line).hang(&bar, &bar, width);
    let room = width.saturating_sub(INDENT.len());
    let report = |lines: Vec<Line>| lines.iter().flat_map(|line| report_rows(line, room)).collect();
    let body: Vec<_> = match line.split(' ').next() {
        Some("/diff" | "/changes") => git_patch(output, room),
        Some("/docs" | "/btw" | "/review") => markdown::render(output, room),
        Some("/help") => report(help(output, own)),
        _ => report(Line::each(PLAIN, output)),
    };
    rows.extend(body.into_iter().map(indented));
    rows
}

/// Reports set their columns apart with two spaces. A long line goes on under the last column
/// that leaves it a third of the width.
fn report_rows(line: &Line, width: usize) -> Vec<Line> {
    let text = line.paint(false);
    let starts = text.char_indices().take(width).filter(|(_, character)| *character != ' ');
    let starts = starts.map(|(at, _)| &text[..at]).filter(|before| before.ends_with("  "));
    let columns = starts.map(|before| Line::from(before).width());
    let column = columns.filter(|column| *column <= width * 2 / 3).max().unwrap_or(0);
    line.hang(&Line::default(), &" ".repeat(column).into(), width)
}

/// The hunks of each file are shown as a card shows them, and the lines around them as they are.
fn git_patch(output: &str, width: usize) -> Vec<Line> {
    let mut rows = Vec::new();
    let mut lines = output.split_inclusive('\n').peekable();
    let mut names = String::new();
    while let Some(line) = lines.next() {
        if line.starts_with("@@ -") {
            let mut patch = std::mem::take(&mut names) + line;
            patch.extend(std::iter::from_fn(|| {
                lines.next_if(|line| line.starts_with([' ', '+', '-', '\\', '@']))
            }));
            rows.extend(diff(&(patch.trim_end_matches('\n').to_owned() + "\n"), width).flatten());
        } else if line.starts_with("--- ") || line.starts_with("+++ ") {
            names += line;
        } else if !line.starts_with("index ") {
            let style = if line.starts_with("diff ") { BOLD } else { PLAIN };
            rows.extend(Line::new(style, line.trim_end_matches('\n')).wrap(width));
        }
    }
    rows
}

/// The daemon's table of commands, continued by this terminal's commands and keys.
fn help(commands: &str, own: &[CommandInfo]) -> Vec<Line> {
    let listed = commands.lines().map(|row| row.split_once("  ").unwrap_or((row, "")));
    let own = own.iter().map(|command| (format!("/{}", command.name), &*command.description));
    let commands: Vec<_> =
        listed.map(|(name, text)| (name.to_owned(), text.trim())).chain(own).collect();
    let column = commands.iter().map(|(name, _)| name.len()).max().unwrap_or(0).min(32);
    let row = |name: &str, text: &str| table_row([(Line::from(name), column), (muted(text), 0)]);
    let commands = commands.iter().map(|(name, text)| row(name, text));
    commands.chain([Line::default()]).chain(KEYS.map(|(key, text)| row(key, text))).collect()
}
