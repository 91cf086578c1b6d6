//! Asks which session to resume, and searches the sessions' names and conversations for it.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use crossterm::event::{KeyCode, KeyEvent};
use cxagent_protocol::{ListSessions, Session};
use jiff::Timestamp;

use super::screen::Size;
use super::theme::theme;
use super::tty::{Input, Tty, control, is_escape};
use super::view::Column::{Active, Folder, Name, Status, Title};
use super::view::{Listing, hints, indented, muted, rule};
use super::widget::{Editor, Menu};
use crate::daemon::ReconnectingClient;
use crate::output::Line;
use crate::render::{home_as_tilde, name_or_id};

const SESSIONS_OFFERED: u32 = 1000;
const SESSIONS_FOUND: u32 = 50;
const SESSIONS_SHOWN: usize = 12;
/// A search reads every log, so it waits for a pause in the typing.
const SEARCH_DELAY: Duration = Duration::from_millis(150);

/// Offers the sessions of a folder, or of all folders if it has none. Returns the chosen session's
/// id, or `None` if the user leaves. `current` is the id of a session that is not offered.
pub async fn pick_session(
    tty: &mut Tty,
    client: &ReconnectingClient,
    folder: &Path,
    current: Option<&str>,
) -> Result<Option<String>> {
    let list = async |is_everywhere: bool, query: Option<String>| {
        let limit = Some(if query.is_some() { SESSIONS_FOUND } else { SESSIONS_OFFERED });
        let cwd = if is_everywhere { None } else { Some(folder.into()) };
        let request =
            ListSessions { cwd, worktrees: Some(true), query, limit, ..Default::default() };
        let mut sessions = client.call_with_retry(request).await?.sessions;
        sessions.retain(|session| Some(session.id.as_str()) != current);
        anyhow::Ok(sessions)
    };
    let mut picker = Picker { sessions: list(false, None).await?, ..Picker::default() };
    if picker.sessions.is_empty() {
        picker = Picker { sessions: list(true, None).await?, is_everywhere: true, ..picker };
    }
    loop {
        tty.draw(&[], &picker.rows(tty.size()))?;
        let (is_everywhere, query) = (picker.is_everywhere, picker.filter.text());
        let search = async {
            tokio::time::sleep(SEARCH_DELAY).await;
            list(is_everywhere, Some(query)).await
        };
        let inputs = tokio::select! {
            inputs = tty.inputs() => inputs?,
            found = search, if picker.is_searching() => {
                picker.found = Some(found.map(with_snippets));
                continue;
            }
        };
        for input in inputs {
            match input {
                Input::Key(key) if is_escape(&key) || control(&key) == Some('d') => {
                    return Ok(None);
                }
                Input::Key(key) if key.code == KeyCode::Enter => {
                    if let Some(chosen) = picker.matches().get(picker.menu.selected) {
                        return Ok(Some(chosen.id.clone()));
                    }
                }
                Input::Key(key) if key.code == KeyCode::Tab => {
                    picker.is_everywhere = !picker.is_everywhere;
                    picker.sessions = list(picker.is_everywhere, None).await?;
                    picker.start_over();
                }
                Input::Key(key) => picker.key(key),
                Input::Paste(text) => {
                    picker.filter.paste(text.trim());
                    picker.start_over();
                }
                Input::Redraw => {}
            }
        }
    }
}

/// A row then shows why the session was found.
fn with_snippets(mut sessions: Vec<Session>) -> Vec<Session> {
    for session in &mut sessions {
        if let Some(matched) = session.matched.take() {
            session.title = format!("“{}”", matched.snippet);
        }
    }
    sessions
}

#[derive(Default)]
struct Picker {
    sessions: Vec<Session>,
    /// The sessions whose conversation has the filter's words, once the daemon has answered.
    found: Option<Result<Vec<Session>>>,
    is_everywhere: bool,
    filter: Editor,
    menu: Menu,
}

impl Picker {
    fn key(&mut self, key: KeyEvent) {
        let length = self.matches().len();
        if !self.menu.navigate(&key, length) {
            self.filter.key(key);
            self.start_over();
        }
    }

    fn start_over(&mut self) {
        self.menu = Menu::default();
        self.found = None;
    }

    fn is_searching(&self) -> bool {
        self.found.is_none() && !self.filter.shown().trim().is_empty()
    }

    /// What the search finds comes last, so that its answer doesn't move the selection.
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
        let mut matches: Vec<_> = self.sessions.iter().filter(is_match).collect();
        if let Some(Ok(found)) = &self.found {
            for session in found {
                if matches.iter().all(|listed| listed.id != session.id) {
                    matches.push(session);
                }
            }
        }
        matches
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
        rows.extend(self.filter.rows("Type to search names and conversations", true, width, 1));
        rows.push(Line::default());

        let columns: &[_] = if self.is_everywhere {
            &[Name, Status, Active, Folder, Title]
        } else {
            &[Name, Status, Active, Title]
        };
        let listing = Listing::new(columns, &matches, width.saturating_sub(2), Timestamp::now());
        let height = SESSIONS_SHOWN.min(size.height.saturating_sub(8)).max(1);
        rows.extend(self.menu.rows(matches.len(), height, |index| listing.row(matches[index])));
        if let Some(Err(error)) = &self.found {
            let text = format!("The conversations can't be searched: {error}");
            rows.push(indented(Line::new(theme().warning, text)));
        } else if matches.is_empty() {
            let text = if self.is_searching() { "Searching…" } else { "No session is found." };
            rows.push(indented(muted(text)));
        }
        rows.extend([
            Line::default(),
            hints(&[("Enter", "resumes"), ("Tab", other), ("Esc", "leaves")], width),
        ]);
        rows
    }
}
