//! Turns frames into the bytes that draw them inline.
//!
//! Settled rows are printed once and belong to the terminal's scrollback. Below them are the live
//! rows, which each frame redraws. Between frames the hidden cursor rests on the first live row.
//! A terminal keeps the cursor with its text through a resize, whether it rewraps lines or not, so
//! the live rows can always be erased without knowing where they are.

use crate::output::Line;

/// The step to the right keeps tmux from taking it for a cleared screen, which it would save.
pub const ERASE_BELOW: &str = "\r\x1b[K\x1b[C\x1b[J\r";
const ERASE_ROW: &str = "\x1b[K";
const BEGIN_FRAME: &str = "\x1b[?2026h";
const END_FRAME: &str = "\x1b[?2026l";
const WRAPPING_OFF: &str = "\x1b[?7l";
const WRAPPING_ON: &str = "\x1b[?7h";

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
}

impl Screen {
    pub fn draw(&mut self, settled: &[Line], live: &[Line], size: Size) -> String {
        let live = &live[live.len().saturating_sub(size.height)..];
        let live: Vec<_> = live.iter().map(|row| row.fit(size.width).paint(true)).collect();
        if settled.is_empty() && size == self.size && live == self.shown {
            return String::new();
        }
        let mut bytes = String::from(BEGIN_FRAME);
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
        if live.len() > 1 {
            bytes += &format!("\x1b[{}A", live.len() - 1);
        }
        self.size = size;
        self.shown = live;
        bytes + "\r" + WRAPPING_ON + END_FRAME
    }
}
