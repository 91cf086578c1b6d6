//! Finds what `replace_in_file` is to replace, or says how to name it better.

use std::ops::Range;

use cxagent_core::tool::ToolError;
use memchr::memmem;

use super::indentation::Patch;
use super::occurrences::{MAX_LISTED_PLACES, occurrences};
use super::view::{View, normalize};
use super::{indentation, loose};

/// Lines are compared by this much of their start.
const SAMPLE_BYTES: usize = 200;

pub struct Replacement {
    pattern: String,
    text: String,
    all: bool,
}

pub struct Applied {
    pub content: Vec<u8>,
    /// The start of a sentence that ends with the file's name.
    pub report: String,
    /// Whether the model could be wrong about how the changed lines read.
    pub may_surprise: bool,
}

impl Replacement {
    pub fn new(pattern: &str, text: &str, all: bool) -> Result<Self, ToolError> {
        let pattern = normalize(pattern);
        let text = normalize(text);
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

    pub fn apply(&self, view: &View, excerpt_cap: usize) -> Result<Applied, ToolError> {
        let exact = self.exact_matches(&view.text);
        if exact.len() > 1 && !self.all {
            return Err(ambiguity(view, &exact, "set all to true"));
        }
        if !exact.is_empty() {
            return self.replace_exact(view, &exact);
        }
        let found = loose::find(&view.text, &self.pattern);
        match found.as_slice() {
            [] => Err(self.explain_miss(&view.text, excerpt_cap).into()),
            [only] => {
                let line = view.line_number(only.start);
                let text = loose::reindent(&view.text, only.clone(), &self.pattern, &self.text);
                Ok(Applied {
                    content: view.splice([Ok(Patch { range: only.clone(), text: text.into() })])?,
                    report: format!(
                        "Replaced the text, keeping the file's own indentation, at line {line} of"
                    ),
                    may_surprise: true,
                })
            }
            _ => Err(ambiguity(view, &found, "give its exact indentation")),
        }
    }

    fn replace_exact(&self, view: &View, found: &[Range<usize>]) -> Result<Applied, ToolError> {
        let mut is_reindented = false;
        let content = view.splice(found.iter().map(|range| {
            let Some(patch) = indentation::fit(&view.text, range.clone(), &self.text) else {
                return Err(format!(
                    "Line {} is indented more than `pattern`, so it is unclear how to indent the \
                     new lines, and nothing changed. Start `pattern` and each line of \
                     `replacement` with its whole indentation.",
                    view.line_number(range.start)
                )
                .into());
            };
            is_reindented |= patch.text != self.text;
            Ok(patch)
        }))?;
        let in_words = found.iter().filter(|range| is_in_word(&view.text, range)).count();
        let report = match found {
            [only] => format!("Replaced the text at line {} of", view.line_number(only.start)),
            _ if in_words == 0 => format!("Replaced {} matches in", found.len()),
            _ => format!(
                "Replaced {} matches, {in_words} of them within a longer word, in",
                found.len()
            ),
        };
        Ok(Applied { content, report, may_surprise: self.all || is_reindented || in_words > 0 })
    }

    fn exact_matches(&self, text: &str) -> Vec<Range<usize>> {
        let starts = if self.all {
            memmem::find_iter(text.as_bytes(), &self.pattern).collect()
        } else {
            occurrences(text, &self.pattern)
        };
        starts.into_iter().map(|start| start..start + self.pattern.len()).collect()
    }

    /// Says that the pattern is not there, and shows the place that is most like
    /// the pattern's longest line.
    fn explain_miss(&self, text: &str, excerpt_cap: usize) -> String {
        let advice = "`pattern` is not in the file, so nothing changed. It must be the file's \
            exact text, without line numbers.";
        let wanted: Vec<_> = self.pattern.lines().map(sample).collect();
        let longest = wanted.iter().enumerate().max_by_key(|(_, line)| line.len());
        let (above, longest) = longest.unwrap_or((0, &""));
        let lines: Vec<_> = text.lines().collect();
        let Some(index) = most_similar(&lines, longest) else {
            return format!("{advice} Read the file again.");
        };
        if excerpt_cap == 0 {
            return format!("{advice} Read the file again.");
        }
        let first = index.saturating_sub(above);
        let nearest = lines[first..lines.len().min(first + wanted.len())].join("\n");
        let shown = &nearest[..nearest.floor_char_boundary(excerpt_cap)];
        let cut = if shown.len() < nearest.len() { " [cut]" } else { "" };
        format!("{advice} The nearest text starts at line {}:\n{shown}{cut}", first + 1)
    }
}

/// The index of the first line that is most like `wanted`, if any line is like it at all.
fn most_similar(lines: &[&str], wanted: &str) -> Option<usize> {
    let mut best = None;
    let mut best_score = 0.0;
    for (index, line) in lines.iter().enumerate() {
        let score = strsim::sorensen_dice(sample(line), wanted);
        if score > best_score {
            best = Some(index);
            best_score = score;
        }
    }
    best
}

/// Whether either end of the range splits a word.
fn is_in_word(text: &str, range: &Range<usize>) -> bool {
    let is_letter = |character: char| character.is_alphanumeric() || character == '_';
    let splits = |at: usize| text[..at].ends_with(is_letter) && text[at..].starts_with(is_letter);
    splits(range.start) || splits(range.end)
}

/// Gives enough of a line to compare it by.
fn sample(line: &str) -> &str {
    let line = line.trim();
    &line[..line.floor_char_boundary(SAMPLE_BYTES)]
}

/// The error for a pattern that matches more than once.
fn ambiguity(view: &View, found: &[Range<usize>], other_way: &str) -> ToolError {
    let listed = found.iter().take(MAX_LISTED_PLACES);
    let lines: Vec<_> = listed.map(|range| view.line_number(range.start).to_string()).collect();
    let more = if found.len() > MAX_LISTED_PLACES { " and more" } else { "" };
    format!(
        "`pattern` matches at lines {}{more}, so nothing changed. Add neighbouring lines to it \
         until it matches once, or {other_way}.",
        lines.join(", ")
    )
    .into()
}
