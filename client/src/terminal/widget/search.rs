//! A search in rows, which ignores letter case.

use std::ops::Range;

use crate::output::Line;

/// What rows start with before their text.
const MARGIN: [char; 4] = [' ', '│', '▌', '▎'];

#[derive(Default)]
pub struct Search {
    pub query: String,
    pub is_typing: bool,
    /// The row of the present match, counted from the last row.
    pub found: Option<usize>,
    /// The row from which the search goes on when older rows have been read.
    pub resumes_at: Option<usize>,
    /// Whether the last try found nothing.
    pub has_failed: bool,
}

impl Search {
    /// The parts of a row's text that match. A match may go on in the next row, where a line wraps.
    pub fn matches(&self, row: &Line, next: Option<&Line>) -> Vec<Range<usize>> {
        if self.query.is_empty() {
            return Vec::new();
        }
        let query = lowercase(&self.query);
        let mut text = lowercase(row.shown_text().trim_end());
        let length = text.len();
        if let Some(next) = next.filter(|_| query.contains(' ')) {
            text.push(' ');
            text += &lowercase(next.shown_text().trim_start_matches(MARGIN));
        }
        let starts = text.match_indices(&query).map(|(start, _)| start);
        let starts = starts.take_while(|start| *start < length);
        starts.map(|start| start..length.min(start + query.len())).collect()
    }
}

/// Every character keeps its length in bytes, so that offsets hold for the original too.
fn lowercase(text: &str) -> String {
    let lower = |character: char| {
        let lower = character.to_lowercase().next().unwrap_or(character);
        if lower.len_utf8() == character.len_utf8() { lower } else { character }
    };
    text.chars().map(lower).collect()
}
