//! Writes what `grep` finds.

use std::io;
use std::time::{Duration, Instant};

use cxagent_core::tool::Spool;
use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkContextKind, SinkMatch};

use super::findings::Rest;
use super::tally::Tally;

/// This much is shown of a long line.
const WINDOW_BYTES: usize = 400;
/// A search that has passed its limit goes on counting until it has taken this long.
const COUNTING_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Only the paths of the files that match.
    Files,
    /// A file's path, and below it `line:text` for a match and `line-text` for context.
    Grouped { has_context: bool },
    /// `path:line:text` and `path-line-text`, which plugins parse.
    Flat,
}

impl Layout {
    pub fn counting_time(self) -> Duration {
        // The flat layout shows no total.
        if self == Self::Flat { Duration::ZERO } else { COUNTING_TIME }
    }
}

pub struct Printer<'a> {
    pub spool: Spool,
    pub tally: Tally,
    regex: &'a RegexMatcher,
    layout: Layout,
    files_with_matches: usize,
    counting_ends: Instant,
    file: CurrentFile,
}

#[derive(Default)]
struct CurrentFile {
    path: String,
    /// The call named this very file, so it is told if the file is passed over.
    is_named: bool,
    has_match: bool,
    last_printed_line: Option<u64>,
}

impl<'a> Printer<'a> {
    pub fn new(
        regex: &'a RegexMatcher,
        spool: Spool,
        layout: Layout,
        limit: usize,
        counting_ends: Instant,
    ) -> Self {
        Self {
            spool,
            tally: Tally::new(limit),
            regex,
            layout,
            files_with_matches: 0,
            counting_ends,
            file: CurrentFile::default(),
        }
    }

    pub fn start_file(&mut self, path: String, is_named: bool) {
        self.file = CurrentFile { path, is_named, ..CurrentFile::default() };
    }

    pub fn should_stop(&self) -> bool {
        self.tally.is_over_limit() && Instant::now() >= self.counting_ends
    }

    pub fn count(&mut self, rest: Rest) {
        self.files_with_matches += rest.files;
        self.tally.count_unshown(rest.matches);
    }

    pub fn footer(&self, if_none: &str) -> String {
        let found = self.tally.found();
        let files = self.files_with_matches;
        let about = if self.should_stop() { "at least " } else { "" };
        let total = match self.layout {
            Layout::Flat => String::new(),
            Layout::Files => format!(" of {about}{files} files"),
            Layout::Grouped { .. } if files == 1 => format!(" of {about}{found} matches"),
            Layout::Grouped { .. } => format!(" of {about}{found} matches in {files} files"),
        };
        self.tally.footer(if_none, &total)
    }

    fn print(&mut self, separator: char, number: Option<u64>, line: &[u8]) {
        let line = String::from_utf8_lossy(line);
        let text = self.window(line.lines().next().unwrap_or_default());
        let number = number.unwrap_or_default();
        let path = &self.file.path;
        let start = match (self.layout, self.file.last_printed_line) {
            (Layout::Flat, _) => format!("{path}{separator}"),
            (_, None) if self.spool.parts()[0].is_empty() => format!("{path}\n"),
            (_, None) => format!("\n{path}\n"),
            (Layout::Grouped { has_context: true }, Some(last)) if last + 1 < number => {
                "--\n".into()
            }
            _ => String::new(),
        };
        self.spool.push(&format!("{start}{number}{separator}{text}\n"));
        self.file.last_printed_line = Some(number);
    }

    /// Cuts a long line down to the part around its first match.
    fn window(&self, line: &str) -> String {
        if line.len() <= WINDOW_BYTES {
            return line.into();
        }
        let found = self.regex.find(line.as_bytes()).ok().flatten();
        let start = found.map_or(0, |found| found.start().saturating_sub(WINDOW_BYTES / 4));
        let start = line.ceil_char_boundary(start);
        let end = line.floor_char_boundary(start + WINDOW_BYTES);
        format!("{} [line cut; bytes {start} to {end} of {}]", &line[start..end], line.len())
    }
}

impl Sink for Printer<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        if !self.file.has_match {
            self.file.has_match = true;
            self.files_with_matches += 1;
        }
        match (self.tally.count_match(), self.layout) {
            (false, _) => {}
            (true, Layout::Files) => self.spool.push(&format!("{}\n", self.file.path)),
            (true, _) => self.print(':', found.line_number(), found.bytes()),
        }
        Ok(self.layout != Layout::Files && !self.should_stop())
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        let is_shown = match (self.layout, context.kind()) {
            (Layout::Files, _) => false,
            (Layout::Grouped { .. }, SinkContextKind::Before) => self.tally.has_room(),
            _ => !self.tally.is_over_limit(),
        };
        if is_shown {
            self.print('-', context.line_number(), context.bytes());
        }
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _offset: u64) -> io::Result<bool> {
        if self.file.is_named { Err(io::Error::other("it is a binary file")) } else { Ok(false) }
    }
}
