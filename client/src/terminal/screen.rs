//! Turns frames into the bytes that draw them inline.
//!
//! Settled rows are printed once and belong to the terminal's scrollback. Below them are the live
//! rows, which each frame redraws. Between frames the cursor rests at the caret, where an input
//! method shows its text, or else hidden on the first live row. A terminal keeps the cursor with
//! its text through a resize, so the live rows can be found again without asking where they are.

use std::sync::LazyLock;

use crate::output::Line;

/// The step to the right keeps tmux from taking it for a cleared screen, which it would save.
pub const ERASE_BELOW: &str = "\r\x1b[K\x1b[C\x1b[J\r";
const ERASE_ROW: &str = "\x1b[K";
const BEGIN_FRAME: &str = "\x1b[?2026h";
const END_FRAME: &str = "\x1b[?2026l";
const WRAPPING_OFF: &str = "\x1b[?7l";
const WRAPPING_ON: &str = "\x1b[?7h";
const HIDE_CURSOR: &str = "\x1b[?25l";
const SHOW_CURSOR: &str = "\x1b[?25h";

/// Most terminals wrap their rows anew when they get narrower. xterm, st and Linux's console cut them.
static REWRAPS: LazyLock<bool> = LazyLock::new(|| {
    let term = std::env::var("TERM").unwrap_or_default();
    let is_xterm = term.starts_with("xterm") && std::env::var_os("XTERM_VERSION").is_some();
    !is_xterm && term != "linux" && !term.starts_with("st-")
});

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

#[derive(Default)]
pub struct Screen {
    size: Size,
    /// The live rows, as they were painted.
    shown: Vec<String>,
    caret: Option<Caret>,
}

struct Caret {
    /// The width of each live row above it.
    above: Vec<usize>,
    column: usize,
}

impl Screen {
    pub fn draw(&mut self, settled: &[Line], live: &[Line], size: Size) -> String {
        let live = &live[live.len().saturating_sub(size.height)..];
        let caret = Caret::find(live, size.width);
        let live: Vec<_> = live.iter().map(|row| row.fit(size.width).paint(true)).collect();
        if settled.is_empty() && size == self.size && live == self.shown {
            return String::new();
        }
        let mut bytes = format!("{BEGIN_FRAME}{}", self.leave_caret(size.width));
        if !settled.is_empty() || size != self.size || live.len() < self.shown.len() {
            bytes += ERASE_BELOW;
            self.shown.clear();
        }
        for row in settled {
            bytes += &row.paint(true);
            bytes += "\r\n";
        }
        // A row that the terminal finds wider than we do must not push the others down.
        bytes += WRAPPING_OFF;
        for (index, row) in live.iter().enumerate() {
            if index > 0 {
                bytes += "\r\n";
            }
            if self.shown.get(index) != Some(row) {
                bytes += ERASE_ROW;
                bytes += row;
            }
        }
        let resting_row = caret.as_ref().map_or(0, |caret| caret.above.len());
        bytes += &up(live.len().saturating_sub(1 + resting_row));
        bytes += "\r";
        if let Some(caret) = &caret {
            bytes += &format!("\x1b[{}G{SHOW_CURSOR}", caret.column + 1);
        }
        self.size = size;
        self.shown = live;
        self.caret = caret;
        bytes + WRAPPING_ON + END_FRAME
    }

    /// Makes the next frame draw every live row.
    pub fn invalidate(&mut self) {
        self.size = Size::default();
    }

    /// The bytes that hide the cursor and bring it to the first live row.
    pub fn leave_caret(&mut self, width: usize) -> String {
        let Some(caret) = self.caret.take() else { return String::new() };
        let rows = if *REWRAPS { caret.rows_above_at(width) } else { caret.above.len() };
        format!("{HIDE_CURSOR}\r{}", up(rows))
    }

    pub fn rows_above_cursor(&self) -> usize {
        self.caret.as_ref().map_or(0, |caret| caret.above.len())
    }
}

impl Caret {
    fn find(live: &[Line], width: usize) -> Option<Self> {
        let mut rows = live.iter().enumerate().rev();
        let (row, column) = rows.find_map(|(index, row)| Some((index, row.caret_column()?)))?;
        let above = live[..row].iter().map(|row| row.fit(width).width()).collect();
        Some(Self { above, column: column.min(width.saturating_sub(1)) })
    }

    /// How many rows lie above it once the terminal has wrapped them at this width.
    fn rows_above_at(&self, width: usize) -> usize {
        let width = width.max(1);
        let above: usize = self.above.iter().map(|columns| columns.div_ceil(width).max(1)).sum();
        above + self.column / width
    }
}

pub fn up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}
