//! A field for text of several lines.

use anstyle::Style;
use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::{Buffer, Cell, CellWidth};
use ratatui::layout::Rect;
use ratatui::style::Modifier;
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};
use unicode_width::UnicodeWidthStr;

use crate::output::{Line, PLAIN, is_unsafe};
use crate::render::count;
use crate::terminal::theme::theme;
use crate::terminal::tty::control;
use crate::terminal::view::{INDENT, muted};

/// A longer paste is shown as a label, which keeps the field small and quick.
const PASTE_LINES: usize = 12;
const PASTE_BYTES: usize = 1000;
/// Any inserted text becomes a label if the field would otherwise show more than this.
const SHOWN_BYTES: usize = 4096;

pub struct Editor {
    area: TextArea<'static>,
    /// Each label, and the text that it stands for.
    pastes: Vec<(String, String)>,
}

impl Default for Editor {
    fn default() -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_selection_style(Modifier::REVERSED.into());
        Self { area, pastes: Vec::new() }
    }
}

impl Editor {
    pub fn with_text(text: &str) -> Self {
        let mut editor = Self::default();
        editor.insert(text, false);
        editor
    }

    /// Edits by the keys of readline.
    pub fn key(&mut self, key: KeyEvent) {
        match (key.code, control(&key)) {
            (_, Some('j')) => self.area.insert_newline(),
            (_, Some('u')) => {
                self.area.delete_line_by_head();
            }
            // Terminals send Ctrl+_ as Ctrl+7.
            (_, Some('7' | '_' | '/')) => {
                self.area.undo();
            }
            (KeyCode::Backspace, _) if let Some(length) = self.label_length_before_cursor() => {
                self.replace_before_cursor(length, "");
            }
            _ => {
                self.area.input(key);
            }
        }
    }

    pub fn paste(&mut self, text: &str) {
        // Terminals turn the line ends of a paste into carriage returns.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.insert(&text, text.len() > PASTE_BYTES || text.lines().count() > PASTE_LINES);
    }

    /// What the field shows.
    pub fn shown(&self) -> String {
        self.area.lines().join("\n")
    }

    /// Returns the field's text, with each paste in place of its label.
    pub fn text(&self) -> String {
        self.pastes.iter().fold(self.shown(), |text, (label, paste)| text.replace(label, paste))
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    /// The cursor's line up to the cursor.
    pub fn before_cursor(&self) -> &str {
        let DataCursor(row, column) = self.area.cursor();
        let line = &self.area.lines()[row];
        line.char_indices().nth(column).map_or(line, |(offset, _)| &line[..offset])
    }

    pub fn is_at_end(&self) -> bool {
        let DataCursor(row, _) = self.area.cursor();
        let lines = self.area.lines();
        row + 1 == lines.len() && self.before_cursor().len() == lines[row].len()
    }

    /// Returns whether there was a row to go to.
    pub fn move_vertically(&mut self, is_up: bool) -> bool {
        let row = self.area.screen_cursor().row;
        self.area.move_cursor(if is_up { CursorMove::Up } else { CursorMove::Down });
        self.area.screen_cursor().row != row
    }

    pub fn replace_before_cursor(&mut self, characters: usize, text: &str) {
        self.area.cancel_selection();
        for _ in 0..characters {
            self.area.move_cursor(CursorMove::Back);
        }
        self.area.delete_str(characters);
        self.area.insert_str(text);
    }

    /// At most `height` rows around the cursor, which is drawn if the field has the focus.
    pub fn rows(
        &self,
        placeholder: &str,
        has_focus: bool,
        width: usize,
        height: usize,
    ) -> Vec<Line> {
        let mark = Line::new(if has_focus { theme().accent.bold() } else { theme().muted }, "› ");
        let margins = std::iter::once(mark).chain(std::iter::repeat(INDENT.into()));
        let rows =
            self.text_rows(placeholder, has_focus, width.saturating_sub(INDENT.len()), height);
        margins.zip(rows).map(|(margin, row)| margin.join(row)).collect()
    }

    fn text_rows(
        &self,
        placeholder: &str,
        has_focus: bool,
        width: usize,
        height: usize,
    ) -> Vec<Line> {
        let cursor = if has_focus { PLAIN.invert() } else { PLAIN };
        if self.is_empty() {
            let (first, rest) = placeholder.split_at(placeholder.ceil_char_boundary(1));
            let first = if has_focus { Line::new(cursor, first) } else { muted(first) };
            return vec![first.join(muted(rest))];
        }
        // One column is kept for the cursor after a full row.
        let buffer = self.render(width.saturating_sub(1).max(2));
        let cursor_row = self.area.screen_cursor().row;
        let mut rows: Vec<_> = buffer.content.chunks(buffer.area.width.into()).collect();
        let last_used_row = rows.iter().rposition(|row| row.iter().any(is_used)).unwrap_or(0);
        let last_row = last_used_row.max(cursor_row);
        rows.truncate(usize::max(last_row + 1, self.area.lines().len()));

        let row = |(index, cells): (usize, &[Cell])| {
            let lacks_cursor = index == cursor_row && !cells.iter().any(is_marked);
            if lacks_cursor { line(cells, cursor).then(cursor, " ") } else { line(cells, cursor) }
        };
        let start = (cursor_row + 1).saturating_sub(height);
        rows.into_iter().enumerate().skip(start).take(height).map(row).collect()
    }

    /// The text area doesn't tell how many rows it needs, so it gets more than it can need.
    fn render(&self, width: usize) -> Buffer {
        let columns = |line: &String| line.width() + 4 * line.matches('\t').count();
        let height = self.area.lines().iter().map(|line| 2 * columns(line) / width + 2).sum();
        let clamp = |length: usize| u16::try_from(length).unwrap_or(u16::MAX);
        let mut buffer = Buffer::empty(Rect::new(0, 0, clamp(width), clamp(height)));
        self.area.render(buffer.area, &mut buffer);
        buffer
    }

    /// A text that the field can't show as it is becomes a label too, and is sent unchanged.
    fn insert(&mut self, text: &str, is_long: bool) {
        let has_controls = text.contains(|character| character != '\n' && is_unsafe(character));
        if !is_long && !has_controls && self.shown().len() + text.len() <= SHOWN_BYTES {
            self.area.insert_str(text);
            return;
        }
        let size = match text.lines().count() {
            ..2 => count(text.chars().count(), "character"),
            lines => count(lines, "line"),
        };
        let label = format!("[paste {}: {size}]", self.pastes.len() + 1);
        self.area.insert_str(&label);
        self.pastes.push((label, text.into()));
    }

    /// Returns the length of the paste label that ends at the cursor, if there is one.
    fn label_length_before_cursor(&self) -> Option<usize> {
        let mut labels = self.pastes.iter().map(|(label, _)| label);
        labels.find(|label| self.before_cursor().ends_with(*label)).map(String::len)
    }
}

/// `marked` is the style of the cursor and the selection.
fn line(cells: &[Cell], marked: Style) -> Line {
    let used_length = cells.iter().rposition(is_used).map_or(0, |last| last + 1);
    let cells = &cells[..used_length];
    let mut line = Line::default();
    let mut column = 0;
    while let Some(cell) = cells.get(column) {
        line = line.then(if is_marked(cell) { marked } else { PLAIN }, cell.symbol());
        column += usize::from(cell.cell_width()).max(1);
    }
    line
}

fn is_marked(cell: &Cell) -> bool {
    cell.modifier.contains(Modifier::REVERSED)
}

fn is_used(cell: &Cell) -> bool {
    cell.symbol() != " " || is_marked(cell)
}
