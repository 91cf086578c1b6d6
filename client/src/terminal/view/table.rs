//! A Markdown table, fitted to the screen.

use pulldown_cmark::Alignment;

use super::rows::muted;
use crate::output::{COLUMN_GAP, Line, table_row};
use crate::terminal::theme::theme;

/// Narrower columns are hard to read, so each row becomes a list then.
const NARROWEST_COLUMN: usize = 8;

pub struct Table {
    alignments: Vec<Alignment>,
    /// The cells are stored row by row, from the heading on.
    cells: Vec<Line>,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub fn add_cell(&mut self, cell: Line) {
        self.cells.push(cell);
    }

    pub fn rows(&self, width: usize) -> Vec<Line> {
        let mut records = self.cells.chunks(self.alignments.len().max(1));
        let Some(heading) = records.next() else { return Vec::new() };
        let Some(widths) = self.widths(width) else {
            return records.flat_map(|record| list(heading, record)).skip(1).collect();
        };
        let rules: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
        let mut rows = self.record(heading, &widths);
        rows.push(Line::new(theme().border, rules.join(&" ".repeat(COLUMN_GAP))));
        rows.extend(records.flat_map(|record| self.record(record, &widths)));
        rows
    }

    /// The widest columns give way first.
    fn widths(&self, width: usize) -> Option<Vec<usize>> {
        let columns = self.alignments.len();
        let widest =
            |column| self.cells.iter().skip(column).step_by(columns).map(Line::width).max();
        let wanted: Vec<_> = (0..columns).map(|column| widest(column).unwrap_or(0)).collect();
        let room = (width + COLUMN_GAP).checked_sub(columns * COLUMN_GAP)?;
        let capped = |cap: usize| wanted.iter().map(move |wanted| cap.min(*wanted));
        let cap = (NARROWEST_COLUMN..=room).rfind(|cap| capped(*cap).sum::<usize>() <= room)?;
        Some(capped(cap).collect())
    }

    fn record(&self, cells: &[Line], widths: &[usize]) -> Vec<Line> {
        let cells: Vec<_> =
            cells.iter().zip(widths).map(|(cell, width)| cell.wrap(*width)).collect();
        let height = cells.iter().map(Vec::len).max().unwrap_or(0);
        let mut rows = Vec::new();
        for index in 0..height {
            let mut parts = Vec::new();
            for (column, cell) in cells.iter().enumerate() {
                let part = cell.get(index).cloned().unwrap_or_default();
                let spare = widths[column].saturating_sub(part.width());
                let indent = match self.alignments[column] {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                parts.push((Line::from(" ".repeat(indent)).join(part), widths[column]));
            }
            rows.push(table_row(parts));
        }
        rows
    }
}

/// A blank row, and one for each cell.
fn list(heading: &[Line], record: &[Line]) -> Vec<Line> {
    let fields = heading.iter().zip(record);
    let fields = fields.map(|(name, cell)| name.clone().join(muted(": ")).join(cell.clone()));
    std::iter::once(Line::default()).chain(fields).collect()
}
