//! Matches a pattern whose indentation is off, and gives its replacement the file's indentation.

use std::collections::BTreeMap;
use std::ops::Range;

use cxagent_core::lines::compare;
use similar::DiffTag;

use super::blanks::{BLANKS, has_content, indent};
use super::occurrences::occurrences;

/// How many spaces a model writes for a tab, where the match doesn't show it.
const TAB_WIDTH: usize = 4;

/// Finds the places that equal `pattern` but for the blanks at the start and the end of lines.
/// A place that starts a line includes that line's indentation.
pub fn find(text: &str, pattern: &str) -> Vec<Range<usize>> {
    // The search runs in `bare`, which is the text without the blanks around its lines.
    let mut lines = Vec::new();
    let mut bare = String::new();
    let mut start = 0;
    for line in text.split('\n') {
        bare.push('\n');
        lines.push(LineStart { in_bare: bare.len(), in_text: start, indent: indent(line).len() });
        bare += line.trim_matches(BLANKS);
        start += line.len() + 1;
    }
    let locate = |offset: usize| {
        let line = &lines[lines.partition_point(|line| line.in_bare <= offset) - 1];
        let column = offset - line.in_bare;
        if column == 0 { line.in_text } else { line.in_text + line.indent + column }
    };

    let wanted: Vec<_> = pattern.split('\n').map(|line| line.trim_matches(BLANKS)).collect();
    let wanted = wanted.join("\n");
    // Blanks at the very end may be what sets `x ` apart from `xy`.
    let ends_line =
        pattern.trim_end_matches(BLANKS).len() < pattern.len() && !wanted.ends_with('\n');
    if wanted.trim().is_empty() {
        return Vec::new();
    }
    bare.push('\n');
    let before = if pattern.starts_with(BLANKS) { "\n" } else { "" };
    let after = if ends_line { "\n" } else { "" };
    let starts = occurrences(&bare, &[before, &wanted, after].concat());
    let places = starts.into_iter().map(|start| start + before.len());
    // The newlines around `bare` are not in the file.
    let places = places.filter(|start| *start > 0 && start + wanted.len() < bare.len());
    places.map(|start| locate(start)..locate(start + wanted.len())).collect()
}

/// Where a line starts in the bare text and in the real one, and the width of its indentation.
struct LineStart {
    in_bare: usize,
    in_text: usize,
    indent: usize,
}

/// Gives `replacement` as it would read had `pattern` been indented like the text at `found`.
pub fn reindent(text: &str, found: Range<usize>, pattern: &str, replacement: &str) -> String {
    let actual: Vec<_> = text[found].split('\n').collect();
    let old: Vec<_> = pattern.split('\n').collect();
    let new: Vec<_> = replacement.split('\n').collect();
    let levels = Levels::new(&old, &actual, text);
    let mut lines = Vec::new();
    for (tag, from, to) in compare(&old, &new).iter().map(|run| run.as_tag_tuple()) {
        for (step, line) in new[to].iter().enumerate() {
            let (own, content) = line.split_at(indent(line).len());
            // The line of the pattern that this one takes the place of, or comes before.
            let peer = (from.start + step.min(from.len().saturating_sub(1))).min(old.len() - 1);
            lines.push(match tag {
                DiffTag::Equal => actual[peer].into(),
                _ if content.is_empty() => String::new(),
                _ if has_content(old[peer]) && indent(old[peer]) == own => {
                    [indent(actual[peer]), content].concat()
                }
                _ => levels.translate(own) + content,
            });
        }
    }
    lines.join("\n")
}

/// How the indentation of a pattern relates to that of the file.
struct Levels<'a> {
    /// The file's indentation for each width that the pattern uses.
    known: BTreeMap<usize, &'a str>,
    /// What the file indents with.
    blank: Option<char>,
}

impl<'a> Levels<'a> {
    fn new(pattern: &[&str], actual: &[&'a str], file: &str) -> Self {
        let pairs = pattern.iter().zip(actual).filter(|(line, _)| has_content(line));
        let known = pairs.map(|(line, actual)| (indent(line).len(), indent(actual))).collect();
        let mut lines = actual.iter().copied().chain(file.lines()).filter(|line| has_content(line));
        Self { known, blank: lines.find_map(|line| indent(line).chars().next()) }
    }

    /// Gives the file's indentation for one of the replacement's. A width that the pattern doesn't
    /// use is worked out from the nearest one that it does.
    fn translate(&self, own: &str) -> String {
        let below = self.known.range(..=own.len()).next_back();
        let Some((&base, &actual)) = below.or(self.known.first_key_value()) else {
            return own.into();
        };
        let blank = self.blank.or(own.chars().next()).unwrap_or(' ');
        let (pattern_step, file_step) = self.scale(own, blank);
        let shift =
            (own.len().abs_diff(base) * file_step / pattern_step).min(own.len().max(base) * 8);
        if own.len() < base {
            return actual[..actual.len().saturating_sub(shift)].into();
        }
        let alignment = (own.len() - base) * file_step % pattern_step / file_step;
        [actual, &blank.to_string().repeat(shift), &" ".repeat(alignment)].concat()
    }

    /// Gives a number of blanks in the pattern, and the number in the file that it stands for.
    fn scale(&self, own: &str, blank: char) -> (usize, usize) {
        let widths = |(own, actual): (&usize, &&str)| (*own, actual.len());
        let (pattern_min, file_min) = self.known.first_key_value().map(widths).unwrap_or_default();
        let (pattern_max, file_max) = self.known.last_key_value().map(widths).unwrap_or_default();
        let pattern_has_tabs = own.starts_with('\t');
        let file_has_tabs = blank == '\t';
        if pattern_max > pattern_min && file_max > file_min {
            (pattern_max - pattern_min, file_max - file_min)
        } else if pattern_has_tabs == file_has_tabs {
            (1, 1)
        } else if pattern_max > 0 && file_max > 0 {
            (pattern_max, file_max)
        } else if pattern_has_tabs {
            (1, TAB_WIDTH)
        } else {
            (TAB_WIDTH, 1)
        }
    }
}
