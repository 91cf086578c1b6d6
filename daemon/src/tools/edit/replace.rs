//! Finds what `replace_in_file` is to replace, or says how to name it better.

use std::ops::Range;

use memchr::memmem;

use super::loose;
use super::view::{View, normalize};

/// How many places an error lists.
pub const MAX_LISTED: usize = 10;

pub struct Replacement {
    pattern: String,
    text: String,
    all: bool,
}

impl Replacement {
    pub fn new(pattern: &str, text: &str, all: bool) -> Result<Self, String> {
        let (pattern, text) = (normalize(pattern), normalize(text));
        if pattern.is_empty() {
            return Err(
                "`pattern` is empty. Give text that is now in the file. To add text, give \
                the line next to it, and repeat that line in `replacement`."
                    .into(),
            );
        }
        if pattern == text {
            return Err("`pattern` and `replacement` are the same. Put the old text in `pattern` \
                and the new text in `replacement`."
                .into());
        }
        Ok(Self { pattern, text, all })
    }

    /// The new content, and the start of a sentence that ends with the file's name.
    pub fn apply(&self, view: &View, excerpt_cap: usize) -> Result<(Vec<u8>, String), String> {
        let exact = self.exact_matches(&view.text);
        let is_exact = !exact.is_empty();
        let found = if is_exact { exact } else { loose::find(&view.text, &self.pattern) };
        match found.as_slice() {
            [] => Err(self.miss(&view.text, excerpt_cap)),
            [only] => {
                let line = view.line_number(only.start);
                let (text, remark) = if is_exact {
                    (self.text.clone(), "")
                } else {
                    let text = loose::reindent(&view.text, only.clone(), &self.pattern, &self.text);
                    (text, ", keeping the file's own indentation,")
                };
                let report = format!("Replaced the text{remark} at line {line} of");
                Ok((view.splice(&found, &text)?, report))
            }
            _ if self.all && is_exact => {
                let report = format!("Replaced {} matches in", found.len());
                Ok((view.splice(&found, &self.text)?, report))
            }
            _ => Err(ambiguity(view, &found, is_exact)),
        }
    }

    fn exact_matches(&self, text: &str) -> Vec<Range<usize>> {
        let starts = match self.all {
            true => memmem::find_iter(text.as_bytes(), &self.pattern).collect(),
            false => occurrences(text, &self.pattern),
        };
        starts.into_iter().map(|start| start..start + self.pattern.len()).collect()
    }

    /// Shows the place that is most like the pattern's longest line.
    fn miss(&self, text: &str, excerpt_cap: usize) -> String {
        let advice = "`pattern` is not in the file, so nothing changed. It must be the file's \
            exact text, without line numbers.";
        let wanted: Vec<_> = self.pattern.lines().map(sample).collect();
        let longest = wanted.iter().enumerate().max_by_key(|(_, line)| line.len());
        let (above, longest) = longest.unwrap_or((0, &""));
        // Reversed, so that the first of equally good lines wins.
        let lines: Vec<_> = text.lines().collect();
        let likeness = |index| (index, strsim::sorensen_dice(sample(lines[index]), longest));
        let best = (0..lines.len()).rev().map(likeness).max_by(|one, two| one.1.total_cmp(&two.1));
        let Some((index, _)) = best.filter(|(_, likeness)| *likeness > 0.0 && excerpt_cap > 0)
        else {
            return format!("{advice} Read the file again.");
        };
        let first = index.saturating_sub(above);
        let nearest = lines[first..lines.len().min(first + wanted.len())].join("\n");
        let shown = &nearest[..nearest.floor_char_boundary(excerpt_cap)];
        let cut = if shown.len() < nearest.len() { " [cut]" } else { "" };
        format!("{advice} The nearest text starts at line {}:\n{shown}{cut}", first + 1)
    }
}

/// Enough of a line to compare it by.
fn sample(line: &str) -> &str {
    let line = line.trim();
    &line[..line.floor_char_boundary(200)]
}

/// Where `needle` starts, up to one more place than is listed. Overlapping places count.
pub fn occurrences(haystack: &str, needle: &str) -> Vec<usize> {
    let find = |from: usize| {
        let rest = haystack.as_bytes().get(from..)?;
        Some(from + memmem::find(rest, needle.as_bytes())?)
    };
    std::iter::successors(find(0), |previous| find(previous + 1)).take(MAX_LISTED + 1).collect()
}

fn ambiguity(view: &View, found: &[Range<usize>], is_exact: bool) -> String {
    let listed = found.iter().take(MAX_LISTED);
    let lines: Vec<_> = listed.map(|range| view.line_number(range.start).to_string()).collect();
    let more = if found.len() > MAX_LISTED { " and more" } else { "" };
    let other_way = if is_exact { "set all to true" } else { "give its exact indentation" };
    format!(
        "`pattern` matches at lines {}{more}, so nothing changed. Add neighbouring lines to it \
         until it matches once, or {other_way}.",
        lines.join(", ")
    )
}
