//! All sessions: which of them are shown, in which order, and which is selected.

use std::cmp::Reverse;
use std::collections::HashMap;

use crossterm::event::{KeyCode, KeyEvent};
use cxagent_protocol::{Match, Session, SessionKind};
use jiff::{SignedDuration, Timestamp};

use crate::render::home_as_tilde;
use crate::terminal::view::{Group, Standing};
use crate::terminal::widget::Menu;

/// What has waited for a person this much longer than the newest work no longer comes first.
const STALE_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);
const PAGE_ROWS: usize = 10;

#[derive(Default)]
pub struct Roster {
    sessions: HashMap<String, Session>,
    /// The selection follows a session as the order changes.
    selected: Option<String>,
    pub filter: String,
    pub search: Option<Search>,
    pub is_unfolded: bool,
}

pub struct Search {
    pub words: String,
    matches: HashMap<String, Option<Match>>,
}

impl Roster {
    pub fn get(&self, id: &str) -> Option<&Session> {
        self.sessions.get(id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Session> {
        self.sessions.values()
    }

    pub fn replace_all(&mut self, sessions: Vec<Session>) {
        self.sessions.clear();
        for session in sessions {
            self.insert(session);
        }
    }

    /// A reply can be older than a change that has arrived already, and is then left out.
    pub fn insert_if_new(&mut self, session: Session) {
        self.sessions.entry(session.id.clone()).or_insert(session);
    }

    pub fn insert(&mut self, mut session: Session) {
        let found = self.search.as_ref().and_then(|search| search.matches.get(&session.id));
        session.matched = found.cloned().flatten();
        self.sessions.insert(session.id.clone(), session);
    }

    pub fn remove(&mut self, id: &str) {
        self.sessions.remove(id);
    }

    pub fn show_found(&mut self, words: String, found: Vec<Session>) {
        let mut matches = HashMap::new();
        for session in found {
            matches.insert(session.id.clone(), session.matched.clone());
            self.insert_if_new(session);
        }
        for session in self.sessions.values_mut() {
            session.matched = matches.get(&session.id).cloned().flatten();
        }
        self.search = Some(Search { words, matches });
    }

    pub fn is_narrowed(&self) -> bool {
        !self.filter.is_empty() || self.search.is_some()
    }

    /// Ends the filter and the search.
    pub fn widen(&mut self) {
        self.filter.clear();
        self.search = None;
        for session in self.sessions.values_mut() {
            session.matched = None;
        }
    }

    /// Those that need a person come first. Those at work keep their order, so that rows don't jump.
    pub fn shown(&self) -> Vec<&Session> {
        let filter = self.filter.to_lowercase();
        let is_shown = |session: &&Session| {
            let is_found =
                self.search.as_ref().is_none_or(|search| search.matches.contains_key(&session.id));
            is_found && !self.is_folded(session) && has_words(session, &filter)
        };
        let newest = self.all().map(|session| session.updated_at).max().unwrap_or(Timestamp::MIN);
        let mut sessions: Vec<_> = self.all().filter(is_shown).collect();
        sessions.sort_by_cached_key(|session| {
            let is_stale = newest.duration_since(session.updated_at) > STALE_AFTER;
            let (group, time) = match Standing::of(session).group {
                group @ (Group::Asking | Group::Working) => (group, session.created_at),
                Group::Trouble | Group::Ready if is_stale => (Group::Resting, session.updated_at),
                group => (group, session.updated_at),
            };
            (group, Reverse(time), session.id.as_str())
        });
        sessions
    }

    pub fn folded(&self) -> usize {
        self.all().filter(|session| self.is_folded(session)).count()
    }

    /// A script has had the result of a one-shot run. Work in a worktree still waits for a person.
    fn is_folded(&self, session: &Session) -> bool {
        if self.is_unfolded || self.is_narrowed() || session.kind != Some(SessionKind::OneShot) {
            return false;
        }
        match Standing::of(session).group {
            Group::Asking | Group::Working | Group::Ready => false,
            Group::Trouble => session.worktree.is_none(),
            Group::Resting | Group::Closed => true,
        }
    }

    /// If the selected session is not shown, the first one is selected.
    pub fn menu(&self, shown: &[&Session]) -> Menu {
        let selected = shown.iter().position(|session| Some(&session.id) == self.selected.as_ref());
        Menu { selected: selected.unwrap_or(0) }
    }

    pub fn selected(&self) -> Option<&Session> {
        let shown = self.shown();
        shown.get(self.menu(&shown).selected).copied()
    }

    pub fn select(&mut self, id: Option<String>) {
        self.selected = id;
    }

    pub fn navigate(&mut self, key: &KeyEvent) {
        let shown = self.shown();
        let mut menu = self.menu(&shown);
        let last = shown.len().saturating_sub(1);
        match key.code {
            KeyCode::Home => menu.selected = 0,
            KeyCode::End => menu.selected = last,
            KeyCode::PageUp => menu.selected = menu.selected.saturating_sub(PAGE_ROWS),
            KeyCode::PageDown => menu.selected = last.min(menu.selected + PAGE_ROWS),
            _ => _ = menu.navigate(key, shown.len()),
        }
        self.selected = shown.get(menu.selected).map(|session| session.id.clone());
    }
}

/// Whether the session's description has each word of the filter, which is in lower case.
fn has_words(session: &Session, filter: &str) -> bool {
    if filter.is_empty() {
        return true;
    }
    let name = session.name.as_deref().unwrap_or_default();
    let branch = session.worktree.as_ref().map_or("", |worktree| &worktree.branch);
    let state = Standing::of(session).word;
    let mut text = format!("{name} {} {branch} {state} ", session.title);
    text += &home_as_tilde(&session.cwd);
    for (name, value) in &session.labels {
        text += &format!(" {name}={value}");
    }
    let text = text.to_lowercase();
    filter.split_whitespace().all(|word| text.contains(word) || session.id.starts_with(word))
}
