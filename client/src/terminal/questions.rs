//! What is asked before a chat begins: whether to trust the folder, and which session to resume.

use std::path::Path;

use anyhow::Result;
use crossterm::event::KeyCode;
use cxagent_protocol::{ListSessions, Session, TrustFolder};
use jiff::Timestamp;

use super::screen::Size;
use super::theme::theme;
use super::tty::{Input, Tty, character, control, is_escape};
use super::view::Column::{Active, Folder, Name, Status, Title};
use super::view::{Listing, hints, indented, muted, paragraph, rule};
use super::widget::{Editor, Menu, numbered};
use crate::daemon::ReconnectingClient;
use crate::output::{BOLD, Line, PLAIN};
use crate::render::{home_as_tilde, name_or_id};

pub const TRUST: &str = "In a trusted folder and its subfolders, the agent may edit files and run read-only commands without \
    asking. Contained, it runs any command, in a sandbox that holds it to what you can undo. \
    Trust only code that you know: its files can steer the agent.";
/// Each choice, and its key.
pub const TRUST_CHOICES: [(&str, char); 3] = [
    ("Yes, and work contained, without asking", 'c'),
    ("Yes, but ask me before commands", 'y'),
    ("No, ask me before each change and command", 'n'),
];

const SESSIONS_OFFERED: u32 = 1000;
const SESSIONS_SHOWN: usize = 12;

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

/// Offers the sessions of a folder, or of all folders if it has none. Returns the chosen session's
/// id, or `None` if the user leaves.
pub async fn pick_session(
    tty: &mut Tty,
    client: &ReconnectingClient,
    folder: &Path,
) -> Result<Option<String>> {
    let list = async |cwd| {
        let page = client
            .call_with_retry(ListSessions {
                cwd,
                worktrees: Some(true),
                limit: Some(SESSIONS_OFFERED),
                ..Default::default()
            })
            .await;
        page.map(|page| page.sessions)
    };
    let mut picker = Picker { sessions: list(Some(folder.into())).await?, ..Picker::default() };
    if picker.sessions.is_empty() {
        picker = Picker { sessions: list(None).await?, is_everywhere: true, ..picker };
    }
    loop {
        tty.draw(&[], &picker.rows(tty.size()))?;
        for input in tty.inputs().await? {
            let key = match input {
                Input::Key(key) => key,
                Input::Paste(text) => {
                    picker.filter.paste(text.trim());
                    continue;
                }
                Input::Redraw => continue,
            };
            let matches = picker.matches();
            let length = matches.len();
            let chosen = matches.get(picker.menu.selected).map(|session| session.id.clone());
            match key.code {
                _ if is_escape(&key) || control(&key) == Some('d') => return Ok(None),
                _ if picker.menu.navigate(&key, length) => continue,
                KeyCode::Enter if chosen.is_some() => return Ok(chosen),
                KeyCode::Enter => {}
                KeyCode::Tab => {
                    picker.is_everywhere = !picker.is_everywhere;
                    let cwd = if picker.is_everywhere { None } else { Some(folder.into()) };
                    picker.sessions = list(cwd).await?;
                }
                _ => picker.filter.key(key),
            }
            picker.menu = Menu::default();
        }
    }
}

#[derive(Default)]
struct Picker {
    sessions: Vec<Session>,
    is_everywhere: bool,
    filter: Editor,
    menu: Menu,
}

impl Picker {
    fn matches(&self) -> Vec<&Session> {
        let filter = self.filter.text().to_lowercase();
        let is_match = |session: &&Session| {
            let folder =
                if self.is_everywhere { home_as_tilde(&session.cwd) } else { String::new() };
            let text = format!("{} {} {folder}", name_or_id(session), session.title).to_lowercase();
            filter
                .split_whitespace()
                .all(|word| text.contains(word) || session.id.starts_with(word))
        };
        self.sessions.iter().filter(is_match).collect()
    }

    fn rows(&self, size: Size) -> Vec<Line> {
        let matches = self.matches();
        let width = size.width;
        let (place, other) = if self.is_everywhere {
            ("all folders", "this folder")
        } else {
            ("this folder", "all folders")
        };
        let title = Line::new(theme().accent.bold(), "Resume a session")
            .join(muted(format!(" · {} in {place}", matches.len())));
        let mut rows = vec![Line::default(), rule(theme().accent, title, width)];
        rows.extend(self.filter.rows("Type to search", true, width, 1));
        rows.push(Line::default());

        let columns: &[_] = if self.is_everywhere {
            &[Name, Status, Active, Folder, Title]
        } else {
            &[Name, Status, Active, Title]
        };
        let listing = Listing::new(columns, &matches, width.saturating_sub(2), Timestamp::now());
        let height = SESSIONS_SHOWN.min(size.height.saturating_sub(7)).max(1);
        rows.extend(self.menu.rows(matches.len(), height, |index| listing.row(matches[index])));
        if matches.is_empty() {
            rows.push(indented(muted("No session is found.")));
        }
        rows.extend([
            Line::default(),
            hints(&[("Enter", "resumes"), ("Tab", other), ("Esc", "leaves")], width),
        ]);
        rows
    }
}
