//! A terminal for a program: the device, and the screen that the program draws on it.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;

use nix::fcntl::OFlag;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const ROWS: u16 = 40;
const COLUMNS: u16 = 160;
/// More highlighted rows than this are decoration rather than a selection.
const MAX_HIGHLIGHTS: usize = 5;

/// Opens a terminal, and gives the daemon's end, which never blocks, and then the program's.
pub fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let ours =
        posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)?;
    grantpt(&ours)?;
    unlockpt(&ours)?;
    tcsetwinsize(&ours, Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 })?;
    let mut options = File::options();
    options.read(true).write(true).custom_flags(OFlag::O_NOCTTY.bits());
    let theirs = options.open(ptsname_r(&ours)?)?;
    Ok((ours.into(), theirs.into()))
}

pub struct Screen {
    parser: vt100::Parser<Replies>,
    /// The text at the last look.
    seen: String,
}

/// What a terminal would answer. A program that asks where the cursor is waits until it is told.
#[derive(Default)]
struct Replies(String);

impl vt100::Callbacks for Replies {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        action: char,
    ) {
        let (row, column) = screen.cursor_position();
        match (prefix, params, action) {
            (None, [[6]], 'n') => self.0 += &format!("\x1b[{};{}R", row + 1, column + 1),
            (None, _, 'c') => self.0 += "\x1b[?1;2c",
            _ => {}
        }
    }
}

impl Screen {
    pub fn blank() -> Self {
        // One row of history is enough to tell that the screen has scrolled.
        let parser = vt100::Parser::new_with_callbacks(ROWS, COLUMNS, 1, Replies::default());
        Self { parser, seen: String::new() }
    }

    /// Draws output, and gives the replies to the questions in it.
    pub fn draw(&mut self, output: &str) -> String {
        self.parser.process(output.as_bytes());
        std::mem::take(&mut self.parser.callbacks_mut().0)
    }

    /// Gives the text, and whether output has scrolled away unseen. A debugger or a REPL only adds
    /// to the screen, so the lines that the last look showed are left out.
    pub fn look(&mut self) -> (String, bool) {
        let text = self.text();
        let seen = std::mem::replace(&mut self.seen, text);
        let is_drawn = self.parser.screen().alternate_screen();
        match addition(&seen, &self.seen).filter(|_| !is_drawn) {
            Some(added) => (added.to_owned(), false),
            None => (self.seen.clone(), self.has_scrolled()),
        }
    }

    fn has_scrolled(&mut self) -> bool {
        let screen = self.parser.screen_mut();
        screen.set_scrollback(1);
        let has_scrolled = screen.scrollback() > 0;
        screen.set_scrollback(0);
        has_scrolled
    }

    /// The text on the screen. A menu often shows its selection only by swapping the colours.
    fn text(&self) -> String {
        let mut text = self.parser.screen().contents();
        let rows = (0..ROWS).map(|row| self.highlighted(row));
        let highlights: Vec<_> = rows.filter(|words| !words.is_empty()).collect();
        if (1..=MAX_HIGHLIGHTS).contains(&highlights.len()) {
            text += &format!("\n[Highlighted: {}]", highlights.join(" | "));
        }
        text
    }

    fn highlighted(&self, row: u16) -> String {
        let cells = (0..COLUMNS).filter_map(|column| self.parser.screen().cell(row, column));
        let words: String =
            cells.filter(|cell| cell.inverse()).map(vt100::Cell::contents).collect();
        words.trim().into()
    }

    /// Gives what a keyboard would send for Enter and the arrows, in the program's current mode.
    pub fn keys(&self, text: &str) -> String {
        let mut keys = text.replace("\r\n", "\r").replace('\n', "\r");
        if self.parser.screen().application_cursor() {
            for arrow in ['A', 'B', 'C', 'D'] {
                keys = keys.replace(&format!("\x1b[{arrow}"), &format!("\x1bO{arrow}"));
            }
        }
        keys
    }
}

/// A screen is passed on as the output that draws it again, and the text at the last look.
impl Serialize for Screen {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let screen = self.parser.screen();
        let switch = if screen.alternate_screen() { "\x1b[?1049h" } else { "" };
        let drawing = format!("{switch}{}", String::from_utf8_lossy(&screen.state_formatted()));
        (drawing, &self.seen).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Screen {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (drawing, seen) = <(String, String)>::deserialize(deserializer)?;
        let mut screen = Self { seen, ..Self::blank() };
        screen.draw(&drawing);
        Ok(screen)
    }
}

/// If `now` goes on from the end of `before`, gives what was added. That starts with the last line
/// of `before`, which is often a prompt.
fn addition<'a>(before: &str, now: &'a str) -> Option<&'a str> {
    let mut kept = before.trim_end();
    // Lines may have scrolled off the top. One line in common is too little to go by.
    while !now.starts_with(kept) {
        kept = kept.split_once('\n')?.1;
    }
    let last_line = kept.rfind('\n')? + 1;
    (now.trim_end() != kept).then(|| &now[last_line..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_screen_that_goes_on_has_an_addition() {
        for (before, now, expected) in [
            ("a\n> ", "a\n> n\nb\n> ", Some("> n\nb\n> ")),
            ("a\nb\n> ", "b\n> n\nc\n> ", Some("> n\nc\n> ")),
            ("a\n> ", "a\n> ", None),
            ("a\n> ", "> far\nlater\n> ", None),
            ("* a\n  b", "  a\n* b", None),
            ("", "a\nb", None),
        ] {
            assert_eq!(addition(before, now), expected, "{before:?} to {now:?}");
        }
    }
}
