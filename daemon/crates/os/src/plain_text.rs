//! Takes colour codes and progress frames out of a program's output.

use std::mem;

use serde::{Deserialize, Serialize};

/// Output without these needs no cleaning: escape, carriage return and backspace.
const CONTROLS: [char; 3] = ['\x1b', '\r', '\x08'];
/// No more than this is held back of a line that has not ended.
const MAX_LINE_BYTES: usize = 8 * 1024;

/// Cleans a stream. It holds back the last line, which the program may still draw again.
#[derive(Default, Serialize, Deserialize)]
pub struct PlainText {
    line: String,
}

impl PlainText {
    /// Takes more output, and gives the text that is now final.
    pub fn push(&mut self, text: &str) -> String {
        let mut finished = String::new();
        let (lines, rest) = text.split_at(text.rfind('\n').map_or(0, |index| index + 1));
        if !lines.is_empty() {
            finished = clean(mem::take(&mut self.line) + lines);
        }
        self.line += rest;
        if self.line.len() > MAX_LINE_BYTES
            && let Some(last_frame) = self.line.rfind('\r')
        {
            self.line = render(&self.line[..last_frame]) + &self.line[last_frame..];
        }
        if self.line.len() > MAX_LINE_BYTES {
            finished += &self.flush();
        }
        finished
    }

    /// The line that is held back, as it looks now.
    pub fn unfinished(&self) -> String {
        clean(self.line.clone())
    }

    pub fn flush(&mut self) -> String {
        clean(mem::take(&mut self.line))
    }
}

/// Cleans each line by itself, so that a broken escape sequence swallows no more than its line.
pub fn clean(text: String) -> String {
    if !has_controls(&text) {
        return text;
    }
    let mut cleaned = String::new();
    for line in text.split_inclusive('\n') {
        let body = line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(line);
        if has_controls(body) {
            cleaned += &render(body);
            cleaned += &line[body.len()..];
        } else {
            cleaned += line;
        }
    }
    cleaned
}

fn has_controls(text: &str) -> bool {
    CONTROLS.iter().any(|control| text.contains(*control))
}

/// Gives the last frame of one line.
fn render(line: &str) -> String {
    let mut frame = Frame::default();
    vte::Parser::new().advance(&mut frame, line.as_bytes());
    frame.text
}

#[derive(Default)]
struct Frame {
    text: String,
    /// The cursor is back at the start of the line, so the next letter begins a new frame.
    has_returned: bool,
}

impl vte::Perform for Frame {
    fn print(&mut self, letter: char) {
        if mem::take(&mut self.has_returned) {
            self.text.clear();
        }
        self.text.push(letter);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.has_returned = true,
            b'\x08' => _ = self.text.pop(),
            b'\t' | b'\0' => self.print(byte.into()),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &vte::Params, _: &[u8], _: bool, action: char) {
        let number = params.iter().flatten().next().copied().unwrap_or(0);
        match action {
            // `G` moves to a column, and `K` erases the line or the rest of it.
            'G' if number <= 1 => self.has_returned = true,
            'K' if number == 2 || self.has_returned => self.text.clear(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_frame_stays_wherever_the_reads_end() {
        let frames = "\r50%".repeat(MAX_LINE_BYTES) + "\rdone\n";
        for (output, expected) in [
            ("a\tb\0c\r\nd", "a\tb\0c\r\nd"),
            ("\x1b[1;31m€\x1b[0m\tb\n", "€\tb\n"),
            ("10%\r100%\r", "100%"),
            ("wait |\x08/\x08done\n", "wait done\n"),
            ("one\x1b[2K\x1b[1Gtwo\n", "two\n"),
            ("gone\r\x1b[K\nkept\x1b[K", "\nkept"),
            ("\x1b]0;no end\nnext\n", "\nnext\n"),
            (frames.as_str(), "done\n"),
        ] {
            assert_eq!(clean(output.into()), expected);
            let mut plain = PlainText::default();
            let pieces = output.split_inclusive(|_: char| true).map(|letter| plain.push(letter));
            let streamed: String = pieces.collect();
            assert_eq!(streamed + plain.flush().as_str(), expected);
        }
    }
}
