//! Asks, before a chat begins, whether to trust the folder.

use std::path::Path;

use anyhow::Result;
use crossterm::event::KeyCode;
use cxagent_protocol::TrustFolder;

use super::theme::theme;
use super::tty::{Input, Tty, character, control, is_escape};
use super::view::{hints, muted, paragraph, rule};
use super::widget::{Menu, numbered};
use crate::output::{BOLD, Line, PLAIN};
use crate::render::home_as_tilde;

pub const TRUST: &str = "In a trusted folder and its subfolders, the agent may edit files and run read-only commands without \
    asking. Contained, it runs any command, in a sandbox that holds it to what you can undo. \
    Trust only code that you know: its files can steer the agent.";
/// Each choice, and its key.
pub const TRUST_CHOICES: [(&str, char); 3] = [
    ("Yes, and work contained, without asking", 'c'),
    ("Yes, but ask me before commands", 'y'),
    ("No, ask me before each change and command", 'n'),
];

/// Gives the request that stores the answer, or none if the user leaves instead.
pub async fn ask_for_trust(tty: &mut Tty, folder: &Path) -> Result<Option<TrustFolder>> {
    tty.discard_typeahead()?;
    let mut menu = Menu::default();
    loop {
        let width = tty.size().width;
        let title = Line::new(theme().accent.bold(), "Trust this folder?");
        let choices =
            TRUST_CHOICES.map(|(label, key)| Line::from(label).join(muted(format!(" ({key})"))));
        let rows = [
            vec![Line::default(), rule(theme().accent, title, width)],
            paragraph((PLAIN, ' '), BOLD, &home_as_tilde(folder), width),
            paragraph((PLAIN, ' '), theme().muted, TRUST, width),
            vec![Line::default()],
            menu.numbered_rows(choices.into(), width),
            vec![
                Line::default(),
                hints(
                    &[("Enter", "confirms"), ("Esc", "leaves"), ("cxagent untrust", "undoes it")],
                    width,
                ),
            ],
        ];
        tty.draw(&[], &rows.concat())?;
        for input in tty.inputs().await? {
            let Input::Key(key) = input else { continue };
            let chosen = match character(&key) {
                _ if is_escape(&key) || control(&key) == Some('d') => return Ok(None),
                _ if menu.navigate(&key, 3) => None,
                _ if key.code == KeyCode::Enter => Some(menu.selected),
                Some('c') => Some(0),
                Some('y') => Some(1),
                Some('n') => Some(2),
                typed => typed.and_then(|digit| numbered(digit, 3)),
            };
            if let Some(chosen) = chosen {
                return Ok(Some(trust_answer(folder, chosen)));
            }
        }
    }
}

/// `chosen` is an index into [`TRUST_CHOICES`].
pub fn trust_answer(folder: &Path, chosen: usize) -> TrustFolder {
    let contained = if chosen == 0 { Some(true) } else { None };
    TrustFolder { path: folder.into(), trusted: chosen < 2, contained }
}
