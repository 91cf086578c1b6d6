//! Bounds output of any size: an excerpt for the model, and a file for the rest.

#[cfg(test)]
mod tests;

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_provider::Keys;
use serde::{Deserialize, Serialize};

use super::workspace::Workspace;

/// A spool and its file keep this much of the start of an output, and as much of its end.
const KEPT_BYTES: usize = 2 * 1024 * 1024;
/// A result leaves this much room for a closing note, apart from any path in that note.
pub const NOTE_BYTES: usize = 100;
const LINE_CUT: &str = " [line cut] ";

/// Fits a text into a result. If that takes a cut, it writes a file of at most 4 MiB.
pub fn cap(text: String, workspace: &Workspace, call_id: &str) -> String {
    let mut spool = Spool::new(workspace, call_id);
    spool.push(&text);
    spool.excerpt("")
}

/// The most bytes shown of one line.
pub fn line_cap(output_cap: usize) -> usize {
    (output_cap / 4).min(4000)
}

/// Collects an output in bounded memory, by dropping its middle.
#[derive(Serialize, Deserialize)]
pub struct Spool {
    head: String,
    /// The count of bytes between head and tail.
    dropped: u64,
    /// The tail is trimmed only when it has doubled, so that pushing takes linear time.
    tail: String,
    path: PathBuf,
    /// How many bytes of the head are in the file.
    saved: usize,
    /// The most bytes in an excerpt.
    cap: usize,
    /// Whether an excerpt that doesn't fit has only the end.
    pub shows_only_end: bool,
    keys: Arc<Keys>,
}

impl Spool {
    pub fn new(workspace: &Workspace, call_id: &str) -> Self {
        Self {
            head: String::new(),
            dropped: 0,
            tail: String::new(),
            path: workspace.output_file(call_id),
            saved: 0,
            cap: workspace.output_cap,
            shows_only_end: false,
            keys: workspace.keys.clone(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The start and the end of the text, which are all that is kept.
    pub fn parts(&self) -> [&str; 2] {
        [&self.head, &self.tail]
    }

    /// Adds a text. Keys in it are hidden here, before a cut can split one or the file can get it.
    pub fn push(&mut self, text: &str) {
        let mut text = text.to_owned();
        self.keys.hide(&mut text);
        // Once the tail has begun, nothing more may go to the head.
        let room = if self.tail.is_empty() { KEPT_BYTES - self.head.len() } else { 0 };
        let (head, tail) = text.split_at(text.floor_char_boundary(room));
        self.head += head;
        self.tail += tail;
        if self.tail.len() > 2 * KEPT_BYTES {
            self.trim();
        }
    }

    fn trim(&mut self) {
        let excess = self.tail.len() - last_bytes(&self.tail, KEPT_BYTES).len();
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    /// Brings the file up to date. It blocks.
    pub fn save(&mut self) -> io::Result<()> {
        self.trim();
        if let Some(folder) = self.path.parent() {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        let mut options = File::options();
        let file = options.write(true).create(true).truncate(false).mode(0o600).open(&self.path)?;
        let gap = match self.dropped {
            0 => String::new(),
            dropped => format!("\n[{dropped} bytes were dropped here.]\n"),
        };
        // A file that was deleted or emptied meanwhile is filled again.
        let start = if file.metadata()?.len() < self.saved as u64 { 0 } else { self.saved };
        let mut end = start as u64;
        for part in [&self.head[start..], &gap, &self.tail] {
            file.write_all_at(part.as_bytes(), end)?;
            end += part.len() as u64;
        }
        self.saved = self.head.len();
        file.set_len(end)
    }

    /// Gives the text and then `footer`, within the cap. It blocks, since a cut saves the file.
    pub fn excerpt(&mut self, footer: &str) -> String {
        let mut text = if self.fits(footer) {
            self.head.clone()
        } else {
            self.cut(self.room(footer), self.total())
        };
        if !(footer.is_empty() || text.is_empty() || text.ends_with('\n')) {
            text.push('\n');
        }
        text + footer
    }

    /// Whether [`Self::excerpt`] gives all of the output, and so writes no file.
    pub fn fits(&self, footer: &str) -> bool {
        self.total() <= self.room(footer) as u64
            && self.head.lines().all(|line| self.is_short(line))
    }

    fn room(&self, footer: &str) -> usize {
        self.cap.saturating_sub(footer.len() + 1)
    }

    fn total(&self) -> u64 {
        (self.head.len() + self.tail.len()) as u64 + self.dropped
    }

    fn is_short(&self, line: &str) -> bool {
        line.len() <= line_cap(self.cap)
    }

    /// Saves the file, and gives the first and last lines around a note that names the file.
    fn cut(&mut self, room: usize, total: u64) -> String {
        let place = match self.save() {
            Ok(()) if self.dropped == 0 => {
                format!("The whole output is in {}", self.path.display())
            }
            Ok(()) => format!("The first and last 2 MiB are in {}", self.path.display()),
            Err(error) => format!("They could not be saved: {error}"),
        };
        let room = room.saturating_sub(place.len() + NOTE_BYTES);
        let kept = [self.head.as_str(), &self.tail].concat();
        let mut lines = kept.split_inclusive('\n');
        let (head_room, tail_room) =
            if self.shows_only_end { (0, room) } else { (room / 2, room / 2) };
        let (head, head_bytes) = self.take_lines(&mut lines, head_room);
        let (mut tail, tail_bytes) = self.take_lines(&mut lines.rev(), tail_room);
        tail.reverse();
        let head = head.concat();
        let tail = tail.concat();
        let missing = total - (head_bytes + tail_bytes) as u64;
        let newline = if head.is_empty() || head.ends_with('\n') { "" } else { "\n" };
        format!("{head}{newline}[{missing} of {total} bytes are not shown. {place}]\n{tail}")
    }

    /// Gives the lines that fit, and how many bytes of the output they show.
    fn take_lines<'a>(
        &self,
        lines: &mut impl Iterator<Item = &'a str>,
        mut room: usize,
    ) -> (Vec<String>, usize) {
        let half = line_cap(self.cap) / 2;
        let mut taken = Vec::new();
        let mut shown = 0;
        for line in lines {
            let (line, marker_bytes) = if self.is_short(line) {
                (line.to_owned(), 0)
            } else {
                let start = &line[..line.floor_char_boundary(half)];
                (format!("{start}{LINE_CUT}{}", last_bytes(line, half)), LINE_CUT.len())
            };
            if line.len() > room {
                break;
            }
            room -= line.len();
            shown += line.len() - marker_bytes;
            taken.push(line);
        }
        (taken, shown)
    }
}

/// The last whole characters that fit in `bytes`.
fn last_bytes(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}
