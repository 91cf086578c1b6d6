//! Counts what a search has found and missed, for the note that ends its result.

use super::links::Links;

#[derive(Default)]
pub struct Tally {
    limit: usize,
    /// The count goes past the limit, which shows that there are more matches.
    found: usize,
    skipped: usize,
    first_skipped: String,
    pub links: Links,
}

impl Tally {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Counts a match, and says whether it is within the limit and so is to be shown.
    pub fn count_match(&mut self) -> bool {
        self.found += 1;
        !self.is_over_limit()
    }

    pub fn count_unshown(&mut self, matches: usize) {
        self.found += matches;
    }

    pub fn found(&self) -> usize {
        self.found
    }

    /// Whether one more match would be shown.
    pub fn has_room(&self) -> bool {
        self.found < self.limit
    }

    pub fn is_over_limit(&self) -> bool {
        self.found > self.limit
    }

    /// Counts a file or folder that could not be searched.
    pub fn skip(&mut self, reason: impl ToString) {
        if self.skipped == 0 {
            self.first_skipped = reason.to_string();
        }
        self.skipped += 1;
    }

    /// `total` follows the limit in the note that the search has stopped.
    pub fn footer(&self, if_none: &str, total: &str) -> String {
        let Self { limit, found, skipped, first_skipped, links } = self;
        let mut notes = Vec::new();
        if *found == 0 {
            notes.push(if_none.to_owned());
        }
        if self.is_over_limit() {
            notes.push(format!("[Stopped at {limit}{total}. Narrow the search or raise limit.]"));
        }
        if *skipped > 0 {
            notes.push(format!("[{skipped} skipped, such as {first_skipped:.200}]"));
        }
        if let Some(note) = links.note(*found == 0) {
            notes.push(note);
        }
        notes.join("\n")
    }
}
