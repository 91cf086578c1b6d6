//! A list with one selected entry.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent};

use crate::output::Line;
use crate::terminal::theme::theme;
use crate::terminal::tty::control;
use crate::terminal::view::indented;

#[derive(Default)]
pub struct Menu {
    pub selected: usize,
}

impl Menu {
    /// Returns whether the key was one that moves the selection.
    pub fn navigate(&mut self, key: &KeyEvent, length: usize) -> bool {
        let last = length.saturating_sub(1);
        self.selected = match (key.code, control(key)) {
            (KeyCode::Up, _) | (_, Some('p')) => self.selected.checked_sub(1).unwrap_or(last),
            (KeyCode::Down, _) | (_, Some('n')) => (self.selected + 1) % (last + 1),
            _ => return false,
        };
        true
    }

    /// The `height` entries around the selected one.
    pub fn window(&self, length: usize, height: usize) -> Range<usize> {
        let start = self.selected.saturating_sub(height / 2).min(length.saturating_sub(height));
        start..length.min(start.saturating_add(height))
    }

    /// One row for each entry of the window.
    pub fn rows(&self, length: usize, height: usize, entry: impl Fn(usize) -> Line) -> Vec<Line> {
        self.window(length, height).map(|index| self.row(index, "› ", entry(index))).collect()
    }

    /// All entries, numbered and wrapped.
    pub fn numbered_rows(&self, entries: Vec<Line>, width: usize) -> Vec<Line> {
        let rows = |(index, entry): (usize, Line)| {
            let number = Line::from(format!("{}. ", index + 1));
            let rows = entry.hang(&number, &"   ".into(), width.saturating_sub(2));
            let marks = std::iter::once("› ").chain(std::iter::repeat("  "));
            marks.zip(rows).map(move |(mark, row)| self.row(index, mark, row))
        };
        entries.into_iter().enumerate().flat_map(rows).collect()
    }

    fn row(&self, index: usize, mark: &str, row: Line) -> Line {
        if index == self.selected {
            Line::from(mark).join(row).plain_as(theme().accent.bold())
        } else {
            indented(row)
        }
    }
}

/// The entry that a digit names.
pub fn numbered(digit: char, length: usize) -> Option<usize> {
    (digit.to_digit(10)? as usize).checked_sub(1).filter(|index| *index < length)
}
