//! The whole conversation with nothing cut, read from its end backwards.

use std::collections::VecDeque;

use crossterm::event::{KeyCode, KeyEvent};

use crate::output::Line;
use crate::terminal::screen::Size;
use crate::terminal::theme::theme;
use crate::terminal::view::{hints, muted, rule};

const KEYS: [(&str, &str); 4] =
    [("q", "closes"), ("↑↓", "scroll"), ("PgUp PgDn", "page"), ("Home End", "jump")];

pub struct Pager {
    /// The width that the rows are for.
    pub width: usize,
    rows: VecDeque<Line>,
    /// How many rows are below the screen.
    below: usize,
    /// The `seq` before which there are events that were not read yet.
    unread_before: Option<u64>,
    is_loading: bool,
}

impl Pager {
    pub fn new(width: usize) -> Self {
        let unread_before = Some(u64::MAX);
        Self { width, rows: VecDeque::new(), below: 0, unread_before, is_loading: false }
    }

    /// The `seq` to read back from, once the screen nears the oldest row. It is given only once.
    pub fn wanted(&mut self, height: usize) -> Option<u64> {
        let is_near = self.below + 2 * height > self.rows.len();
        if !is_near || self.is_loading {
            return None;
        }
        let before = self.unread_before?;
        self.is_loading = true;
        Some(before)
    }

    /// Takes the rows of the events before `before`, unless an earlier pager wanted those.
    pub fn prepend(&mut self, before: u64, rows: Vec<Line>, unread_before: Option<u64>) {
        if self.unread_before == Some(before) {
            for row in rows.into_iter().rev() {
                self.rows.push_front(row);
            }
            self.unread_before = unread_before;
            self.is_loading = false;
        }
    }

    pub fn key(&mut self, key: &KeyEvent, height: usize) {
        let page = height.saturating_sub(2).max(1);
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

    pub fn rows(&self, is_asked: bool, size: Size) -> Vec<Line> {
        let page = size.height.saturating_sub(2);
        let end = self.rows.len() - self.below;
        let start = end.saturating_sub(page);
        let mut rows: Vec<_> = self.rows.range(start..end).cloned().collect();
        rows.resize(page, Line::default());
        let title = match (start, self.unread_before) {
            _ if is_asked => Line::new(theme().warning, "The agent waits for your answer"),
            (0, None) => muted("Transcript, from its start"),
            _ => muted("Transcript"),
        };
        rows.extend([rule(theme().border, title, size.width), hints(&KEYS, size.width)]);
        rows
    }
}
