//! A field for text of several lines.

use crossterm::event::{KeyCode, KeyEvent};
use cxagent_protocol::Attachment;
use ratatui::buffer::{Buffer, Cell, CellWidth};
use ratatui::layout::Rect;
use ratatui::style::Modifier;
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};
use unicode_width::UnicodeWidthStr;

use super::labels::{Image, Labels};
use crate::output::{Line, PLAIN, is_unsafe};
use crate::terminal::theme::theme;
use crate::terminal::tty::control;
use crate::terminal::view::{INDENT, muted};

/// A longer paste is shown as a label, which keeps the field small and quick.
const PASTE_LINES: usize = 12;
const PASTE_BYTES: usize = 1000;
/// Any inserted text becomes a label if the field would otherwise show more than this.
const SHOWN_BYTES: usize = 4096;
/// Of a longer text of the user's own, at most this much of the first and the last line is shown.
const EDGE_BYTES: usize = 300;

pub struct Editor {
    area: TextArea<'static>,
    labels: Labels,
}

impl Default for Editor {
    fn default() -> Self {
        Self { area: empty_area(), labels: Labels::default() }
    }
}

impl Editor {
    pub fn with_text(text: &str) -> Self {
        let mut editor = Self::default();
        editor.set_text(text);
        editor
    }

    /// Replaces the text. The images and pastes that it had are known again in the new one.
    pub fn set_text(&mut self, text: &str) {
        self.area = empty_area();
        let text = self.labels.without_pastes(text);
        if text.len() <= SHOWN_BYTES && !has_controls(&text) {
            self.area.insert_str(text);
            return;
        }
        // A question stands before or after what it is about, so both ends stay in sight.
        let is_break = |character: char| character == '\n' || is_unsafe(character);
        let head = &text[..text.floor_char_boundary(EDGE_BYTES)];
        let head = head.split(is_break).next().unwrap_or_default();
        let rest = &text[head.len()..];
        let tail = &rest[rest.ceil_char_boundary(rest.len().saturating_sub(EDGE_BYTES))..];
        let tail = tail.rsplit(is_break).next().unwrap_or_default();
        let label = self.labels.add_middle(&rest[..rest.len() - tail.len()]);
        self.area.insert_str(format!("{head}{label}{tail}"));
    }

    pub fn clear(&mut self) {
        self.area = empty_area();
        self.labels.forget_old();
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
            (KeyCode::Backspace, _)
                if let Some(length) = self.labels.length_at_end_of(self.before_cursor()) =>
            {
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
        let is_long = text.len() > PASTE_BYTES || text.lines().count() > PASTE_LINES;
        // A text that the field can't show as it is becomes a label too, and is sent unchanged.
        if is_long || has_controls(&text) || self.shown().len() + text.len() > SHOWN_BYTES {
            self.area.insert_str(self.labels.add_paste(&text));
        } else {
            self.area.insert_str(text);
        }
    }

    pub fn attach(&mut self, image: Image) {
        self.area.insert_str(self.labels.add_image(image));
    }

    /// The images whose labels are still there.
    pub fn images(&self) -> Vec<Attachment> {
        self.labels.images_in(&self.written())
    }

    /// What the field shows.
    pub fn shown(&self) -> String {
        self.area.lines().join("\n")
    }

    /// All that the user wrote, with only the labels of long pastes.
    pub fn written(&self) -> String {
        self.labels.with_middles(self.shown())
    }

    /// Returns the field's text, with each paste in place of its label.
    pub fn text(&self) -> String {
        self.labels.with_pastes(self.written())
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

    /// How many of the shown characters lie before the cursor.
    pub fn cursor(&self) -> usize {
        let DataCursor(row, column) = self.area.cursor();
        let above = self.area.lines()[..row].iter().map(|line| line.chars().count() + 1);
        above.sum::<usize>() + column
    }

    /// Replaces what the field shows. `cursor` counts characters.
    pub fn set_shown(&mut self, shown: &str, cursor: usize) {
        if shown != self.shown() {
            self.area = empty_area();
            self.area.insert_str(shown);
        }
        let before: String = shown.chars().take(cursor).collect();
        let row = before.matches('\n').count();
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count();
        self.area.move_cursor(CursorMove::Jump(clamp(row), clamp(column)));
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

    /// At most `height` rows around the cursor, whose place is marked if the field has the focus.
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
        let with_caret = |line: Line| if has_focus { line.then_caret() } else { line };
        if self.is_empty() {
            return vec![with_caret(Line::default()).join(muted(placeholder))];
        }
        // One column is kept for the cursor after a full row.
        let buffer = self.render(width.saturating_sub(1).max(2));
        let cursor_row = self.area.screen_cursor().row;
        let mut rows: Vec<_> = buffer.content.chunks(buffer.area.width.into()).collect();
        let last_used_row = rows.iter().rposition(|row| row.iter().any(is_used)).unwrap_or(0);
        let last_row = last_used_row.max(cursor_row);
        rows.truncate(usize::max(last_row + 1, self.area.lines().len()));

        let row = |(index, cells): (usize, &[Cell])| {
            let lacks_cursor = index == cursor_row && !cells.iter().any(is_cursor);
            let line = line(cells, has_focus);
            if lacks_cursor { with_caret(line) } else { line }
        };
        let start = (cursor_row + 1).saturating_sub(height);
        rows.into_iter().enumerate().skip(start).take(height).map(row).collect()
    }

    /// The text area doesn't tell how many rows it needs, so it gets more than it can need.
    fn render(&self, width: usize) -> Buffer {
        let columns = |line: &String| line.width() + 4 * line.matches('\t').count();
        let height = self.area.lines().iter().map(|line| 2 * columns(line) / width + 2).sum();
        let mut buffer = Buffer::empty(Rect::new(0, 0, clamp(width), clamp(height)));
        self.area.render(buffer.area, &mut buffer);
        buffer
    }
}

/// The cursor and the selection get styles by which their cells are found after rendering.
fn empty_area() -> TextArea<'static> {
    let mut area = TextArea::default();
    area.set_wrap_mode(WrapMode::WordOrGlyph);
    area.set_cursor_style(Modifier::HIDDEN.into());
    area.set_selection_style(Modifier::REVERSED.into());
    area
}

fn has_controls(text: &str) -> bool {
    text.contains(|character| character != '\n' && is_unsafe(character))
}

fn clamp(length: usize) -> u16 {
    u16::try_from(length).unwrap_or(u16::MAX)
}

fn line(cells: &[Cell], has_focus: bool) -> Line {
    let used_length = cells.iter().rposition(is_used).map_or(0, |last| last + 1);
    let cells = &cells[..used_length];
    let mut line = Line::default();
    let mut column = 0;
    while let Some(cell) = cells.get(column) {
        if has_focus && is_cursor(cell) {
            line = line.then_caret();
        }
        let style = if has_focus && is_selected(cell) { PLAIN.invert() } else { PLAIN };
        line = line.then(style, cell.symbol());
        column += usize::from(cell.cell_width()).max(1);
    }
    line
}

fn is_cursor(cell: &Cell) -> bool {
    cell.modifier.contains(Modifier::HIDDEN)
}

fn is_selected(cell: &Cell) -> bool {
    cell.modifier.contains(Modifier::REVERSED)
}

fn is_used(cell: &Cell) -> bool {
    cell.symbol() != " " || is_cursor(cell) || is_selected(cell)
}
