//! Listings: aligned under a heading for a terminal, and tab-separated rows for a pipe.

use anyhow::Result;

use super::{BOLD, Line, PLAIN};

/// The number of spaces between two columns.
pub const COLUMN_GAP: usize = 2;

pub struct Table<const COLUMNS: usize> {
    pub heading: [&'static str; COLUMNS],
    pub rows: Vec<[Line; COLUMNS]>,
    /// What a person is told when there are no rows.
    pub when_empty: &'static str,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn print(self) -> Result<()> {
        if !super::is_terminal() {
            return super::print(self.rows.iter().map(|row| tab_separated(row)));
        }
        if self.rows.is_empty() {
            super::note(self.when_empty);
            return Ok(());
        }
        super::print(self.aligned())
    }

    /// Columns that are empty in every row are left out.
    fn aligned(&self) -> Vec<Line> {
        let mut widths = Vec::new();
        for (column, title) in self.heading.iter().enumerate() {
            let widest = self.rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
            if widest > 0 {
                widths.push((column, widest.max(title.len())));
            }
        }
        let align = |row: &[Line; COLUMNS]| {
            table_row(widths.iter().map(|&(column, width)| (row[column].clone(), width)))
        };
        let heading = self.heading.map(|title| Line::new(BOLD, title));
        std::iter::once(&heading).chain(&self.rows).map(align).collect()
    }
}

/// Lays out one row of any table from its cells, each with the width of its column.
pub fn table_row(cells: impl IntoIterator<Item = (Line, usize)>) -> Line {
    let mut row = Line::default();
    let mut padding = 0;
    for (cell, width) in cells {
        row = row.then(PLAIN, " ".repeat(padding));
        padding = width.saturating_sub(cell.width()) + COLUMN_GAP;
        row = row.join(cell);
    }
    row
}

fn tab_separated(row: &[Line]) -> Line {
    let cells: Vec<_> = row.iter().map(|cell| cell.paint(false).replace('\t', " ")).collect();
    cells.join("\t").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_their_width_on_screen() {
        let rows = [["日本語", "", "one"], ["a", "", "two\tthree"]].map(|row| row.map(Line::from));
        assert_eq!(tab_separated(&rows[1]).paint(false), "a\t\ttwo three");
        let table = Table { heading: ["ID", "NAME", "TITLE"], rows: rows.into(), when_empty: "" };
        let lines: Vec<_> = table.aligned().iter().map(|line| line.paint(false)).collect();
        assert_eq!(lines, ["ID      TITLE", "日本語  one", "a       two\tthree"]);
    }
}
