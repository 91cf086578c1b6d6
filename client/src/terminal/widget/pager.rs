//! The whole conversation with nothing cut, read from its end backwards.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use crossterm::event::{KeyCode, KeyEvent};

use super::search::Search;
use crate::output::{Line, PLAIN};
use crate::terminal::screen::Size;
use crate::terminal::theme::theme;
use crate::terminal::tty::{character, control, is_escape};
use crate::terminal::view::{hints, muted, rule};

const KEYS: [(&str, &str); 5] = [
    ("q", "closes"),
    ("/", "searches"),
    ("↑↓", "scroll"),
    ("PgUp PgDn", "page"),
    ("Home End", "jump"),
];
const SEARCH_KEYS: [(&str, &str); 4] =
    [("n", "older"), ("N", "newer"), ("/", "searches anew"), ("q", "closes")];

pub struct Pager {
    /// The width that the rows are for.
    pub width: usize,
    rows: VecDeque<Line>,
    /// How many rows are below the screen.
    below: usize,
    /// The `seq` before which there are events that were not read yet.
    unread_before: Option<u64>,
    is_loading: bool,
    search: Search,
}

impl Pager {
    pub fn new(width: usize) -> Self {
        let unread_before = Some(u64::MAX);
        let search = Search::default();
        Self { width, rows: VecDeque::new(), below: 0, unread_before, is_loading: false, search }
    }

    /// The `seq` to read back from, once the screen or a search nears the oldest row. It is given
    /// only once.
    pub fn wanted(&mut self, height: usize) -> Option<u64> {
        let is_near = self.below + 2 * height > self.rows.len() || self.search.resumes_at.is_some();
        if !is_near || self.is_loading {
            return None;
        }
        let before = self.unread_before?;
        self.is_loading = true;
        Some(before)
    }

    /// Takes the rows of the events before `before`, unless an earlier pager wanted those.
    pub fn prepend(
        &mut self,
        before: u64,
        rows: Vec<Line>,
        unread_before: Option<u64>,
        height: usize,
    ) {
        if self.unread_before == Some(before) {
            for row in rows.into_iter().rev() {
                self.rows.push_front(row);
            }
            self.unread_before = unread_before;
            self.is_loading = false;
            if let Some(start) = self.search.resumes_at {
                self.find_older(start, height);
            }
        }
    }

    /// Breaks if the key closes the pager.
    pub fn key(&mut self, key: &KeyEvent, height: usize) -> ControlFlow<()> {
        match (character(key), self.search.found) {
            _ if control(key) == Some('o') => return ControlFlow::Break(()),
            _ if self.search.is_typing => self.edit_query(key, height),
            _ if is_escape(key) && !self.search.query.is_empty() => self.search = Search::default(),
            _ if is_escape(key) => return ControlFlow::Break(()),
            (Some('q'), _) => return ControlFlow::Break(()),
            (Some('/'), _) => self.search = Search { is_typing: true, ..Search::default() },
            (Some('n'), Some(found)) => self.find_older(found + 1, height),
            (Some('N'), Some(found)) => {
                let newer = (0..found).rev().find(|row| !self.matches(*row).is_empty());
                self.show(newer, height);
            }
            _ => self.scroll(key, height),
        }
        ControlFlow::Continue(())
    }

    pub fn paste(&mut self, text: &str, height: usize) {
        if self.search.is_typing {
            self.search.query += text.lines().next().unwrap_or_default();
            self.search_anew(height);
        }
    }

    pub fn rows(&self, is_asked: bool, size: Size) -> Vec<Line> {
        let page = size.height.saturating_sub(2);
        let top = self.rows.len().min(self.below + page);
        let mut rows: Vec<_> = (self.below..top).rev().map(|row| self.marked(row)).collect();
        rows.resize(page, Line::default());
        let search = &self.search;
        let title = match self.unread_before {
            _ if is_asked => Line::new(theme().warning, "The agent waits for your answer"),
            _ if search.resumes_at.is_some() => muted("Searching further back"),
            _ if search.has_failed && search.found.is_some() => {
                Line::new(theme().warning, "No more matches")
            }
            _ if search.has_failed => Line::new(theme().warning, "No match"),
            None if top == self.rows.len() => muted("Transcript, from its start"),
            _ => muted("Transcript"),
        };
        rows.extend([rule(theme().border, title, size.width), self.footer(size.width)]);
        rows
    }

