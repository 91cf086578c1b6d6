//! The question whether to approve a project's settings, which is asked before a session begins.

use std::path::Path;

use anyhow::Result;
use crossterm::event::KeyCode;
use cxagent_protocol::{ApproveProject, DeclineProject, GetProject, ProjectReport};

use super::theme::theme;
use super::tty::{Input, Tty, character, control, is_escape};
use super::view::{hints, muted, paragraph, rule, wrapped};
use super::widget::{Menu, numbered};
use crate::daemon::ReconnectingClient;
use crate::output::{BOLD, Line, PLAIN};

const EXPLANATION: &str = "The settings above allow things, run programs with your rights, or lift a \
    guard. What only restricts holds already.";

/// Whether settings wait, and the person has not said no to them.
pub fn is_undecided(project: &ProjectReport) -> bool {
    project.needs_approval && !project.declined && project.problem.is_none()
}

/// Asks if that is undecided. Gives false if the person leaves instead.
pub async fn ask_for_approval(
    tty: &mut Tty,
    client: &ReconnectingClient,
    cwd: &Path,
) -> Result<bool> {
    let project = client.call_with_retry(GetProject { cwd: cwd.into() }).await?;
    if !is_undecided(&project) {
        return Ok(true);
    }
    // The diff goes to the scrollback, so that all of it can be read however long it is.
    tty.draw(&diff_rows(&project.diff, tty.size().width), &[])?;
    let (cwd, digest) = (cwd.to_owned(), project.digest);
    match choose(tty).await? {
        Some(true) => _ = client.call_with_retry(ApproveProject { cwd, digest }).await?,
        Some(false) => _ = client.call_with_retry(DeclineProject { cwd, digest }).await?,
        None => return Ok(false),
    }
    Ok(true)
}

fn diff_rows(diff: &str, width: usize) -> Vec<Line> {
    let mut rows = vec![Line::default()];
    for line in diff.lines() {
        let style = match line.chars().next() {
            _ if line.starts_with("--- ") => BOLD,
            Some('+') => theme().good,
            Some('-') => theme().bad,
            _ => theme().muted,
        };
        rows.extend(wrapped(style, line, width));
    }
    rows
}

async fn choose(tty: &mut Tty) -> Result<Option<bool>> {
    tty.discard_typeahead()?;
    // An Enter that was meant for the question before must approve nothing, so no comes first.
    let mut menu = Menu::default();
    loop {
        let width = tty.size().width;
        let title = Line::new(theme().accent.bold(), "Approve this project's settings?");
        let choices = vec![
            Line::from("No, work without them").join(muted(" (n)")),
            Line::from("Yes, put exactly this in force").join(muted(" (y)")),
        ];
        let keys = [("Enter", "confirms"), ("Esc", "leaves"), ("/project", "approves later")];
        let rows = [
            vec![Line::default(), rule(theme().accent, title, width)],
            paragraph((PLAIN, ' '), theme().muted, EXPLANATION, width),
            vec![Line::default()],
            menu.numbered_rows(choices, width),
            vec![Line::default(), hints(&keys, width)],
        ];
        tty.draw(&[], &rows.concat())?;
        for input in tty.inputs().await? {
            let Input::Key(key) = input else { continue };
            let chosen = match character(&key) {
                _ if is_escape(&key) || control(&key) == Some('d') => return Ok(None),
                _ if menu.navigate(&key, 2) => None,
                _ if key.code == KeyCode::Enter => Some(menu.selected),
                Some('n') => Some(0),
                Some('y') => Some(1),
                typed => typed.and_then(|digit| numbered(digit, 2)),
            };
            if let Some(chosen) = chosen {
                return Ok(Some(chosen == 1));
            }
        }
    }
}
