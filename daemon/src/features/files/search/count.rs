//! Counts the matches of `grep` in one file.

use std::io::{self, BufReader};
use std::time::Instant;

use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkMatch};
use ignore::DirEntry;

use super::printer::Layout;
use super::walk::{Walk, Worth};
use crate::features::files::file::{self, Cancellable};

pub fn count_matches(
    entry: &DirEntry,
    regex: &RegexMatcher,
    searcher: &mut Searcher,
    layout: Layout,
    walk: &Walk<'_>,
) -> Worth {
    let mut counter = Counter { matches: 0, layout, walk };
    let searched = file::open_regular(entry.path()).and_then(|file| {
        // Without the buffer, the searcher's look for a byte order mark is a system call of its own.
        let reader = BufReader::new(Cancellable { file, cancel: &walk.call.cancel });
        searcher.search_reader(regex, reader, &mut counter)
    });
    match (searched, counter.matches) {
        // The search in order meets the fault again, and names it.
        (Err(_), _) => Worth::Note,
        (Ok(()), 0) => Worth::Nothing,
        (Ok(()), matches) => Worth::Matches(matches),
    }
}

struct Counter<'a> {
    matches: usize,
    layout: Layout,
    walk: &'a Walk<'a>,
}

impl Sink for Counter<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, _: &SinkMatch<'_>) -> io::Result<bool> {
        self.matches += 1;
        let has_enough =
            self.matches > self.walk.limit && Instant::now() >= self.walk.counting_ends;
        Ok(self.layout != Layout::Files && !has_enough)
    }
}