    fn footer(&self, width: usize) -> Line {
        let Search { query, is_typing, .. } = &self.search;
        if query.is_empty() && !is_typing {
            return hints(&KEYS, width);
        }
        let mut line = Line::new(theme().accent, "/ ").then(PLAIN, query);
        let mut keys: &[_] = &SEARCH_KEYS;
        if *is_typing {
            line = line.then_caret().then(PLAIN, " ");
            keys = &[("Enter", "keeps it"), ("Esc", "drops it")];
        }
        let room = width.saturating_sub(line.width());
        line.join(hints(keys, room))
    }

    fn edit_query(&mut self, key: &KeyEvent, height: usize) {
        match (key.code, character(key)) {
            _ if is_escape(key) => self.search = Search::default(),
            (KeyCode::Enter, _) => self.search.is_typing = false,
            (KeyCode::Backspace, _) => {
                self.search.query.pop();
                self.search_anew(height);
            }
            (_, Some(typed)) => {
                self.search.query.push(typed);
                self.search_anew(height);
            }
            _ => {}
        }
    }

    fn scroll(&mut self, key: &KeyEvent, height: usize) {
        let page = page(height);
        let below = match key.code {
            KeyCode::Up | KeyCode::Char('k') => self.below + 1,
            KeyCode::Down | KeyCode::Char('j') => self.below.saturating_sub(1),
            KeyCode::PageUp | KeyCode::Char('b' | 'u') => self.below + page,
            KeyCode::PageDown | KeyCode::Char(' ' | 'f' | 'd') => self.below.saturating_sub(page),
            KeyCode::Home | KeyCode::Char('g') => usize::MAX,
            KeyCode::End | KeyCode::Char('G') => 0,
            _ => self.below,
        };
        self.below = below.min(self.rows.len().saturating_sub(page));
    }

    /// A search starts at the newest row.
    fn search_anew(&mut self, height: usize) {
        let query = std::mem::take(&mut self.search.query);
        self.search = Search { query, is_typing: true, ..Search::default() };
        if !self.search.query.is_empty() {
            self.find_older(0, height);
        }
    }

    fn find_older(&mut self, start: usize, height: usize) {
        let older = (start..self.rows.len()).find(|row| !self.matches(*row).is_empty());
        if older.is_none() && self.unread_before.is_some() {
            self.search.resumes_at = Some(self.rows.len());
        } else {
            self.show(older, height);
        }
    }

    /// Scrolls a match to the middle of the screen, unless it is on the screen already.
    fn show(&mut self, found: Option<usize>, height: usize) {
        self.search.resumes_at = None;
        self.search.has_failed = found.is_none();
        let Some(row) = found else { return };
        self.search.found = found;
        let page = page(height);
        if !(self.below..self.below + page).contains(&row) {
            self.below = row.saturating_sub(page / 2).min(self.rows.len().saturating_sub(page));
        }
    }

    /// Rows are counted from the last, so that their numbers stay when older ones are read.
    fn row(&self, row: usize) -> &Line {
        &self.rows[self.rows.len() - 1 - row]
    }

    fn matches(&self, row: usize) -> Vec<Range<usize>> {
        self.search.matches(self.row(row), row.checked_sub(1).map(|next| self.row(next)))
    }

    fn marked(&self, row: usize) -> Line {
        let is_present = self.search.found == Some(row);
        let style = if is_present { theme().accent.invert() } else { theme().muted.invert() };
        self.row(row).mark(&self.matches(row), style)
    }
}

/// The rows of text on a screen of this height.
fn page(height: usize) -> usize {
    height.saturating_sub(2).max(1)
}
